//! Keeps a program from exiting while an attach puts its hooks in, or takes them out.
//!
//! A runtime that is being torn down can't be hooked. And once the loader has run a library's
//! destructors, even a `dlopen` that only looks the library up runs its constructors again.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{fs, mem, ptr, thread};

use crate::lossy;
use crate::state::process::Process;
use crate::sys::library::real_dlsym;

/// The exiting thread may have a lock that the attach needs, so it waits no longer than this.
const LONGEST_HOLD: Duration = Duration::from_secs(5);
/// How much of the stack is searched. With no limit on it, a program may keep gigabytes there.
const DEEPEST_EXIT: usize = 8 << 20;
const RTLD_DL_SYMENT: i32 = 1;

/// Whether the program is exiting, and how much work that is to wait for.
#[derive(Default)]
pub struct ExitHold {
    is_exiting: AtomicBool,
    holds: AtomicU32,
}

impl ExitHold {
    /// Has an exit come here before any handler that the program has registered so far.
    pub fn arm(&self) {
        // SAFETY: the handler is a plain function of a library that is never unloaded.
        unsafe { libc::atexit(await_holds) };
        self.is_exiting.fetch_or(has_main_thread_called_exit() == Some(true), SeqCst);
    }

    pub fn is_exiting(&self) -> bool {
        self.is_exiting.load(SeqCst)
    }

    /// Runs `body` before the exit, or else not at all.
    pub fn run<T>(&self, body: impl FnOnce() -> T) -> Option<T> {
        self.holds.fetch_add(1, SeqCst);
        let result = (!self.is_exiting()).then(body);
        self.holds.fetch_sub(1, SeqCst);
        result
    }
}

extern "C" fn await_holds() {
    let (hold, began) = (&Process::current().exit_hold, Instant::now());
    hold.is_exiting.store(true, SeqCst);
    while hold.holds.load(SeqCst) > 0 && began.elapsed() < LONGEST_HOLD {
        thread::sleep(Duration::from_millis(1));
    }
}

/// `exit` never returns, so a return address into it can't be left over from an earlier call.
fn has_main_thread_called_exit() -> Option<bool> {
    let exit = code_of_exit()?;
    let maps = lossy(&fs::read("/proc/self/maps").ok()?);
    let line = maps.lines().find(|line| line.ends_with(" [stack]"))?;
    let (start, end) = line.split(' ').next()?.split_once('-')?;
    let (start, end) =
        (usize::from_str_radix(start, 16).ok()?, usize::from_str_radix(end, 16).ok()?);
    let stack = start.max(end - DEEPEST_EXIT)..end;
    // SAFETY: that stack is mapped for good, and a word that its thread is changing does no harm.
    let mut words = stack.step_by(8).map(|at| unsafe { ptr::read_volatile(at as *const usize) });
    Some(words.any(|word| word > exit.start && word <= exit.end))
}

fn code_of_exit() -> Option<Range<usize>> {
    let mut symbol: *mut c_void = ptr::null_mut();
    // SAFETY: the name is a C string, and `dladdr1` fills a structure of plain numbers and pointers.
    // It leaves `symbol` null, or points it at an entry in the C library's table.
    unsafe {
        let start = real_dlsym()(libc::RTLD_NEXT, c"exit".as_ptr());
        libc::dladdr1(start, &mut mem::zeroed(), &mut symbol, RTLD_DL_SYMENT);
        let bytes = symbol.cast::<libc::Elf64_Sym>().as_ref()?.st_size;
        Some(start as usize..start as usize + bytes as usize)
    }
}
