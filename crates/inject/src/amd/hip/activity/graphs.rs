//! Keeps HIP 6 timing its graphs, once it has begun to.
//!
//! To time a graph's kernel, HIP 6.3 writes a signal from its pool into the packet that it keeps
//! for every launch. An untimed launch sends that packet as it is. The GPU then completes a signal
//! that has since gone to other work, which runs too early or waits for ever. So there the callback
//! stays after a detach, and asks for the times of graphs alone.

use std::cell::Cell;
use std::path::Path;
use std::sync::OnceLock;

use super::super::tracer;
use crate::sys::library::Library;

/// For each of the tracer's operations that launches something, whether that is a graph.
static LAUNCHES: OnceLock<Vec<Option<bool>>> = OnceLock::new();

thread_local! {
    static IS_LATEST_LAUNCH_A_GRAPH: Cell<bool> = const { Cell::new(false) };
}

pub fn begin() {
    let hip = Library::loaded(Path::new("libamdhip64.so.6"));
    if let Some(names) = hip.and_then(tracer::operation_names) {
        let launch = |name: &str| name.contains("Launch").then(|| name.contains("Graph"));
        LAUNCHES.get_or_init(|| names.map(launch).collect());
    }
}

pub fn must_stay_timed() -> bool {
    LAUNCHES.get().is_some()
}

/// For every call, attached or not, since a launch may span the detach.
pub fn note_call(operation: u32) {
    if let Some(&Some(is_graph)) = LAUNCHES.get().and_then(|all| all.get(operation as usize)) {
        IS_LATEST_LAUNCH_A_GRAPH.set(is_graph);
    }
}

pub fn is_launching() -> bool {
    IS_LATEST_LAUNCH_A_GRAPH.get()
}
