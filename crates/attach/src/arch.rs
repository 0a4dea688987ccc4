//! All that is particular to x86-64: registers, signal frames, and the code that goes into the
//! process.

use std::arch::global_asm;
use std::mem::offset_of;

use bytemuck::{Pod, Zeroable};

use crate::glibc::Glibc;
use crate::mailbox::{self, Header};

pub const PAGE: u64 = 4096;
/// What `/proc` shows for the file that the code below makes.
pub const MEMFD_LINK: &str = "/memfd:wavetap (deleted)";
/// System calls that newer architectures lack.
pub const OLD_RESUMING_CALLS: [i64; 3] = [libc::SYS_poll, libc::SYS_select, libc::SYS_pause];
pub const OLD_REPEATING_CALLS: [i64; 1] = [libc::SYS_epoll_wait];
/// What a signal handler returns to: `mov rax, SYS_rt_sigreturn; syscall`.
pub const RESTORER: [u8; 9] = [0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05];

/// A function may keep data this far below its stack pointer.
const RED_ZONE: u64 = 128;
const SYSCALL_BYTES: u64 = 2;

/// The kernel's own results for a call that it means to resume. No program sees them.
const ERESTARTSYS: i64 = -512;
const ERESTARTNOHAND: i64 = -514;
const ERESTART_RESTARTBLOCK: i64 = -516;

/// The general registers of a stopped thread.
#[repr(transparent)]
pub struct Registers(libc::user_regs_struct);

/// What the borrowed thread finds at its stack pointer.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Frame {
    errno_location: u64,
    pthread_create: u64,
    pthread_detach: u64,
    mailbox: u64,
    /// The signals to block, and then those that were blocked.
    mask: u64,
    resume_at: u64,
}

impl Registers {
    pub fn instruction(&self) -> u64 {
        self.0.rip
    }

    pub fn stack(&self) -> u64 {
        self.0.rsp
    }

    pub fn thread_pointer(&self) -> u64 {
        self.0.fs_base
    }

    /// The system call that was waiting, and that the kernel will resume.
    pub fn interrupted_call(&self) -> Option<(i64, [u64; 4])> {
        self.call().filter(|_| {
            matches!(self.0.rax as i64, ERESTARTNOHAND..=ERESTARTSYS | ERESTART_RESTARTBLOCK)
        })
    }

    /// The system call that the stop has made fail.
    pub fn failed_call(&self) -> Option<(i64, [u64; 4])> {
        self.call().filter(|_| self.0.rax as i64 == -i64::from(libc::EINTR))
    }

    /// Has the kernel make the call again, unless a signal's handler runs first.
    pub fn repeat_call(&mut self) {
        self.0.rax = ERESTARTNOHAND as u64;
    }

    fn call(&self) -> Option<(i64, [u64; 4])> {
        let libc::user_regs_struct { orig_rax, rdi, rsi, rdx, r10, .. } = self.0;
        (orig_rax as i64 >= 0).then_some((orig_rax as i64, [rdi, rsi, rdx, r10]))
    }

    /// Sends the thread to [`code`], which needs the frame at the new stack pointer.
    ///
    /// The way back is a plain return. `sigreturn` would be shorter, but it makes the kernel forget
    /// how long an interrupted sleep has left.
    pub fn divert(&mut self, glibc: &Glibc, mailbox: u64) -> Frame {
        let mut resume_at = self.0.rip;
        if let Some((call, _)) = self.interrupted_call() {
            let has_time_left = self.0.rax as i64 == ERESTART_RESTARTBLOCK;
            self.0.rax = if has_time_left { libc::SYS_restart_syscall } else { call } as u64;
            resume_at -= SYSCALL_BYTES;
        }
        self.0.orig_rax = u64::MAX;
        self.0.rip = glibc.padding.start;
        self.0.rsp -= RED_ZONE + size_of::<Frame>() as u64;
        let &Glibc { errno_location, pthread_create, pthread_detach, .. } = glibc;
        // glibc's `setuid` waits for every thread to take signal 33.
        let mask = !(1 << 32);
        Frame { errno_location, pthread_create, pthread_detach, mailbox, mask, resume_at }
    }
}

