//! Which of CUDA's functions CUPTI is to report.
//!
//! Each costs the program a record, and a PyTorch step makes fifteen calls for each launch. So
//! where CUPTI can enable single functions, as 12.9 can and 12.4 cannot, only those are enabled
//! that are needed.

use wavetap_wire::{Api, TraceDomain, TraceDomains};

use super::cupti::{Cupti, INVALID_PARAMETER, SUCCESS, Status};
use super::layout::kind;
use crate::nvidia::state::ProcessState;
use crate::tracing::{calls, errors};
use crate::{c_text, lock};

/// More than either API has.
const FUNCTIONS: u32 = 2048;

/// The functions of CUDA's runtime or of its driver, and what is wanted of each.
pub struct Calls {
    pub api: Api,
    /// CUPTI's numbers for the API's records, and for its callbacks.
    pub kind: u32,
    pub domain: u32,
    /// By CUPTI's numbers for the functions.
    functions: Vec<Function>,
    /// Those that can have callbacks while recording is on, each with the least that gives it them.
    callbacks: Vec<(u32, Callbacks)>,
    /// Those that have callbacks in a pause too: the profiler's calls, and the makers of graphs.
    pub lasting: Vec<u32>,
    /// `cuProfilerInitialize` or its like, which CUDA 12 retired. See [`Calls::set_ready`].
    retired: Vec<u32>,
    /// The functions that launch a graph.
    pub graph_launches: Vec<u32>,
    /// Those that begin to make one, if whole graphs are recorded.
    pub graph_makers: Vec<u32>,
    /// Those that wait for the GPU.
    pub waits: Vec<u32>,
    /// `cuProfilerStart` with true, and `cuProfilerStop` with false.
    pub profiler_calls: Vec<(u32, bool)>,
    /// Unless all are wanted.
    enable_one: Option<unsafe extern "C" fn(u32, u8) -> Status>,
}

/// Which functions have callbacks. Each has those of the one before, and more for the
/// [gate](super::gate).
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Callbacks {
    Watched,
    /// Every function of the driver that CUPTI sees.
    Driver,
    /// Those of the runtime too, which need them only once their records are to be switched off.
    All,
}

#[derive(Default)]
struct Function {
    name: String,
    used: Use,
    /// Whether its callbacks are for more than the gate. Waits and polls are where a program learns
    /// of a kernel's fault.
    is_watched: bool,
    shows_recovery: bool,
    wait: Option<Wait>,
}

/// What a function waits for.
#[derive(Clone, Copy)]
pub enum Wait {
    /// The thread's current one.
    Context,
    /// Its parameter. With `is_per_thread`, null is the thread's own default stream.
    Stream { is_per_thread: bool },
}

impl Function {
    fn new(name: String, api: TraceDomain, trace_domains: TraceDomains) -> Function {
        let wait = match &*name {
            "cudaDeviceSynchronize" | "cuCtxSynchronize" => Some(Wait::Context),
            _ if name.contains("StreamSynchronize") => {
                Some(Wait::Stream { is_per_thread: name.ends_with("_ptsz") })
            }
            _ => None,
        };
        let used = Use::of(&name, api, trace_domains);
        let is_watched = match used {
            Use::Record { may_block: true } => true,
            Use::Origin => calls::may_block(&name),
            _ => ["EventQuery", "StreamQuery"].iter().any(|word| name.contains(word)),
        };
        Function { shows_recovery: errors::shows_recovery(&name), name, used, is_watched, wait }
    }

    /// CUPTI sets itself up for the context in such a call, whichever functions are enabled.
    fn makes_context(&self) -> bool {
        ["CtxCreate", "PrimaryCtxRetain"].iter().any(|word| self.name.contains(word))
    }
}

/// What the calls to a function are needed for.
#[derive(Default, PartialEq)]
pub enum Use {
    #[default]
    None,
    /// Only a call says which thread made a piece of device work.
    Origin,
    Record {
        /// Or needs a stack. Either way it is recorded by its callbacks.
        may_block: bool,
    },
}

