//! The ways in which a program ends itself, or becomes another.
//!
//! What is in the rings needs none of this. It is for the GPU work that has finished and not been
//! collected, and to leave a [`Farewell`]. `_exit`, `abort` and `exec` run no handlers, so they
//! are replaced. All of it is safe in a signal handler and after `vfork`, as they are.

use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use wavetap_wire::board::Farewell;

use crate::arch::{export_detour, export_with_list};
use crate::collector::Request;
use crate::image::Image;

/// The C library's own function.
struct Real {
    name: &'static str,
    address: AtomicUsize,
}

impl Real {
    fn get(&self) -> usize {
        if let (0, Ok(name)) =
            (self.address.load(Relaxed), CStr::from_bytes_with_nul(self.name.as_bytes()))
        {
            // SAFETY: `name` is a C string.
            self.address
                .store(unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) } as usize, Relaxed);
        }
        self.address.load(Relaxed)
    }
}

macro_rules! replace {
    ($($how:ident: $($name:ident)*;)*) => {
        $($(
            #[allow(non_snake_case)]
            mod $name {
                use super::*;

                pub static REAL: Real = Real { name: concat!(stringify!($name), "\0"), address: AtomicUsize::new(0) };
                $how!($name);
            }
        )*)*

        static ALL: &[&Real] = &[$($(&$name::REAL,)*)*];
    };
}

macro_rules! exit {
    ($name:ident) => {
        export_detour!($name, before);

        extern "C" fn before(status: c_int) -> usize {
            say(Farewell::Exit(status as u8));
            REAL.get()
        }
    };
}

/// A handler of the signal may yet exit, so this leaves no farewell.
macro_rules! abort {
    ($name:ident) => {
        export_detour!($name, before);

        extern "C" fn before() -> usize {
            crate::nvidia::before_abort();
            REAL.get()
        }
    };
}

/// None has more than four arguments, and each is a word or less.
macro_rules! exec {
    ($name:ident) => {
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(a: usize, b: usize, c: usize, d: usize) -> c_int {
            type Exec = unsafe extern "C" fn(usize, usize, usize, usize) -> c_int;
            say(Farewell::Exec);
            // SAFETY: the program's own call, to the function that it meant.
            let failure = unsafe { std::mem::transmute::<usize, Exec>(REAL.get())(a, b, c, d) };
            if let Some((_, board)) = Image::recorded() {
                board.set_farewell(None);
            }
            failure
        }
    };
}

replace! {
    exit: _exit _Exit quick_exit;
    abort: abort __assert_fail;
    exec: execv execve execvp execvpe fexecve;
}

// The C library's own call its `execve` directly, and not ours.
export_with_list!(execl, exec_at_path);
export_with_list!(execlp, exec_on_path);
export_with_list!(execle, exec_with_environment);

unsafe extern "C" fn exec_at_path(path: usize, list: usize) -> c_int {
    // SAFETY: the program's own call, with its list as an array.
    unsafe { execv::execv(path, list, 0, 0) }
}

unsafe extern "C" fn exec_on_path(name: usize, list: usize) -> c_int {
    // SAFETY: as in `exec_at_path`.
    unsafe { execvp::execvp(name, list, 0, 0) }
}

/// # Safety
/// `list` is arguments, a null, and then the environment.
unsafe extern "C" fn exec_with_environment(path: usize, list: *const usize) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        let end = (0..).take_while(|&at| *list.add(at) != 0).count();
        execve::execve(path, list as usize, *list.add(end + 1), 0)
    }
}

/// Does at load time what would not be safe later.
pub fn prepare() {
    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    extern "C" fn exiting(status: c_int, _: *mut c_void) {
        crate::guard(crate::nvidia::warn_if_passed_over);
        say(Farewell::Exit(status as u8));
    }
    for real in ALL {
        real.get();
    }
    // SAFETY: the handler is a plain function of a library that is never unloaded.
    unsafe { on_exit(exiting, std::ptr::null_mut()) };
}

fn say(farewell: Farewell) {
    if let Some((image, board)) = Image::recorded() {
        // An `exec` may fail, and the program go on using its GPU.
        image.collector.ask(if farewell == Farewell::Exec {
            Request::Collect
        } else {
            Request::Finish
        });
        board.set_farewell(Some(farewell));
    }
}