/// The return address and the saved signal mask of all that may be a signal's frame.
pub fn signal_frames(stack: &[u64]) -> impl Iterator<Item = (u64, u64)> {
    const LINK: usize = 1 + offset_of!(libc::ucontext_t, uc_link) / 8;
    const MASK: usize = 1 + offset_of!(libc::ucontext_t, uc_sigmask) / 8;
    let frames = stack.windows(MASK + 1).filter(|frame| frame[1] < 8 && frame[LINK] == 0);
    frames.map(|frame| (frame[0], frame[MASK]))
}

/// The return address of the call that a process is in, from the two words below its first stack
/// pointer. `None` once the program's entry has put an address of that stack there, as C's and Go's do.
pub fn outermost_return(stack: u64, [below, address]: [u64; 2]) -> Option<u64> {
    (below.abs_diff(stack) != 8).then_some(address)
}

/// What the borrowed thread runs, and then what the new thread runs. It works at any address.
pub fn code() -> &'static [u8] {
    unsafe extern "C" {
        static wavetap_attach_code: u8;
        static wavetap_attach_code_bytes: usize;
    }
    // SAFETY: the assembly below defines both, as constant data.
    unsafe { std::slice::from_raw_parts(&raw const wavetap_attach_code, wavetap_attach_code_bytes) }
}

