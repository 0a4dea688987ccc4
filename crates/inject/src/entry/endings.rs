//! The ways in which a program ends itself, or becomes another.
//!
//! What is in the rings needs none of this. It is for the GPU work that has finished and not been
//! collected, and to tell the recorder how it ended. `_exit`, `abort` and `exec` run no handlers,
//! so they are replaced. All of it is safe in a signal handler and after `vfork`, as they are.

use std::ffi::{c_char, c_int, c_void};
use std::mem::transmute;
use std::time::Duration;

use wavetap_wire::handoff;
use wavetap_wire::ring_status::ExitNotice;

use crate::entry::children::{self, Environment};
use crate::state::session::Session;
use crate::sys::arch::{export_detour, export_with_list};
use crate::sys::interposed::replace;
use crate::sys::slow_path::SlowPathGuard;
use crate::tracing::collector::Request;
use crate::{backends, guard, settings};

/// The longest that an exit waits for a recorder which may not outlive it.
const RECORDER_TIMEOUT: Duration = Duration::from_secs(2);

macro_rules! exit {
    ($name:ident) => {
        export_detour!($name, before);

        extern "C" fn before(status: c_int) -> usize {
            record_ending(ExitNotice::Exit(status as u8));
            REAL.get()
        }
    };
}

/// A handler of the signal may yet exit, so this records no ending.
macro_rules! abort {
    ($name:ident) => {
        export_detour!($name, before);

        extern "C" fn before() -> usize {
            backends::ALL.iter().for_each(|backend| backend.before_abort());
            REAL.get()
        }
    };
}

/// Each takes a program, its arguments and an environment. `fexecve`'s program is a descriptor.
macro_rules! exec {
    ($name:ident) => {
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(program: usize, list: usize, given: Environment) -> c_int {
            type Exec = unsafe extern "C" fn(usize, usize, Environment) -> c_int;
            let path = if stringify!($name) == "fexecve" { 0 } else { program };
            // SAFETY: the program's own call, to the function that it meant.
            unsafe {
                let real = transmute::<usize, Exec>(REAL.get());
                replace_image(path as _, given, |environment| real(program, list, environment))
            }
        }
    };
}

replace! {
    exit: _exit _Exit quick_exit;
    abort: abort __assert_fail;
    exec: execve execvpe fexecve;
}

/// # Safety
/// As for [`children::start`].
unsafe fn replace_image(
    program: *const c_char,
    given: Environment,
    exec: impl FnOnce(Environment) -> c_int,
) -> c_int {
    record_ending(ExitNotice::Exec);
    // SAFETY: the caller's promise.
    let failure = unsafe { children::start(program, given, exec) };
    Session::recorded().inspect(|session| session.rings.set_ending(None));
    failure
}

/// The C library has it only from 2.34, and adds nothing to the system call.
#[unsafe(no_mangle)]
unsafe extern "C" fn execveat(
    folder: c_int,
    path: *const c_char,
    list: usize,
    given: Environment,
    flags: c_int,
) -> c_int {
    // SAFETY: the program's own call.
    unsafe {
        replace_image(path, given, |environment| {
            libc::syscall(libc::SYS_execveat, folder, path, list, environment, flags) as c_int
        })
    }
}

// The C library's own call its `execve` directly, and not ours.
export_with_list!(execl, exec_at_path);
export_with_list!(execlp, exec_on_path);
export_with_list!(execle, exec_with_environment);

#[unsafe(no_mangle)]
unsafe extern "C" fn execv(path: usize, list: usize) -> c_int {
    // SAFETY: the program's own call.
    unsafe { exec_at_path(path, list) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execvp(name: usize, list: usize) -> c_int {
    // SAFETY: the program's own call.
    unsafe { exec_on_path(name, list) }
}

unsafe extern "C" fn exec_at_path(path: usize, list: usize) -> c_int {
    // SAFETY: the program's own call, with its list as an array.
    unsafe { execve::execve(path, list, children::own_environment()) }
}

unsafe extern "C" fn exec_on_path(name: usize, list: usize) -> c_int {
    // SAFETY: as in `exec_at_path`.
    unsafe { execvpe::execvpe(name, list, children::own_environment()) }
}

/// # Safety
/// `list` is arguments, a null, and then the environment.
unsafe extern "C" fn exec_with_environment(path: usize, list: *const usize) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        let end = (0..).take_while(|&at| *list.add(at) != 0).count();
        execve::execve(path, list as usize, *list.add(end + 1) as Environment)
    }
}

/// Does at load time what would not be safe later.
pub fn prepare() {
    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    extern "C" fn exiting(status: c_int, _: *mut c_void) {
        for backend in backends::ALL {
            guard(|| backend.at_exit());
        }
        record_ending(ExitNotice::Exit(status as u8));
    }
    for real in ALL {
        real.get();
    }
    // SAFETY: the handler is a plain function of a library that is never unloaded.
    unsafe { on_exit(exiting, std::ptr::null_mut()) };
}

fn record_ending(ending: ExitNotice) {
    if let Some(session) = Session::recorded() {
        // An `exec` may fail, and the program go on using its GPU.
        session.collector.ask(if ending == ExitNotice::Exec {
            Request::Collect
        } else {
            Request::Finish
        });
        session.rings.set_ending(Some(ending));
    }
    if ending != ExitNotice::Exec {
        wait_for_recorder();
    }
}

/// A recorder that a process started is killed with its container, when pid 1 exits, or with its
/// job, when the last task does.
fn wait_for_recorder() {
    if (Session::recorded().is_some() || std::process::id() == 1)
        && let Some(settings) = settings::get()
    {
        let _slow_path = SlowPathGuard::new();
        let _ = handoff::announce_exit(&settings.recorder, RECORDER_TIMEOUT);
    }
}
