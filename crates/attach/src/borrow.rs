//! Borrows a thread of the process, to start one of ours.
//!
//! This may be killed between any two steps. Until the registers are written, the thread has lost
//! nothing and the kernel lets it go. After that it needs nothing more from us.

use std::mem::MaybeUninit;
use std::time::{Duration, Instant};
use std::{fs, io, ptr, thread};

use crate::arch::{self, Registers};
use crate::error::Cause;
use crate::memory::Mapping;
use crate::process::{self, Status};
use crate::safety::{self, Wait};
use crate::{Target, poll};

const PATIENCE: Duration = Duration::from_secs(5);

/// Gives the longest time for which a thread was held.
pub fn start_thread(target: &Target, mailbox: u64) -> Result<Duration, Cause> {
    // A tracer can't let go of a thread that has not stopped, except by ending. So the tracer is a
    // thread of its own.
    thread::scope(|scope| {
        let tracer = thread::Builder::new().spawn_scoped(scope, || search(target, mailbox))?;
        tracer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn search(target: &Target, mailbox: u64) -> Result<Duration, Cause> {
    let (start, mut pause) = (Instant::now(), Duration::ZERO);
    while start.elapsed() < PATIENCE && process::is_alive(target.pid()) {
        let mappings = target.process.mappings()?;
        for tid in candidates(target) {
            let stopped = match Stopped::stop(tid) {
                Ok(Some(stopped)) => stopped,
                Ok(None) => continue,
                Err(error) if error.kind() == io::ErrorKind::TimedOut => {
                    return Err(Cause::NoSafePoint);
                }
                // A thread that is ending refuses too.
                Err(_)
                    if Status::read(format!("/proc/{tid}"))
                        .is_none_or(|it| it.is_in_state("ZX")) =>
                {
                    continue;
                }
                Err(error) => return Err(target.process.explain(error)),
            };
            let since = Instant::now();
            let is_diverted = divert(target, &mappings, &stopped, mailbox)?;
            pause = pause.max(since.elapsed());
            if is_diverted {
                return Ok(pause);
            }
        }
        thread::sleep(Duration::from_millis(1));
    }
    Err(Cause::NoSafePoint)
}

/// The threads that are worth stopping, best first: one that sleeps loses nothing by it.
fn candidates(target: &Target) -> Vec<u32> {
    let rank = |tid: u32| {
        let text = fs::read_to_string(format!("/proc/{tid}/syscall")).unwrap_or_default();
        let mut words = text.split_whitespace();
        let number = |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok();
        // It is one that an earlier attach started, and is about to end.
        if words
            .clone()
            .last()
            .and_then(number)
            .is_some_and(|at| target.glibc.padding.contains(&at))
        {
            return None;
        }
        let Some(call @ 0..) = words.next().and_then(|call| call.parse().ok()) else {
            return target.glibc.is_allocator.then_some(1);
        };
        let mut argument = || number(words.next()?);
        match Wait::of(call, [argument()?, argument()?, argument()?, argument()?], target)? {
            Wait::Resumes => Some(0),
            Wait::Repeats => Some(2),
        }
    };
    let threads = process::live_threads(target.pid()).filter(|(_, it)| it.is_in_state("RS"));
    let mut ranked: Vec<_> = threads.filter_map(|(tid, _)| Some((rank(tid)?, tid))).collect();
    ranked.sort_unstable();
    ranked.into_iter().map(|(_, tid)| tid).collect()
}

/// Gives false, and leaves the thread to go on, if it is not at a safe point.
fn divert(
    target: &Target,
    mappings: &[Mapping],
    stopped: &Stopped,
    mailbox: u64,
) -> Result<bool, Cause> {
    let mut registers = stopped.registers()?;
    let has_failed = registers.failed_call().and_then(|(call, with)| Wait::of(call, with, target));
    if has_failed.is_some() {
        registers.repeat_call();
        stopped.set_registers(&registers)?;
    }
    let status = Status::read(format!("/proc/{}", stopped.tid)).ok_or(Cause::Ended)?;
    // A signal must find the thread in the call that it is to interrupt.
    let has_signal = (status.mask("SigPnd") | status.mask("ShdPnd")) & !status.mask("SigBlk") != 0;
    if has_signal || !safety::is_safe(target, mappings, &registers, &status)? {
        return Ok(false);
    }
    let frame = registers.divert(&target.glibc, mailbox);
    target.memory.write(target.glibc.padding.start, arch::code())?;
    target.memory.write(registers.stack(), bytemuck::bytes_of(&frame))?;
    stopped.set_registers(&registers)?;
    Ok(true)
}

/// A thread in a ptrace stop, until this is dropped.
struct Stopped {
    tid: u32,
    /// A signal that it was about to get.
    signal: i32,
}

impl Stopped {
    /// Gives `None` if something else came first: a signal, or the thread's end.
    fn stop(tid: u32) -> io::Result<Option<Stopped>> {
        const INTERRUPTED: i32 = libc::SIGTRAP | libc::PTRACE_EVENT_STOP << 8;
        request(libc::PTRACE_SEIZE, tid, 0)?;
        request(libc::PTRACE_INTERRUPT, tid, 0)?;
        let (code, status) = poll(PATIENCE, || peek(tid))?.ok_or(io::ErrorKind::TimedOut)?;
        let stopped = Stopped { tid, signal: if status >> 8 == 0 { status } else { 0 } };
        Ok((code == libc::CLD_TRAPPED && status == INTERRUPTED).then_some(stopped))
    }

    fn registers(&self) -> io::Result<Registers> {
        let mut registers = MaybeUninit::<Registers>::zeroed();
        self.transfer(libc::PTRACE_GETREGSET, registers.as_mut_ptr())?;
        // SAFETY: registers are integers, and these were zeroed.
        Ok(unsafe { registers.assume_init() })
    }

    fn set_registers(&self, registers: &Registers) -> io::Result<()> {
        self.transfer(libc::PTRACE_SETREGSET, ptr::from_ref(registers).cast_mut())
    }

    fn transfer(&self, request: libc::c_uint, registers: *mut Registers) -> io::Result<()> {
        let mut vector =
            libc::iovec { iov_base: registers.cast(), iov_len: size_of::<Registers>() };
        // SAFETY: both callers pass whole registers, which are written only if they may be.
        check(unsafe { libc::ptrace(request, self.tid, libc::NT_PRSTATUS as usize, &mut vector) })
    }
}

impl Drop for Stopped {
    fn drop(&mut self) {
        let _ = request(libc::PTRACE_DETACH, self.tid, self.signal as usize);
    }
}

/// How the thread has stopped or ended, if it has. The news is left with the kernel: to take it
/// would cancel a signal if we were then killed, or rob a parent of its child's status.
fn peek(tid: u32) -> io::Result<Option<(i32, i32)>> {
    let flags = libc::WSTOPPED | libc::WEXITED | libc::WNOHANG | libc::WNOWAIT | libc::__WALL;
    // SAFETY: the structure is integers, and the call fills the fields that are read.
    unsafe {
        let mut news: libc::siginfo_t = std::mem::zeroed();
        check(libc::waitid(libc::P_PID, tid, &mut news, flags).into())?;
        Ok((news.si_pid() != 0).then(|| (news.si_code, news.si_status())))
    }
}

/// For the requests whose data is a number.
fn request(request: libc::c_uint, tid: u32, data: usize) -> io::Result<()> {
    // SAFETY: these requests touch none of our memory.
    check(unsafe { libc::ptrace(request, tid, 0usize, data) })
}

fn check(result: libc::c_long) -> io::Result<()> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