global_asm!(
    ".pushsection .rodata.wavetap_attach_code, \"a\"",
    ".globl wavetap_attach_code, wavetap_attach_code_bytes",
    ".hidden wavetap_attach_code, wavetap_attach_code_bytes",
    "wavetap_attach_code:",
    // The borrowed thread saves all that a call may change. rbp then points to the `Frame`.
    "pushfq",
    ".irp register, rax, rcx, rdx, rbx, rbp, rsi, rdi, r8, r9, r10, r11",
    "push \\register",
    ".endr",
    "lea rbp, [rsp + {saved}]",
    "cld",
    "call 4f",
    "sub rsp, {vector_bytes}",
    "and rsp, -64",
    // XSAVE leaves most of its header as it finds it, and XRSTOR wants zeros.
    "lea rdi, [rsp + 512]",
    "xor eax, eax",
    "lea ecx, [rax + 64]",
    "rep stosb",
    "mov eax, {vector_parts}",
    "cdq",
    "xsave64 [rsp]",
    "call [rbp + {errno_location}]",
    "mov rbx, rax",
    "push qword ptr [rbx]",
    "push rax",
    // pthread_create(&thread, NULL, serve, mailbox), and pthread_detach(thread).
    "mov rdi, rsp",
    "xor esi, esi",
    "lea rdx, [rip + 5f]",
    "mov rcx, [rbp + {mailbox}]",
    "call [rbp + {pthread_create}]",
    "test eax, eax",
    "jnz 3f",
    "mov rdi, [rsp]",
    "call [rbp + {pthread_detach}]",
    "3:",
    "pop rax",
    "pop rax",
    "mov [rbx], eax",
    "mov eax, {vector_parts}",
    "cdq",
    "xrstor64 [rsp]",
    "call 4f",
    "lea rsp, [rbp - {saved}]",
    ".irp register, r11, r10, r9, r8, rdi, rsi, rbp, rbx, rdx, rcx, rax",
    "pop \\register",
    ".endr",
    "popfq",
    "lea rsp, [rsp + {resume_at}]",
    "ret {red_zone}",
    // Swaps the signal mask with the frame's. The new thread inherits the one that blocks.
    "4:",
    "mov edi, {SIG_SETMASK}",
    "lea rsi, [rbp + {mask}]",
    "mov rdx, rsi",
    "lea r10d, [rdi + 8 - {SIG_SETMASK}]",
    "mov eax, {SYS_rt_sigprocmask}",
    "syscall",
    "ret",
    // The new thread maps the mailbox at rbx, and makes a file. It gives up at the time in rbp.
    "5:",
    "push rbx",
    "push rbp",
    "push rax",
    "mov esi, {mailbox_bytes}",
    "mov edx, {protection}",
    "mov r10d, {map_flags}",
    "or r8, -1",
    "xor r9d, r9d",
    "mov eax, {SYS_mmap}",
    "syscall",
    "mov rbx, rax",
    "test rax, rax",
    "js 9f",
    "lea rdi, [rip + 22f]",
    "mov esi, {MFD_CLOEXEC}",
    "mov eax, {SYS_memfd_create}",
    "syscall",
    "mov [rbx + {file}], eax",
    "6:",
    "mov byte ptr [rbx], {READY}",
    "call 21f",
    "lea rbp, [rax + {patience_seconds}]",
    "7:",
    "push {nap_nanoseconds}",
    "push 0",
    "mov rdi, rsp",
    "xor esi, esi",
    "mov eax, {SYS_nanosleep}",
    "syscall",
    "pop rax",
    "pop rax",
    "cmp byte ptr [rbx], {CALL}",
    "ja 8f",
    "je 20f",
    "call 21f",
    "sub rax, rbp",
    // Unsigned, in case the clock is set back.
    "cmp rax, -{patience_seconds}",
    "jae 7b",
    "jmp 8f",
    "20:",
    "mov rdi, [rbx + {call} + 8]",
    "mov rsi, [rbx + {call} + 16]",
    "mov rdx, [rbx + {call} + 24]",
    "call [rbx + {call}]",
    "mov [rbx + {result}], rax",
    "cmp byte ptr [rbx], {CALL}",
    "je 6b",
    "8:",
    "mov edi, [rbx + {file}]",
    "mov eax, {SYS_close}",
    "syscall",
    "mov rdi, rbx",
    "mov esi, {mailbox_bytes}",
    "mov eax, {SYS_munmap}",
    "syscall",
    "9:",
    "pop rax",
    "pop rbp",
    "pop rbx",
    "ret",
    "21:",
    "xor edi, edi",
    "mov eax, {SYS_time}",
    "syscall",
    "ret",
    "22:",
    ".asciz \"wavetap\"",
    "23:",
    ".balign 8",
    "wavetap_attach_code_bytes:",
    ".quad 23b - wavetap_attach_code",
    ".popsection",
    saved = const 12 * 8,
    // x87, SSE, AVX, AVX-512 and APX. The C library touches neither AMX's tiles nor PKRU.
    vector_parts = const 0b1000_0000_0000_1110_0111,
    vector_bytes = const 2688,
    red_zone = const RED_ZONE,
    errno_location = const offset_of!(Frame, errno_location),
    pthread_create = const offset_of!(Frame, pthread_create),
    pthread_detach = const offset_of!(Frame, pthread_detach),
    mailbox = const offset_of!(Frame, mailbox),
    mask = const offset_of!(Frame, mask),
    resume_at = const offset_of!(Frame, resume_at),
    mailbox_bytes = const mailbox::BYTES,
    file = const offset_of!(Header, file),
    call = const offset_of!(Header, call),
    result = const offset_of!(Header, result),
    READY = const mailbox::READY,
    CALL = const mailbox::CALL,
    patience_seconds = const 4,
    nap_nanoseconds = const 500_000,
    protection = const libc::PROT_READ | libc::PROT_WRITE,
    map_flags = const libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE,
    MFD_CLOEXEC = const libc::MFD_CLOEXEC,
    SIG_SETMASK = const libc::SIG_SETMASK,
    SYS_close = const libc::SYS_close,
    SYS_memfd_create = const libc::SYS_memfd_create,
    SYS_mmap = const libc::SYS_mmap,
    SYS_munmap = const libc::SYS_munmap,
    SYS_nanosleep = const libc::SYS_nanosleep,
    SYS_rt_sigprocmask = const libc::SYS_rt_sigprocmask,
    SYS_time = const libc::SYS_time,
);
