//! Ranges that began in a pause.
//!
//! A graph is captured once and launched long after, and its kernels belong to the ranges of the
//! capture. So a paused thread keeps the names of its open ranges, and writes them if it captures.
//! It reads no clock, so they then begin at that moment.

use wavetap_wire::StepKind;

use super::{RangeStack, Scope};
use crate::state::thread::Thread;

/// So that a program that pushes and never pops costs no more than this.
const DEEPEST: u32 = 64;
const LONGEST_NAME: usize = 4096;

/// The names of a thread's open ranges that began in a pause.
#[derive(Clone, Default)]
pub struct PausedRanges {
    /// By depth. Each keeps its room for the next, so that a push seldom allocates.
    names: Vec<Vec<u8>>,
    /// A bit for each depth whose name is that of the last unwritten push there.
    known: u64,
    scope: Option<Scope>,
}

impl PausedRanges {
    pub(super) fn keep(&mut self, scope: &Scope, depth: u32, name: &[u8]) {
        let deepest = depth.min(DEEPEST - 1) as usize;
        let name = &name[..name.len().min(LONGEST_NAME)];
        if self.names.len() <= deepest {
            self.names.resize(deepest + 1, Vec::new());
            self.scope = Some(*scope);
        }
        if let Some(kept) = self.names.get_mut(depth as usize) {
            self.known |= 1 << depth;
            name.clone_into(kept);
        }
    }

    pub(super) fn retain(&mut self, is_kept: impl Fn(u32) -> bool) {
        (0..DEEPEST).filter(|&depth| !is_kept(depth)).for_each(|depth| self.known &= !(1 << depth));
    }

    #[inline(always)]
    pub(super) fn keep_if_room(&mut self, depth: u32, name: &[u8]) -> Option<()> {
        let kept = self.names.get_mut(depth as usize).filter(|it| it.capacity() >= name.len())?;
        self.known |= 1 << (depth % DEEPEST);
        kept.clear();
        kept.extend_from_slice(name);
        Some(())
    }
}

impl RangeStack {
    /// The depths of the innermost ranges, as far out as they began in a pause. To write one that
    /// is further out would end those inside it.
    fn paused_depths(&self) -> std::ops::Range<u32> {
        let end = self.depth.min(DEEPEST);
        let is_known = |depth: &u32| self.paused.known >> depth & 1 == 1;
        let unwritten = self.unwritten.run_outside(self.depth)..end;
        unwritten.rev().take_while(is_known).last().unwrap_or(end)..end
    }
}

impl Thread {
    /// Records the ranges that began in a pause as begun now. Their ends are recorded, paused or
    /// not.
    pub fn reveal_ranges(&mut self) {
        for index in 0..self.range_stacks.len() {
            let Some(scope) = self.range_stacks[index].paused.scope else { continue };
            for depth in self.range_stacks[index].paused_depths() {
                let name =
                    std::mem::take(&mut self.range_stacks[index].paused.names[depth as usize]);
                self.range_stacks[index].paused.known &= !(1 << depth);
                let written = self.write_marker(StepKind::Push, &scope, &name, depth.into(), None);
                self.range_stacks[index].unwritten.set_from(depth, !written);
                self.range_stacks[index].unwritten.set_from(depth + 1, true);
            }
        }
    }
}
