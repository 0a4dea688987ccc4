//! Ranges and marks, as ROCTx and NVTX both have them. They work with no GPU, and give the right
//! answers whether or not they are being recorded.

pub mod attach;
pub mod chosen;
mod fast_path;
pub mod nvtx;
mod paused;
pub mod roctx;
mod unwritten;

use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use wavetap_wire::detail::Values;
use wavetap_wire::{Metadata, StepKind, TORCH_SCOPE, TraceDomain};

use crate::lossy;
use crate::state::fork::{ForkSafe, inherited};
use crate::state::session;
use crate::state::thread::{self, Thread};
use crate::sys::sync::Sequence;
use crate::tracing::thread_names;

inherited! {
    /// The ids of ranges that are started. A child may stop those of its parent.
    range_ids: Sequence = Sequence::new(),
    /// The ids of the open ones that were [`chosen`].
    chosen_ids: ForkSafe<Vec<u64>> = ForkSafe::new(Vec::new()),
}

/// ROCTx, or one of NVTX's domains.
#[derive(Clone, Copy)]
pub struct Scope {
    number: u16,
    name: Option<&'static str>,
}

/// A marker's category and payload, if it has any: a [signature](wavetap_wire::detail), and values.
type Arguments<'a> = Option<(&'a [u8], &'a Values)>;

/// A thread's pushed ranges in one scope.
#[derive(Clone, Default)]
pub struct RangeStack {
    depth: u32,
    unwritten: unwritten::UnwrittenRanges,
    scope_is_named: bool,
    paused: paused::PausedRanges,
    /// The depths of the open ranges that were [`chosen`].
    chosen: Vec<u32>,
}

impl RangeStack {
    pub fn is_open(&self) -> bool {
        self.depth > 0
    }

    /// The ring that was written to is gone.
    pub fn forget_writes(&mut self) {
        self.paused.retain(|depth| self.unwritten.contains(depth));
        self.unwritten.set_from(0, true);
        self.scope_is_named = false;
    }
}

impl Thread {
    #[inline(always)]
    fn range_stack(&mut self, scope: &Scope) -> &mut RangeStack {
        let index = usize::from(scope.number);
        if index >= self.range_stacks.len() {
            self.add_range_stacks(index);
        }
        &mut self.range_stacks[index]
    }

    #[cold]
    fn add_range_stacks(&mut self, last: usize) {
        self.range_stacks.resize(last + 1, RangeStack::default());
    }

    /// Whether a marker that begins now is to be recorded.
    #[inline(always)]
    fn wants_marker(&self) -> bool {
        self.trace_domains.contains(TraceDomain::Markers) && !self.is_paused()
    }

    #[inline(always)]
    fn write_marker(
        &mut self,
        kind: StepKind,
        scope: &Scope,
        name: &[u8],
        id: u64,
        arguments: Arguments<'_>,
    ) -> bool {
        if let Some(name) = scope.name
            && !std::mem::replace(&mut self.range_stack(scope).scope_is_named, true)
            && let Some(writer) = self.writer()
        {
            writer.metadata(&Metadata::Domain { scope: scope.number, name: name.into() });
        }
        self.writer().is_some_and(|writer| match arguments {
            None => writer.begin(kind, scope.number, name, id),
            Some(arguments) => writer.step_with(kind, scope.number, name, id, arguments),
        })
    }

    #[inline(always)]
    fn end_marker(&mut self, kind: StepKind, scope: u16, id: u64, arguments: Arguments<'_>) {
        match (self.writer(), arguments) {
            (Some(writer), None) => writer.end(kind, scope, id),
            (Some(writer), Some(arguments)) => {
                _ = writer.step_with(kind, scope, &[], id, arguments)
            }
            (None, _) => {}
        }
    }

    #[inline(always)]
    fn begin_marker(
        &mut self,
        kind: StepKind,
        scope: &Scope,
        name: &[u8],
        id: u64,
        arguments: Arguments<'_>,
    ) -> bool {
        self.wants_marker() && self.write_marker(kind, scope, name, id, arguments)
    }
}

#[inline(always)]
fn mark(scope: &Scope, name: &[u8]) {
    mark_with(scope, name, None);
}

#[inline(always)]
fn mark_with(scope: &Scope, name: &[u8], arguments: Arguments<'_>) {
    thread::with(|thread| thread.begin_marker(StepKind::Mark, scope, name, 0, arguments));
}