impl Use {
    /// Of a function of `api`.
    fn of(name: &str, api: TraceDomain, trace_domains: TraceDomains) -> Use {
        let work = TraceDomain::Kernels
            | TraceDomain::Copies
            | TraceDomain::Allocations
            | TraceDomain::GraphLaunches;
        let is_work = calls::is_work(name);
        if calls::is_wanted(name, api, trace_domains) {
            // The callbacks of `cuProfilerStart` and its like are for pauses alone.
            let has_stack = trace_domains.contains(TraceDomain::Python)
                && is_work
                && !name.contains("Profiler");
            Use::Record { may_block: calls::may_block(name) || has_stack }
        } else if is_work && !trace_domains.is_disjoint(work) {
            Use::Origin
        } else {
            Use::None
        }
    }
}

impl Calls {
    /// They are made once for each choice of trace domains, however often that is recorded.
    pub fn of_both_apis(cupti: &Cupti, trace_domains: TraceDomains) -> &'static [Calls; 2] {
        let mut made = lock(&ProcessState::get().call_tables);
        let known = made.iter().find(|&&(of, _)| of == trace_domains).map(|&(_, calls)| calls);
        known.unwrap_or_else(|| {
            let calls = &*Box::leak(Box::new(Calls::choose(cupti, trace_domains)));
            made.push((trace_domains, calls));
            calls
        })
    }

    fn choose(cupti: &Cupti, trace_domains: TraceDomains) -> [Calls; 2] {
        let calls = |api, kind, domain, trace_domain, enable_one: Option<_>| {
            let names: Vec<_> = (0..FUNCTIONS).map(|number| name(cupti, domain, number)).collect();
            let named = |word| {
                let has_word = |name: &String| name.contains(word);
                let numbers = (0..).zip(&names).filter(|(_, name)| name.iter().any(has_word));
                Vec::from_iter(numbers.map(|(number, _)| number))
            };
            let graph_launches = named("GraphLaunch");
            let waits = named("Synchronize");
            let retired = named("ProfilerInitialize");
            let mut graph_makers = Vec::new();
            if trace_domains.contains(TraceDomain::WholeGraphs) {
                graph_makers = [named("BeginCapture"), named("GraphCreate")].concat();
            }
            // The runtime's two call these.
            let profiler_call = |number: u32| match names[number as usize].as_deref()? {
                "cuProfilerStart" => Some((number, true)),
                "cuProfilerStop" => Some((number, false)),
                _ => None,
            };
            let profiler_calls = Vec::from_iter((0..FUNCTIONS).filter_map(profiler_call));
            let choose = |name: Option<_>| {
                name.map(|it| Function::new(it, trace_domain, trace_domains)).unwrap_or_default()
            };
            let enable_one = enable_one
                .filter(|_| !trace_domains.is_superset(trace_domain | TraceDomain::Queries));
            let functions: Vec<Function> = names.into_iter().map(choose).collect();
            let is_seen = functions.iter().any(|it| it.used != Use::None);
            let least = |it: &Function| match it.used {
                _ if it.is_watched => Some(Callbacks::Watched),
                _ if !is_seen || it.name.is_empty() => None,
                Use::None if enable_one.is_some() && !it.makes_context() => None,
                _ if api == Api::CudaDriver => Some(Callbacks::Driver),
                _ => Some(Callbacks::All),
            };
            let lasting = profiler_calls.iter().map(|it| it.0).chain(graph_makers.iter().copied());
            let lasting = Vec::from_iter(lasting);
            let switched = (0..).zip(&functions).filter(|(number, _)| !lasting.contains(number));
            let callbacks =
                switched.filter_map(|(number, it)| Some((number, least(it)?))).collect();
            Calls {
                api,
                kind,
                domain,
                functions,
                callbacks,
                lasting,
                retired,
                graph_launches,
                graph_makers,
                waits,
                profiler_calls,
                enable_one,
            }
        };
        [
            calls(
                Api::CudaDriver,
                kind::DRIVER_CALL,
                1,
                TraceDomain::DriverCalls,
                cupti.enable_driver_call,
            ),
            calls(
                Api::CudaRuntime,
                kind::RUNTIME_CALL,
                2,
                TraceDomain::RuntimeCalls,
                cupti.enable_runtime_call,
            ),
        ]
    }

    pub fn use_of(&self, function: u32) -> &Use {
        self.function(function).map_or(&Use::None, |it| &it.used)
    }

    pub fn name(&self, function: u32) -> &str {
        self.function(function).map_or("", |it| &it.name)
    }

    pub fn is_watched(&self, function: u32) -> bool {
        self.function(function).is_some_and(|it| it.is_watched)
    }

    /// The functions whose callbacks come and go with recording.
    pub fn having(&self, callbacks: Callbacks) -> impl Iterator<Item = u32> {
        self.callbacks.iter().filter(move |it| it.1 <= callbacks).map(|it| it.0)
    }

    pub fn shows_recovery(&self, function: u32) -> bool {
        self.function(function).is_some_and(|it| it.shows_recovery)
    }

    pub fn wait(&self, function: u32) -> Option<Wait> {
        self.function(function)?.wait
    }

    fn function(&self, number: u32) -> Option<&Function> {
        self.functions.get(number as usize)
    }

    /// CUPTI records single functions only in a context that was made while at least one was
    /// enabled. So one that nobody calls is enabled from before the first context, through all pauses.
    pub fn set_ready(&self, cupti: &Cupti, on: bool) -> Result<(), String> {
        self.retired.iter().try_for_each(|&function| self.set_one(cupti, function, on))
    }

    /// For each function, CUPTI has one count of all that has enabled it, callbacks included. So to
    /// disable it both singly and with its whole kind would end its callbacks too.
    pub fn set_recording(&self, cupti: &Cupti, on: bool) -> Result<(), String> {
        let mut needed = (0..FUNCTIONS).filter(|&it| *self.use_of(it) != Use::None);
        match self.enable_one {
            Some(_) => needed.try_for_each(|function| self.set_one(cupti, function, on)),
            None => needed.next().map_or(Ok(()), |_| cupti.set_kind(self.kind, on)),
        }
    }

    fn set_one(&self, cupti: &Cupti, function: u32, on: bool) -> Result<(), String> {
        // SAFETY: it takes plain numbers.
        match self.enable_one.map(|enable| unsafe { enable(function, on.into()) }) {
            // A CUPTI that is newer than the driver names functions that the driver lacks.
            None | Some(INVALID_PARAMETER) => Ok(()),
            Some(status) => cupti.check(status),
        }
    }
}

