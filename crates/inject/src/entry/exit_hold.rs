//! Keeps a program from exiting while an attach puts its hooks in, or takes them out.
//!
//! A runtime that is being torn down can't be hooked. And once the loader has run a library's
//! destructors, even a `dlopen` that only looks the library up runs its constructors again.

use std::ffi::c_void;
use std::hint::black_box;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{fs, mem, ptr, thread};

use wavetap_cpython::{CopiedMemory, Memory};

use crate::lossy;
use crate::state::process::Process;
use crate::state::thread::tid;
use crate::sys::elf::PAGE;
use crate::sys::library::real_dlsym;

/// The exiting thread may have a lock that the attach needs, so it waits no longer than this.
const LONGEST_HOLD: Duration = Duration::from_secs(5);
/// How much of the main stack is searched. With no limit on it, a program may keep gigabytes there.
const MAIN_DEPTH: usize = 8 << 20;
/// And of each other one, of which there may be thousands.
const OTHER_DEPTH: usize = 256 << 10;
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
        self.is_exiting.fetch_or(has_any_thread_called_exit() == Some(true), SeqCst);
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
fn has_any_thread_called_exit() -> Option<bool> {
    let (exit, bytes) = code_of_exit()?;
    // No address inside `exit` may be computed here, or it would be found on this stack later.
    let is_in_exit =
        |word| (1..=bytes).contains(&black_box(usize::from_ne_bytes(word).wrapping_sub(exit)));
    let mut memory = CopiedMemory::new(tid());
    let mut has_called = |stack: Range<usize>| {
        for page in stack.step_by(PAGE).rev() {
            let Some(bytes) = memory.bytes(page, PAGE) else { break };
            if bytes.as_chunks().0.iter().copied().any(is_in_exit) {
                return true;
            }
        }
        false
    };
    let names = fs::read_dir("/proc/self/task").ok()?.flatten().map(|entry| entry.file_name());
    Some(names.filter_map(|name| top_of_stack(name.to_str()?.parse().ok()?)).any(&mut has_called))
}

/// The part of a thread's stack that is searched. Its start may not be mapped.
fn top_of_stack(tid: u32) -> Option<Range<usize>> {
    if tid == std::process::id() {
        let maps = lossy(&fs::read("/proc/self/maps").ok()?);
        let line = maps.lines().find(|line| line.ends_with(" [stack]"))?;
        let (start, end) = line.split(' ').next()?.split_once('-')?;
        let [start, end] = [start, end].map(|it| usize::from_str_radix(it, 16).ok());
        return Some(start?.max(end? - MAIN_DEPTH)..end?);
    }
    // The C library keeps this list's head with the thread's other data, just above its stack.
    let (mut head, mut bytes) = (0_usize, 0_usize);
    // SAFETY: the call fills those two words.
    unsafe { libc::syscall(libc::SYS_get_robust_list, tid, &raw mut head, &raw mut bytes) };
    let end = head.next_multiple_of(PAGE);
    Some(end.saturating_sub(OTHER_DEPTH)..end)
}

/// Its address and its size.
fn code_of_exit() -> Option<(usize, usize)> {
    let mut symbol: *mut c_void = ptr::null_mut();
    // SAFETY: the name is a C string, and `dladdr1` fills a structure of plain numbers and pointers.
    // It leaves `symbol` null, or points it at an entry in the C library's table.
    unsafe {
        let start = real_dlsym()(libc::RTLD_NEXT, c"exit".as_ptr());
        libc::dladdr1(start, &mut mem::zeroed(), &mut symbol, RTLD_DL_SYMENT);
        let bytes = symbol.cast::<libc::Elf64_Sym>().as_ref()?.st_size;
        Some((start as usize, bytes as usize))
    }
}
