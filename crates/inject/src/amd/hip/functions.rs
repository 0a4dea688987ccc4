//! HIP's functions, and where in a call to each the arguments are that matter here.
//!
//! The two lists are made from HIP's headers by `testing/tools/hip_functions.py`. Each has a line
//! for each slot of its dispatch table, which only ever grows at its end. Tabs separate:
//!
//! 1. The function's name, and then `kind=WORD@OFFSET` for each such argument. `WORD` is as
//!    [`Arguments::word`](crate::sys::arch::Arguments::word) counts. `OFFSET` is into the data that the
//!    tracer callback is given, or 0 if that lacks it.
//! 2. The type of its result.
//! 3. Its signature, and 4. the places of all its arguments, for [`Parameters`].

use std::sync::LazyLock;

use wavetap_wire::activity::BarrierAction;
use wavetap_wire::{Api, TraceDomain, TraceDomains};

use super::arguments::Parameters;
use super::handles::PER_THREAD_STREAM;
use crate::state::session;
use crate::tracing::calls;

/// In the order of the dispatch table.
pub static FUNCTIONS: LazyLock<Vec<Function>> = LazyLock::new(|| list(LISTS[0]));
pub static COMPILER_FUNCTIONS: LazyLock<Vec<Function>> = LazyLock::new(|| list(LISTS[1]));

pub static LISTS: [&str; 2] =
    [include_str!("functions.txt"), include_str!("compiler_functions.txt")];

fn list(lines: &'static str) -> Vec<Function> {
    let trace_domains = session::trace_domains();
    lines.lines().map(|line| Function::parse(line, trace_domains)).collect()
}

/// Whether a function is in the lists, and so is wrapped in HIP's table.
pub fn is_listed(name: &str) -> bool {
    FUNCTIONS.iter().chain(&*COMPILER_FUNCTIONS).any(|function| function.name == name)
}

/// One of HIP's functions, and what is to be done at a call to it.
pub struct Function {
    pub name: &'static str,
    pub api: Api,
    pub is_recorded: bool,
    /// Whether it is recorded, or may submit work that is.
    pub is_followed: bool,
    pub is_work: bool,
    pub launches_kernel: bool,
    /// True for `hipProfilerStop`, and false for `hipProfilerStart`.
    pub pauses: Option<bool>,
    /// The size of a copy that is one run of bytes.
    pub bytes: Option<Argument>,
    stream: Stream,
    /// The handle that a null stream stands for.
    default_stream: u64,
    /// With the arguments that it needs, the out-pointer first.
    pub role: Option<(Role, [Argument; 2])>,
    /// If its arguments are recorded.
    pub parameters: Option<Parameters>,
    /// Whether it gives a `hipError_t`, and that matters.
    pub wants_status: bool,
    /// The bits of the register that hold its result, if that matters.
    result_mask: Option<u64>,
}

/// Where an argument is: its word in a call, and its offset in the tracer's data.
#[derive(Clone, Copy)]
pub struct Argument {
    pub word: usize,
    pub offset: usize,
}

impl Argument {
    pub fn parse(place: &str) -> Option<Argument> {
        let (word, offset) = place.split_once('@')?;
        Some(Argument { word: word.parse().ok()?, offset: offset.parse().ok()? })
    }
}

#[derive(Clone, Copy)]
enum Stream {
    Default,
    Given(Argument),
    /// In the launch configuration that this argument points to.
    Configured(Argument),
    /// Given to an earlier call, or to a function that is in no list.
    Unknown,
}

/// What a function does to streams, graphs, events or memory.
#[derive(Clone, Copy)]
pub enum Role {
    DestroyStream,
    BeginCapture,
    EndCapture,
    Instantiate,
    LaunchGraph,
    DestroyGraph,
    UseEvent(BarrierAction),
    Copy,
    Register,
    Unregister,
}

