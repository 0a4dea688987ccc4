//! Writers of the files of AMD's retired tools: rocprof ([`v1`]) and rocprofv2 ([`v2`]).
//!
//! Both tools list flat [`records`], and differ in how they lay those out.

mod chrome;
mod passes;
mod records;
mod sheet;
pub mod v1;
pub mod v2;

use std::ops::Range;

use enumset::{EnumSet, EnumSetType};
use wavetap_analysis::{Activity, Domain};
use wavetap_model::{Api, Event, Naming};

pub use self::passes::pass_of;

/// What these tools trace. On NVIDIA, HIP is the CUDA runtime and HSA is the driver.
#[derive(EnumSetType, Debug)]
pub enum Part {
    /// Kernels with their sizes, registers and counters.
    Dispatches,
    HipCalls,
    /// Kernels and copies, as HIP reports them.
    HipWork,
    HsaCalls,
    HsaCopies,
    Markers,
}

pub type Parts = EnumSet<Part>;

/// What to write of a trace. A filter that is empty keeps all.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub parts: Parts,
    pub naming: Naming,
    /// The first columns of counters. Any other counter in the trace follows them.
    pub counters: Vec<String>,
    /// Of each process, from 0.
    pub dispatches: Option<Range<u64>>,
    /// Positions among the GPUs.
    pub gpus: Vec<u32>,
    /// Parts of kernels' demangled names.
    pub kernels: Vec<String>,
    pub hip_functions: Vec<String>,
    pub hsa_functions: Vec<String>,
}

impl Selection {
    /// By all but `gpus`, which an event can't be held to without its process.
    fn keeps(&self, event: &Event) -> bool {
        let has = |parts: Parts| !self.parts.is_disjoint(parts);
        match event {
            Event::Marker(_) => has(Part::Markers.into()),
            Event::Transfer(_) => has(Part::HipWork | Part::HsaCopies),
            Event::Call(call) => match Layer::of(call.api) {
                Some(Layer::Hip) if has(Part::HipCalls.into()) => {
                    any(&self.hip_functions, |name| *name == *call.name)
                }
                Some(Layer::Hsa) if has(Part::HsaCalls.into()) => {
                    any(&self.hsa_functions, |name| *name == *call.name)
                }
                _ => false,
            },
            Event::Kernel(kernel) => {
                let index = kernel.dispatch.saturating_sub(1);
                has(Part::Dispatches | Part::HipWork)
                    && self.dispatches.as_ref().is_none_or(|range| range.contains(&index))
                    && any(&self.kernels, |part| kernel.symbol.demangled.contains(part))
            }
            _ => false,
        }
    }
}

fn any<T>(filter: &[T], matches: impl Fn(&T) -> bool) -> bool {
    filter.is_empty() || filter.iter().any(matches)
}

#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
enum Layer {
    Hip,
    Hsa,
}

impl Layer {
    fn of(api: Api) -> Option<Layer> {
        match Activity::Call(api).domain() {
            Domain::Runtime => Some(Layer::Hip),
            Domain::Driver => Some(Layer::Hsa),
            _ => None,
        }
    }
}
