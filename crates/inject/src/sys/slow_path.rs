//! Makes a slow path of ours as uneventful for the program as the fast one is.

use std::ffi::c_int;

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, before: *mut c_int) -> c_int;
}

/// Guards a slow path. While it lasts the thread is not cancelled, which would unwind through our
/// frames and abort. At its end, `errno` is what it was.
pub struct SlowPathGuard {
    cancel_state: c_int,
    errno: c_int,
}

impl SlowPathGuard {
    pub fn new() -> SlowPathGuard {
        const DISABLED: c_int = 1;
        let mut cancel_state = 0;
        // SAFETY: both pointers are to this thread's own variables.
        unsafe {
            pthread_setcancelstate(DISABLED, &mut cancel_state);
            SlowPathGuard { cancel_state, errno: *libc::__errno_location() }
        }
    }
}

impl Drop for SlowPathGuard {
    fn drop(&mut self) {
        // SAFETY: as in `new`.
        unsafe {
            pthread_setcancelstate(self.cancel_state, &mut 0);
            *libc::__errno_location() = self.errno;
        }
    }
}