impl Function {
    /// A line of a list, or the bare name of a function that is in neither.
    pub fn parse(line: &'static str, trace_domains: TraceDomains) -> Function {
        let mut columns = line.split('\t');
        let [line, result, signature, places] =
            [(); 4].map(|()| columns.next().unwrap_or_default());
        let name = line.split(' ').next().unwrap_or(line);
        let argument = |kind: &str| {
            let place =
                line.split(' ').find_map(|item| item.strip_prefix(kind)?.strip_prefix('='))?;
            Argument::parse(place)
        };
        let pair = |role, first: Option<_>, second: Option<_>| Some((role, [first?, second?]));
        let role = |role, first, second| pair(role, argument(first), argument(second));
        let event = |action| {
            role(Role::UseEvent(action), "event", "event")
                .filter(|_| trace_domains.contains(TraceDomain::EventBarriers))
        };
        let named = |names: &[&str]| named_argument(signature, places, names);
        let role = match name.trim_end_matches("_spt") {
            "hipStreamDestroy" => role(Role::DestroyStream, "stream", "stream"),
            "hipStreamBeginCapture" | "hipStreamBeginCaptureToGraph" => {
                role(Role::BeginCapture, "stream", "stream")
            }
            "hipStreamEndCapture" => role(Role::EndCapture, "new_graph", "stream"),
            "hipGraphLaunch" => role(Role::LaunchGraph, "executable", "stream"),
            "hipGraphDestroy" => role(Role::DestroyGraph, "graph", "graph"),
            "hipGraphExecDestroy" => role(Role::DestroyGraph, "executable", "executable"),
            "hipEventRecord" | "hipEventRecordWithFlags" => event(BarrierAction::Record),
            "hipStreamWaitEvent" => event(BarrierAction::Wait),
            "hipHostRegister" => pair(Role::Register, named(&["hostPtr"]), named(&["sizeBytes"])),
            "hipHostUnregister" => pair(Role::Unregister, named(&["hostPtr"]), named(&["hostPtr"])),
            _ if name.starts_with("hipMemcpy") => {
                // An array or a symbol is never the host's end.
                let [from, to] = [named(&["src", "srcHost"]), named(&["dst", "dstHost"])];
                pair(Role::Copy, from.or(to), to.or(from))
            }
            _ => role(Role::Instantiate, "new_executable", "graph"),
        };
        let stream = match (argument("stream"), argument("config")) {
            (Some(stream), _) => Stream::Given(stream),
            (_, Some(config)) => Stream::Configured(config),
            _ if name.contains("Launch") || result.is_empty() => Stream::Unknown,
            _ => Stream::Default,
        };
        let (api, is_recorded) = if name.starts_with("__") {
            (Api::HipCompiler, trace_domains.contains(TraceDomain::CompilerCalls))
        } else {
            (Api::HipRuntime, calls::is_wanted(name, TraceDomain::RuntimeCalls, trace_domains))
        };
        let has_details =
            is_recorded && trace_domains.contains(TraceDomain::Arguments) && !result.is_empty();
        let is_work = calls::is_work(name);
        let wants_result = has_details || is_work;
        let result_mask = match result {
            "hipError_t" | "int" if wants_result => Some(u32::MAX.into()),
            "pointer" if wants_result => Some(u64::MAX),
            _ => None,
        };
        let is_followed = is_recorded || role.is_some() || is_work;
        Function {
            name,
            api,
            is_recorded,
            is_followed,
            is_work,
            launches_kernel: name.contains("Launch") && name.contains("Kernel"),
            pauses: matches!(name, "hipProfilerStart" | "hipProfilerStop")
                .then(|| name.ends_with("Stop")),
            bytes: name.contains("Memcpy").then(|| named(&["sizeBytes", "ByteCount"])).flatten(),
            stream,
            // In these variants of the functions, the default stream is the thread's own.
            default_stream: if name.ends_with("_spt") { PER_THREAD_STREAM } else { 0 },
            role,
            parameters: has_details.then(|| Parameters::parse(signature, places)).flatten(),
            wants_status: wants_result && result == "hipError_t",
            result_mask,
        }
    }

    /// Its result, if it has one that matters, from the register that holds it.
    #[inline]
    pub fn result(&self, register: u64) -> Option<u64> {
        self.result_mask.map(|mask| register & mask)
    }

    pub fn takes_stream(&self) -> bool {
        matches!(self.stream, Stream::Given(_) | Stream::Configured(_))
    }

    /// The handle of the stream that a call works on.
    ///
    /// # Safety
    /// `read` gives the arguments of a call to this function that is under way.
    #[inline]
    pub unsafe fn stream(&self, read: impl Fn(Argument) -> u64) -> Option<u64> {
        let handle = match self.stream {
            Stream::Default => 0,
            Stream::Given(stream) => read(stream),
            // SAFETY: it is null or points to a configuration, and in both kinds of those the
            // stream is the fifth word.
            Stream::Configured(config) => unsafe { (read(config) as *const [u64; 5]).as_ref() }?[4],
            Stream::Unknown => return None,
        };
        Some(if handle == 0 { self.default_stream } else { handle })
    }
}

/// The first with one of those names, if the tracer is given it too.
fn named_argument(signature: &str, places: &str, names: &[&str]) -> Option<Argument> {
    let is_it = |parameter: &str| parameter.split('|').next().is_some_and(|it| names.contains(&it));
    let place = places.split_whitespace().nth(signature.split(';').position(is_it)?)?;
    Argument::parse(place.split_once(':')?.0).filter(|argument| argument.offset != 0)
}
