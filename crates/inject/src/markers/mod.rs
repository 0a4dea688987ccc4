//! Ranges and marks, as ROCTx and NVTX both have them. They work with no GPU, and give the right
//! answers whether or not they are being recorded.

pub mod nvtx;
pub mod roctx;

use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use wavetap_wire::{Fact, StepKind, Subject};

use crate::output::Writer;
use crate::thread::{self, Thread};
use crate::{image, lossy};

/// ROCTx, or one of NVTX's domains.
#[derive(Clone, Copy)]
struct Scope {
    number: u16,
    name: Option<&'static str>,
}

/// A thread's pushed ranges in one scope.
#[derive(Clone, Copy, Default)]
pub struct Nest {
    depth: u32,
    /// A bit for each open range whose push was not written, so that its pop is not either.
    unwritten: u64,
    scope_is_named: bool,
}

impl Nest {
    pub fn is_open(&self) -> bool {
        self.depth > 0
    }

    /// The ring that was written to is gone.
    pub fn forget_writes(&mut self) {
        *self = Nest { depth: self.depth, unwritten: u64::MAX, scope_is_named: false };
    }

    #[inline(always)]
    fn bit(&self) -> u64 {
        1 << (self.depth % 64)
    }
}

impl Thread {
    #[inline(always)]
    fn nest(&mut self, scope: Scope) -> &mut Nest {
        let index = usize::from(scope.number);
        if index >= self.nests.len() {
            self.add_nests(index);
        }
        &mut self.nests[index]
    }

    #[cold]
    fn add_nests(&mut self, last: usize) {
        self.nests.resize(last + 1, Nest::default());
    }

    /// The writer, if a marker that begins now is to be recorded.
    #[inline(always)]
    fn marker_writer(&mut self, scope: Scope) -> Option<&mut Writer> {
        if !self.subjects.contains(Subject::Markers) || self.is_paused() {
            return None;
        }
        if let Some(name) = scope.name
            && !std::mem::replace(&mut self.nest(scope).scope_is_named, true)
        {
            self.writer()?.fact(&Fact::Domain { scope: scope.number, name: name.into() });
        }
        self.writer()
    }

    #[inline(always)]
    fn begin_marker(&mut self, kind: StepKind, scope: Scope, name: &[u8], id: u64) -> bool {
        let Some(writer) = self.marker_writer(scope) else { return false };
        writer.begin(kind, scope.number, name, id)
    }
}

fn mark(scope: Scope, name: &[u8]) {
    thread::with(|thread| thread.begin_marker(StepKind::Mark, scope, name, 0));
}

/// Gives the depth before the push.
#[inline(always)]
fn push(scope: Scope, name: &[u8]) -> c_int {
    let depth = thread::with(|thread| {
        let depth = thread.nest(scope).depth;
        let written = thread.begin_marker(StepKind::Push, scope, name, depth.into());
        let nest = thread.nest(scope);
        nest.unwritten =
            if written { nest.unwritten & !nest.bit() } else { nest.unwritten | nest.bit() };
        nest.depth = depth.wrapping_add(1);
        depth as c_int
    });
    depth.unwrap_or(-1)
}

/// Gives the depth after the pop, or -1 if no range is open.
#[inline(always)]
fn pop(scope: Scope) -> c_int {
    let depth = thread::with(|thread| {
        let nest = thread.nest(scope);
        nest.depth = nest.depth.checked_sub(1)?;
        let depth = nest.depth;
        if nest.unwritten & nest.bit() == 0
            && let Some(writer) = thread.writer()
        {
            writer.end(StepKind::Pop, scope.number, depth.into());
        }
        Some(depth as c_int)
    });
    depth.flatten().unwrap_or(-1)
}

fn start(scope: Scope, name: &[u8]) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    let id = NEXT.fetch_add(1, Relaxed);
    thread::with(|thread| thread.begin_marker(StepKind::Start, scope, name, id));
    id
}

fn stop(id: u64) {
    if is_recorded() {
        thread::write(|writer| writer.end(StepKind::Stop, 0, id));
    }
}

fn name_thread(thread: u32, name: &[u8]) {
    label(Fact::ThreadName { thread, name: lossy(name) });
}

/// Records a name that the program gave to something.
fn label(fact: Fact) {
    if is_recorded() {
        thread::tell(fact);
    }
}

fn is_recorded() -> bool {
    image::subjects().contains(Subject::Markers)
}
