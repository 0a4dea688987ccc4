//! Which of CUDA's functions CUPTI is to report.
//!
//! Each costs the program a record, and a PyTorch step makes fifteen calls for each launch. So
//! where CUPTI can enable single functions, as 12.9 can and 12.4 cannot, only those are enabled
//! that are needed.

use wavetap_wire::{Api, Subject, Subjects};

use super::cupti::{Cupti, SUCCESS, Status};
use super::layout::kind;
use crate::{c_bytes, calls, lossy};

/// More than either API has.
const FUNCTIONS: u32 = 2048;

pub struct Calls {
    pub api: Api,
    /// CUPTI's numbers for the API's records, and for its callbacks.
    pub kind: u32,
    pub domain: u32,
    /// By CUPTI's numbers for the functions.
    uses: Vec<Use>,
    /// The functions that launch a graph.
    pub graph_launches: Vec<u32>,
    /// Unless all are wanted.
    enable_one: Option<unsafe extern "C" fn(u32, u8) -> Status>,
}

#[derive(PartialEq)]
pub enum Use {
    None,
    /// Only a call says which thread made a piece of device work.
    Origin,
    Record {
        name: String,
        may_block: bool,
    },
}

impl Calls {
    pub fn of_both_apis(cupti: &Cupti, subjects: Subjects) -> [Calls; 2] {
        let work = Subject::Kernels | Subject::Copies | Subject::Allocations;
        let has_work = !subjects.is_disjoint(work | Subject::GraphLaunches);
        let calls = |api, kind, domain, subject, enable_one: Option<_>| {
            let names: Vec<_> = (0..FUNCTIONS).map(|number| name(cupti, domain, number)).collect();
            let launches_graph = |&number: &u32| {
                names[number as usize].as_ref().is_some_and(|name| name.contains("GraphLaunch"))
            };
            let graph_launches = (0..FUNCTIONS).filter(launches_graph).collect();
            let choose = |name: Option<String>| match name {
                Some(name) if calls::is_wanted(&name, subject, subjects) => {
                    Use::Record { may_block: calls::may_block(&name), name }
                }
                Some(name) if has_work && calls::is_work(&name) => Use::Origin,
                _ => Use::None,
            };
            let enable_one =
                enable_one.filter(|_| !subjects.is_superset(subject | Subject::Queries));
            let uses = names.into_iter().map(choose).collect();
            Calls { api, kind, domain, uses, graph_launches, enable_one }
        };
        [
            calls(
                Api::CudaDriver,
                kind::DRIVER_CALL,
                1,
                Subject::DriverCalls,
                cupti.enable_driver_call,
            ),
            calls(
                Api::CudaRuntime,
                kind::RUNTIME_CALL,
                2,
                Subject::RuntimeCalls,
                cupti.enable_runtime_call,
            ),
        ]
    }

    pub fn use_of(&self, function: u32) -> &Use {
        self.uses.get(function as usize).unwrap_or(&Use::None)
    }

    pub fn blocking(&self) -> impl Iterator<Item = u32> {
        (0..FUNCTIONS).filter(|&function| {
            matches!(self.use_of(function), Use::Record { may_block: true, .. })
        })
    }

    pub fn set_recording(&self, cupti: &Cupti, on: bool) -> Result<(), String> {
        let mut needed = (0..FUNCTIONS).filter(|&function| *self.use_of(function) != Use::None);
        match self.enable_one {
            Some(enable) => needed.try_for_each(|function| {
                // SAFETY: it takes plain numbers.
                cupti.check(unsafe { enable(function, on.into()) })
            }),
            None => needed.next().map_or(Ok(()), |_| cupti.set_kind(self.kind, on)),
        }
    }
}

/// Without the release that CUPTI adds to it: `cudaLaunchKernel`, not `cudaLaunchKernel_v7000`.
fn name(cupti: &Cupti, domain: u32, function: u32) -> Option<String> {
    let mut name = std::ptr::null();
    // SAFETY: `name` is writable.
    let is_known = unsafe { (cupti.call_name)(domain, function, &mut name) } == SUCCESS;
    // SAFETY: it is still null, or points to a static string.
    let name = is_known.then_some(unsafe { c_bytes(name) })?;
    let name = lossy(name);
    let is_release = |text: &str| text.len() >= 4 && text.bytes().all(|byte| byte.is_ascii_digit());
    Some(
        name.rsplit_once("_v")
            .filter(|(_, tail)| is_release(tail))
            .map_or(&*name, |(bare, _)| bare)
            .into(),
    )
}
