//! HIP's functions, and where in a call to each the arguments are that matter here.
//!
//! `functions.txt` is made from HIP's headers by `testing/tools/hip_functions.py`. It has a line for
//! each slot of the dispatch table, which only ever grows at its end: the function's name, and then
//! `kind=WORD@OFFSET` for each such argument. `WORD` counts registers and then stack words, and
//! `OFFSET` is into the data that the tracer callback is given.

use std::sync::LazyLock;

use wavetap_wire::{Subject, Subjects};

use super::handles::PER_THREAD_STREAM;
use crate::{calls, image};

/// In the order of the dispatch table.
pub static FUNCTIONS: LazyLock<Vec<Function>> = LazyLock::new(|| {
    let subjects = image::subjects();
    include_str!("functions.txt").lines().map(|line| Function::parse(line, subjects)).collect()
});

pub struct Function {
    pub name: &'static str,
    pub is_recorded: bool,
    /// Whether it is recorded, or may submit work that is.
    pub is_followed: bool,
    pub launches_kernel: bool,
    stream: Stream,
    /// The handle that a null stream stands for.
    default_stream: u64,
    /// With the arguments that it needs, the out-pointer first.
    pub role: Option<(Role, [Argument; 2])>,
}

#[derive(Clone, Copy)]
pub struct Argument {
    pub word: usize,
    pub offset: usize,
}

#[derive(Clone, Copy)]
enum Stream {
    Default,
    Given(Argument),
    /// In the launch configuration that this argument points to.
    Configured(Argument),
    /// Given to an earlier call.
    Unknown,
}

#[derive(Clone, Copy)]
pub enum Role {
    DestroyStream,
    EndCapture,
    Instantiate,
    LaunchGraph,
    DestroyGraph,
}

impl Function {
    /// A line of `functions.txt`, or the bare name of a function that is not in it.
    pub fn parse(line: &'static str, subjects: Subjects) -> Function {
        let name = line.split(' ').next().unwrap_or(line);
        let argument = |kind: &str| {
            let place =
                line.split(' ').find_map(|item| item.strip_prefix(kind)?.strip_prefix('='))?;
            let (word, offset) = place.split_once('@')?;
            Some(Argument { word: word.parse().ok()?, offset: offset.parse().ok()? })
        };
        let role = |role, first, second| Some((role, [argument(first)?, argument(second)?]));
        let role = match name.trim_end_matches("_spt") {
            "hipStreamDestroy" => role(Role::DestroyStream, "stream", "stream"),
            "hipStreamEndCapture" => role(Role::EndCapture, "new_graph", "stream"),
            "hipGraphLaunch" => role(Role::LaunchGraph, "executable", "stream"),
            "hipGraphDestroy" => role(Role::DestroyGraph, "graph", "graph"),
            "hipGraphExecDestroy" => role(Role::DestroyGraph, "executable", "executable"),
            _ => role(Role::Instantiate, "new_executable", "graph"),
        };
        let stream = match (argument("stream"), argument("config")) {
            (Some(stream), _) => Stream::Given(stream),
            (_, Some(config)) => Stream::Configured(config),
            _ if name.contains("Launch") => Stream::Unknown,
            _ => Stream::Default,
        };
        let is_recorded = calls::is_wanted(name, Subject::RuntimeCalls, subjects);
        let is_followed = is_recorded || role.is_some() || calls::is_work(name);
        let launches_kernel = name.contains("LaunchKernel");
        // In these variants of the functions, the default stream is the thread's own.
        let default_stream = if name.ends_with("_spt") { PER_THREAD_STREAM } else { 0 };
        Function { name, is_recorded, is_followed, launches_kernel, stream, default_stream, role }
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
