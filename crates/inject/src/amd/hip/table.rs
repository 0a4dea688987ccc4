//! HIP's calls through its dispatch table, where rocprofiler-register offers that.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use wavetap_wire::{Fact, Subject};

use super::functions::{FUNCTIONS, Function};
use crate::arch::{self, Arguments};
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
    for (slot, function) in slots.iter_mut().zip(FUNCTIONS.iter()) {
        if function.is_followed && *slot != 0 {
            *slot =
                arch::wrap(*slot, traced, std::ptr::from_ref(function) as usize).unwrap_or(*slot);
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

/// # Safety
/// `key` is the address of the [`Function`] that `real` is, and that was called with `arguments`.
unsafe fn traced(key: usize, real: usize, arguments: &Arguments) -> u64 {
    // SAFETY: the caller's promise.
    unsafe {
        let function = &*(key as *const Function);
        let entered = super::enter(function, |argument| arguments.word(argument.word).unwrap_or(0));
        let result = arguments.call(real);
        if entered {
            super::leave();
        }
        result
    }
}
