//! The usual push and pop, in half the instructions.
//!
//! Each does what the general one would. Where anything is unusual, such as a new name, a ring that
//! is filling or a plan with periods, it changes nothing and gives `None`.

use wavetap_wire::{StepKind, Subject};

use super::Scope;
use crate::{pause, thread};

#[inline(always)]
pub fn push(scope: &Scope, name: &[u8]) -> Option<u32> {
    thread::if_ready(
        #[inline(always)]
        |thread| {
            let nest = thread.nests.get_mut(usize::from(scope.number))?;
            let depth = nest.depth;
            let is_paused = pause::plainly_covers_all()?;
            (nest.unwritten.is_innermost() == is_paused).then_some(())?;
            if is_paused {
                nest.hidden.keep_if_room(depth, name)?;
            } else {
                (nest.scope_is_named || scope.name.is_none()).then_some(())?;
                thread.subjects.contains(Subject::Markers).then_some(())?;
                let writer = thread.writer.as_mut()?;
                writer.step_if_room(
                    StepKind::Push,
                    scope.number,
                    writer.known(name)?,
                    depth.into(),
                )?;
            }
            nest.depth = depth.wrapping_add(1);
            Some(depth)
        },
    )
}

#[inline(always)]
pub fn pop(scope: &Scope) -> Option<u32> {
    thread::if_ready(
        #[inline(always)]
        |thread| {
            let nest = thread.nests.get_mut(usize::from(scope.number))?;
            let depth = nest.depth.checked_sub(1).filter(|_| nest.chosen.is_empty())?;
            if !nest.unwritten.plainly_contains(depth)? {
                thread.writer.as_mut()?.step_if_room(
                    StepKind::Pop,
                    scope.number,
                    0,
                    depth.into(),
                )?;
            }
            nest.depth = depth;
            Some(depth)
        },
    )
}
