//! Keeps a program from waiting for its own recorder.
//!
//! A recorder that was started inside a container is an orphan, and so a child of pid 1. If that
//! process is being recorded and waits until it has no children, each waits for the other. So when
//! only the recorder is left, it is told that there are none. This is safe in a signal handler.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::process;

use rustix::fs::{self, Mode, OFlags, RawDir};
use rustix::process::{Pid, WaitId, WaitIdOptions, child_subreaper};
use wavetap_wire::handoff;

use crate::settings;
use crate::state::session::Session;
use crate::sys::arch::export_detour;
use crate::sys::interposed::replace;
use crate::sys::slow_path::SlowPathGuard;

macro_rules! wait_if {
    ($name:ident, $is_for_any:expr) => {
        export_detour!($name, before);

        extern "C" fn before(first: c_int) -> usize {
            let is_for_any: fn(c_int) -> bool = $is_for_any;
            let is_alone = is_for_any(first) && has_only_the_recorder();
            if is_alone { no_children as *const () as usize } else { REAL.get() }
        }
    };
}

macro_rules! for_any {
    ($name:ident) => {
        wait_if!($name, |_| true);
    };
}

macro_rules! by_pid {
    ($name:ident) => {
        wait_if!($name, |pid| pid == -1);
    };
}

macro_rules! by_kind {
    ($name:ident) => {
        wait_if!($name, |kind| kind == libc::P_ALL as c_int);
    };
}

replace! {
    for_any: wait wait3;
    by_pid: waitpid wait4;
    by_kind: waitid;
}

pub fn prepare() {
    for real in ALL {
        real.get();
    }
}

extern "C" fn no_children() -> c_int {
    // SAFETY: it is this thread's own variable.
    unsafe { *libc::__errno_location() = libc::ECHILD };
    -1
}

fn has_only_the_recorder() -> bool {
    let Some(settings) = Session::recorded().and_then(|_| settings::get()) else { return false };
    let _slow_path = SlowPathGuard::new();
    let adopts_orphans = process::id() == 1 || child_subreaper().is_ok_and(|it| it.is_some());
    let recorder = || Pid::from_raw(handoff::wake(&settings.recorder).ok()? as i32);
    let only_looks = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    let is_child = |pid| rustix::process::waitid(WaitId::Pid(pid), only_looks).is_ok();
    adopts_orphans && children() == Some(1) && recorder().is_some_and(is_child)
}

/// How many this process has. Of a great many, it counts only some.
fn children() -> Option<usize> {
    let flags = OFlags::RDONLY | OFlags::CLOEXEC;
    let threads = fs::open(c"/proc/self/task", flags, Mode::empty()).ok()?;
    let mut space = [MaybeUninit::uninit(); 512];
    let mut entries = RawDir::new(&threads, &mut space);
    let mut count = 0;
    while let Some(entry) = entries.next() {
        // `.`, `..` and a thread that has just ended have no list.
        let list = fs::openat(&threads, entry.ok()?.file_name(), flags, Mode::empty())
            .and_then(|thread| fs::openat(thread, c"children", flags, Mode::empty()));
        let mut pids = [0; 64];
        let _ = list.and_then(|list| rustix::io::read(list, &mut pids));
        count += pids.iter().filter(|&&byte| byte == b' ').count();
    }
    Some(count)
}
