//! All that is particular to x86-64 and its calling convention.

use std::arch::naked_asm;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

/// Exports a function of any signature that first calls `$choose`, with the same arguments, and
/// then jumps to the function whose address that gives. The function sees its true caller, and
/// variable arguments as they were.
macro_rules! export_detour {
    ($name:ident, $choose:path) => {
        // SAFETY: every register that may hold an integer argument is saved around the call, and so
        // is the count of vector arguments, which leaves the stack aligned.
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "push rdi; push rsi; push rdx; push rcx; push r8; push r9; push rax",
                ".cfi_adjust_cfa_offset 56",
                "call {choose}",
                "mov r11, rax",
                "pop rax; pop r9; pop r8; pop rcx; pop rdx; pop rsi; pop rdi",
                ".cfi_adjust_cfa_offset -56",
                "jmp r11",
                ".cfi_endproc",
                choose = sym $choose,
            )
        }
    };
}

/// Exports a function that takes a word and then any number of words, as `execl` does. It calls
/// `$body` with the first word and a pointer to all the others.
macro_rules! export_with_list {
    ($name:ident, $body:path) => {
        // SAFETY: the five words that came in registers are pushed where the return address was,
        // just below those that came on the stack. That leaves it aligned, and is undone after.
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                "pop r11",
                "push r9; push r8; push rcx; push rdx; push rsi",
                "mov rsi, rsp",
                "push r11",
                "call {body}",
                "pop r11",
                "add rsp, 40",
                "push r11",
                "ret",
                body = sym $body,
            )
        }
    };
}

pub(crate) use {export_detour, export_with_list};

/// The first version of `dlsym`, which every later C library still has.
pub const DLSYM_VERSION: &std::ffi::CStr = c"GLIBC_2.2.5";

/// The arguments of a call to any function that takes at most two floating-point arguments and
/// [`STACK_WORDS`] words on the stack.
#[repr(C)]
pub struct Arguments {
    registers: [u64; 6],
    floats: [f64; 2],
    /// Between the two lie a word of padding and the return address.
    gap: [u64; 2],
    stack: [u64; STACK_WORDS],
}

pub const STACK_WORDS: usize = 10;

#[repr(C)]
#[derive(Clone, Copy)]
struct Stack<const N: usize>([u64; N]);

impl Arguments {
    /// Counts the six registers first, then the stack, and then the bits of the two floats.
    #[inline]
    pub fn word(&self, index: usize) -> Option<u64> {
        let float = || self.floats.get(index - 6 - STACK_WORDS).map(|float| float.to_bits());
        self.registers.get(index).or_else(|| self.stack.get(index - 6)).copied().or_else(float)
    }

    /// Passes the call on, and gives what comes back in the first register.
    ///
    /// # Safety
    /// These are the arguments of `function`. Any that it does not take, it ignores.
    #[inline]
    pub unsafe fn call(&self, function: usize) -> u64 {
        // SAFETY: the caller's promise.
        unsafe { self.call_with::<STACK_WORDS>(function) }
    }

    /// As [`Arguments::call`], for a function that takes up to `N` words on the stack.
    ///
    /// # Safety
    /// As for that. If `N` is more than [`STACK_WORDS`], the function takes all of them.
    #[inline]
    pub unsafe fn call_with<const N: usize>(&self, function: usize) -> u64 {
        type Any<const N: usize> =
            unsafe extern "C-unwind" fn(u64, u64, u64, u64, u64, u64, f64, f64, Stack<N>) -> u64;
        let ([a, b, c, d, e, f], [x, y]) = (self.registers, self.floats);
        // SAFETY: the caller's promise; every argument is put back where it was found. The stack
        // is the wrapper's caller's, and goes on past the end of this struct.
        unsafe {
            let stack = *(self.stack.as_ptr() as usize as *const Stack<N>);
            std::mem::transmute::<usize, Any<N>>(function)(a, b, c, d, e, f, x, y, stack)
        }
    }
}

/// How many functions can be wrapped.
const WRAPPERS: usize = 2048;
const WRAPPER_BYTES: usize = 16;

/// Runs in the place of a wrapped function. It is given the key and the function that [`wrap`] was.
pub type Handler = unsafe fn(usize, usize, &Arguments) -> u64;

/// For each wrapper: its handler, its key, and the function that it stands in for.
static WRAPPED: [OnceLock<(Handler, usize, AtomicUsize)>; WRAPPERS] =
    [const { OnceLock::new() }; WRAPPERS];

/// Gives a function of any signature that calls `handler`, unless there are none left. `key` is an
/// address that stands for `function`: with the same again, the same wrapper is used again.
pub fn wrap(function: usize, handler: Handler, key: usize) -> Option<usize> {
    let is_its_own = |slot: &OnceLock<_>| {
        let (_, owner, _) = slot.get_or_init(|| (handler, key, AtomicUsize::new(function)));
        *owner == key
    };
    let index = WRAPPED.iter().position(is_its_own)?;
    let first = (wrappers as *const () as usize).next_multiple_of(WRAPPER_BYTES);
    let wrapper = first + index * WRAPPER_BYTES;
    if function != wrapper {
        WRAPPED[index].get()?.2.store(function, Release);
    }
    Some(wrapper)
}

/// Where every wrapper leads.
unsafe extern "C-unwind" fn handle(index: u32, arguments: &Arguments) -> u64 {
    let Some((handler, key, function)) = WRAPPED[index as usize].get() else { return 0 };
    // SAFETY: the wrapper stands in for that function, so these are its arguments.
    unsafe { handler(*key, function.load(Acquire), arguments) }
}

// SAFETY: each wrapper only sets r11, which no call preserves, and goes to the shared tail. That
// builds an `Arguments` in place: 72 bytes below the return address, which align the stack, and the
// caller's own stack words above it. A function with fewer words leaves the rest of them in its
// caller's frames, which are readable.
#[unsafe(naked)]
unsafe extern "C" fn wrappers() {
    naked_asm!(
        ".cfi_startproc",
        ".set wavetap_wrapper, 0",
        ".rept {count}",
        ".balign {bytes}",
        "mov r11d, offset wavetap_wrapper",
        "jmp 2f",
        ".set wavetap_wrapper, wavetap_wrapper + 1",
        ".endr",
        "2:",
        "sub rsp, 72",
        ".cfi_adjust_cfa_offset 72",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx",
        "mov [rsp + 32], r8",
        "mov [rsp + 40], r9",
        "movsd [rsp + 48], xmm0",
        "movsd [rsp + 56], xmm1",
        "mov edi, r11d",
        "mov rsi, rsp",
        "call {handle}",
        "add rsp, 72",
        ".cfi_adjust_cfa_offset -72",
        "ret",
        ".cfi_endproc",
        count = const WRAPPERS,
        bytes = const WRAPPER_BYTES,
        handle = sym handle,
    )
}
