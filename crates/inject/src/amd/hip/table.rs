//! HIP's calls through its dispatch table, where rocprofiler-register offers that.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use wavetap_wire::{Fact, Subject};

use super::functions::FUNCTIONS;
use crate::arch::{self, Arguments, WRAPPED};
use crate::{image, thread};

static TAKEN: AtomicBool = AtomicBool::new(false);

pub fn is_taken() -> bool {
    TAKEN.load(Relaxed)
}

/// # Safety
/// `table` is HIP's dispatch table, not yet in use: its size in bytes, and then the functions.
pub unsafe fn take(table: *mut usize) {
    let subjects = image::subjects();
    if !Subject::any_needs_gpu(subjects) {
        return;
    }
    if TAKEN.swap(true, Relaxed) {
        return thread::warn(
            "The program has two copies of HIP. Only the first one's calls were recorded.",
        );
    }
    // SAFETY: the caller's promise.
    let slots =
        unsafe { std::slice::from_raw_parts_mut(table.add(1), (*table / 8).saturating_sub(1)) };
    for (index, (slot, function)) in slots.iter_mut().zip(FUNCTIONS.iter()).enumerate() {
        if function.is_followed && *slot != 0 {
            WRAPPED[index].store(*slot, Relaxed);
            *slot = arch::wrapper(index);
        }
    }
    thread::tell(Fact::Runtime("HIP (dispatch table)".into()));
    if slots.len() > FUNCTIONS.len() && subjects.contains(Subject::RuntimeCalls) {
        let newer = slots.len() - FUNCTIONS.len();
        thread::warn(format!(
            "Calls to the {newer} functions that HIP has gained since ROCm 7.2 were not recorded."
        ));
    }
}

/// Where every wrapper leads.
///
/// # Safety
/// The wrapper at `index` was put in the table by [`take`], and was called with `arguments`.
pub unsafe extern "C-unwind" fn traced(index: u32, arguments: &Arguments) -> u64 {
    let index = index as usize;
    // SAFETY: the caller's promise.
    unsafe {
        let entered =
            super::enter(&FUNCTIONS[index], |argument| arguments.word(argument.word).unwrap_or(0));
        let result = arguments.call(WRAPPED[index].load(Relaxed));
        if entered {
            super::leave();
        }
        result
    }
}