/// Without the release that CUPTI adds to it: `cudaLaunchKernel`, not `cudaLaunchKernel_v7000`.
fn name(cupti: &Cupti, domain: u32, function: u32) -> Option<String> {
    // CUPTI names 0 too, but takes it for all functions at once.
    if function == 0 {
        return None;
    }
    let mut name = std::ptr::null();
    // SAFETY: `name` is writable.
    let is_known = unsafe { (cupti.call_name)(domain, function, &mut name) } == SUCCESS;
    // SAFETY: it is still null, or points to a static string.
    let name = is_known.then_some(unsafe { c_text(name) })?;
    let is_release = |text: &str| text.len() >= 4 && text.bytes().all(|byte| byte.is_ascii_digit());
    Some(
        name.rsplit_once("_v")
            .filter(|(_, tail)| is_release(tail))
            .map_or(&*name, |(bare, _)| bare)
            .into(),
    )
}

#[test]
fn all_work_has_stacks_but_the_calls_that_pause_and_resume() {
    let has_stack = |name: &str| {
        let it =
            Use::of(name, TraceDomain::DriverCalls, TraceDomain::DriverCalls | TraceDomain::Python);
        matches!(it, Use::Record { may_block: true, .. })
    };
    let names = ["cuLaunchKernel", "cuCtxSynchronize", "cuProfilerStart", "cuProfilerStop"];
    assert_eq!(names.map(has_stack), [true, true, false, false]);
}
