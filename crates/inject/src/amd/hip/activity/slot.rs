//! The one variable in which HIP keeps its tracer callback.
//!
//! HIP has no way to read it, and to overwrite it would blind a profiler that the program is
//! running. So its address is taken from the few instructions that set it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::super::tracer::Callback;
use crate::sys::library::Library;

/// The way to set HIP's tracer callback, and to read it if that is known.
pub struct Slot {
    register: unsafe extern "C" fn(Option<Callback>),
    /// `None` if the instructions are not ones that are known.
    variable: Option<&'static AtomicUsize>,
}

impl Slot {
    pub fn of(hip: Library) -> Option<Slot> {
        const NAME: &std::ffi::CStr = c"hipRegisterTracerCallback";
        let address = hip.address(NAME)?;
        // SAFETY: that is its signature in HIP's source. Code is readable, and more of it follows.
        // An address that the function stores a pointer to is an aligned word of HIP's own.
        unsafe {
            let distance = stored_to(&*(address as *const [u8; 16]));
            let variable =
                distance.map(|it| AtomicUsize::from_ptr(address.wrapping_add_signed(it) as _));
            Some(Slot { register: hip.function(NAME)?, variable })
        }
    }

    pub fn has_other_than(&self, ours: [Callback; 2]) -> bool {
        let is_other = |held: usize| held != 0 && ours.iter().all(|&ours| ours as usize != held);
        self.variable.is_some_and(|it| is_other(it.load(Relaxed)))
    }

    pub fn may_have(&self, callback: Callback) -> bool {
        self.variable.is_none_or(|it| it.load(Relaxed) == callback as usize)
    }

    pub fn take_for(&self, callback: Callback) {
        // SAFETY: the callback has the signature that HIP calls it with.
        unsafe { (self.register)(Some(callback)) };
    }

    pub fn clear(self) {
        // SAFETY: null is what HIP starts with.
        unsafe { (self.register)(None) };
    }
}

/// How far from its own start a function stores its argument, if it does only that.
#[cfg(target_arch = "x86_64")]
fn stored_to(code: &[u8; 16]) -> Option<isize> {
    const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];
    let start = if code.starts_with(&ENDBR64) { ENDBR64.len() } else { 0 };
    match code[start..] {
        // lea rax, [rip + distance]; mov [rax], rdi
        [0x48, 0x8d, 0x05, a, b, c, d, 0x48, 0x89 | 0x87, 0x38, ..]
        // mov [rip + distance], rdi
        | [0x48, 0x89 | 0x87, 0x3d, a, b, c, d, ..] => {
            Some(start as isize + 7 + i32::from_le_bytes([a, b, c, d]) as isize)
        }
        _ => None,
    }
}
