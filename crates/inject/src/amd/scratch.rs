//! The scratch memory that the runtime gives to queues, which it reports through its tools table.

use std::sync::Mutex;

use foldhash::HashMap;
use wavetap_wire::activity::{Scratch, ScratchAction, Work};
use wavetap_wire::clock;

use super::hsa::{Queue, SUCCESS, Tables};
use super::{hip, runtime};
use crate::state::thread;
use crate::sys::arch::{self, Arguments};
use crate::{guard, lock};

/// The table has a slot for the start of each, and then one for its end. Kinds count those from 1.
pub const ACTIONS: [ScratchAction; 3] =
    [ScratchAction::Allocate, ScratchAction::Free, ScratchAction::Reclaim];

/// What the table's functions are given. Only the end of an allocation goes on past `flags`.
#[repr(C)]
pub struct Event {
    kind: u32,
    pub queue: Queue,
    pub flags: u32,
    dispatch: u64,
    pub bytes: u64,
}

/// When each action that is under way began. An allocation may have a reclaim inside it.
#[derive(Default)]
pub struct Starts(Mutex<HashMap<(Queue, usize), u64>>);

pub fn hook(tables: &mut Tables) {
    let slots = tables.tool_slots();
    if slots.len() < 2 * ACTIONS.len() {
        return thread::warn("This HSA runtime does not report scratch memory.");
    }
    for slot in &mut slots[..2 * ACTIONS.len()] {
        *slot = arch::wrap(*slot, notified, std::ptr::from_ref(slot) as usize).unwrap_or(*slot);
    }
}

/// # Safety
/// The runtime called a slot of its tools table, which held `earlier`: another tool's, or 0.
unsafe fn notified(_: usize, earlier: usize, arguments: &Arguments) -> u64 {
    // SAFETY: the caller's promise. The one argument points to an event.
    unsafe {
        guard(|| note(arguments.word(0)? as *const Event));
        if earlier == 0 { SUCCESS.into() } else { arguments.call(earlier) }
    }
}

/// # Safety
/// `event` points to the fields that its kind has.
unsafe fn note(event: *const Event) -> Option<()> {
    let runtime = runtime();
    let now = clock::boottime();
    // SAFETY: every kind has these.
    let (kind, handle, flags) = unsafe { ((*event).kind, (*event).queue, (*event).flags) };
    let slot = (kind as usize).checked_sub(1)?;
    let action = *ACTIONS.get(slot / 2)?;
    let key = (handle, slot / 2);
    if slot % 2 == 0 {
        return lock(&runtime.scratch.0).insert(key, now).map(drop);
    }
    let start = lock(&runtime.scratch.0).remove(&key)?;
    // SAFETY: this is the end of an allocation.
    let bytes = (action == ScratchAction::Allocate).then(|| unsafe { (*event).bytes });
    let (device, queue) = runtime.queues.device_and_queue(handle).unzip();
    let work = Work::Scratch(Scratch { action, device, queue, bytes, flags });
    thread::report(hip::origin()?.activity(start..now, work));
    Some(())
}