/// Gives the depth before the push.
#[inline(always)]
fn push(scope: &Scope, name: &[u8]) -> c_int {
    fast_path::push(scope, name).map_or_else(|| push_slow(scope, name), |depth| depth as c_int)
}

/// Even to pass no arguments would cost the quick path instructions.
#[inline(never)]
fn push_slow(scope: &Scope, name: &[u8]) -> c_int {
    push_with(scope, name, None)
}

#[inline(never)]
fn push_with(scope: &Scope, name: &[u8], arguments: Arguments<'_>) -> c_int {
    let is_chosen = chosen::begin(name);
    let depth = thread::with(|thread| {
        let is_wanted = thread.wants_marker();
        let trace_domains = thread.trace_domains;
        let written = is_wanted && {
            let depth = thread.range_stack(scope).depth;
            thread.write_marker(StepKind::Push, scope, name, depth.into(), arguments)
        };
        let range_stack = thread.range_stack(scope);
        let depth = range_stack.depth;
        range_stack.unwritten.set_from(depth, !written);
        if is_chosen {
            range_stack.chosen.push(depth);
        }
        range_stack.depth = depth.wrapping_add(1);
        if !written && trace_domains.contains(TraceDomain::Markers) {
            range_stack.paused.keep(scope, depth, name);
        }
        depth as c_int
    });
    if is_chosen && depth.is_none() {
        chosen::end();
    }
    depth.unwrap_or(-1)
}

/// Gives the depth after the pop, or -1 if no range is open.
#[inline(always)]
fn pop(scope: &Scope) -> c_int {
    fast_path::pop(scope).map_or_else(|| pop_slow(scope), |depth| depth as c_int)
}

#[inline(never)]
fn pop_slow(scope: &Scope) -> c_int {
    pop_with(scope, None)
}

#[inline(never)]
fn pop_with(scope: &Scope, arguments: Arguments<'_>) -> c_int {
    let popped = thread::with(|thread| {
        let range_stack = thread.range_stack(scope);
        range_stack.depth = range_stack.depth.checked_sub(1)?;
        let depth = range_stack.depth;
        let was_chosen = range_stack.chosen.pop_if(|chosen| *chosen == depth).is_some();
        let is_unwritten = range_stack.unwritten.contains(depth);
        range_stack.unwritten.set_from(depth, is_unwritten);
        if !is_unwritten {
            thread.end_marker(StepKind::Pop, scope.number, depth.into(), arguments);
        }
        Some((depth as c_int, was_chosen))
    });
    let (depth, was_chosen) = popped.flatten().unwrap_or((-1, false));
    if was_chosen {
        chosen::end();
    }
    depth
}

/// Holds `id` if its start was not written, and was recent. A long pause then writes few stops.
fn unwritten_start(id: u64) -> &'static AtomicU64 {
    // It is inherited, and is apart so that its untouched pages cost nothing.
    static IDS: [AtomicU64; 4096] = [const { AtomicU64::new(0) }; _];
    &IDS[id as usize % IDS.len()]
}

fn start(scope: &Scope, name: &[u8]) -> u64 {
    start_with(scope, name, None)
}

/// Starts a range for one of PyTorch's labels.
pub fn start_label(name: &[u8]) -> u64 {
    start(&Scope { number: TORCH_SCOPE, name: None }, name)
}

fn start_with(scope: &Scope, name: &[u8], arguments: Arguments<'_>) -> u64 {
    let id = INHERITED.range_ids.next();
    chosen::start(name, id);
    let begin =
        |thread: &mut Thread| thread.begin_marker(StepKind::Start, scope, name, id, arguments);
    if thread::with(begin) != Some(true) {
        unwritten_start(id).store(id, Relaxed);
    }
    id
}

pub fn stop(id: u64) {
    stop_with(id, None);
}

fn stop_with(id: u64, arguments: Arguments<'_>) {
    if unwritten_start(id).load(Relaxed) != id && is_recorded() {
        thread::with(|thread| thread.end_marker(StepKind::Stop, 0, id, arguments));
    }
    chosen::stop(id);
}

fn name_thread(thread: u32, name: &[u8]) {
    if is_recorded() {
        thread_names::claim(thread);
    }
    label(Metadata::ThreadName { thread, name: lossy(name) });
}

/// Records a name that the program gave to something.
pub fn label(metadata: Metadata) {
    if is_recorded() {
        thread::write_metadata(metadata);
    }
}

fn is_recorded() -> bool {
    session::trace_domains().contains(TraceDomain::Markers)
}
