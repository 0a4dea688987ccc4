//! All that is particular to x86-64 and its calling convention.

use std::arch::naked_asm;
use std::sync::atomic::AtomicUsize;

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

const STACK_WORDS: usize = 10;

#[repr(C)]
#[derive(Clone, Copy)]
struct Stack([u64; STACK_WORDS]);

impl Arguments {
    /// Counts the six registers first, and then the stack.
    #[inline]
    pub fn word(&self, index: usize) -> Option<u64> {
        self.registers.get(index).or_else(|| self.stack.get(index - 6)).copied()
    }

    /// Passes the call on, and gives what comes back in the first register.
    ///
    /// # Safety
    /// These are the arguments of `function`. Any that it does not take, it ignores.
    #[inline]
    pub unsafe fn call(&self, function: usize) -> u64 {
        type Any =
            unsafe extern "C-unwind" fn(u64, u64, u64, u64, u64, u64, f64, f64, Stack) -> u64;
        let ([a, b, c, d, e, f], [x, y]) = (self.registers, self.floats);
        // SAFETY: the caller's promise; every argument is put back where it was found.
        unsafe {
            std::mem::transmute::<usize, Any>(function)(a, b, c, d, e, f, x, y, Stack(self.stack))
        }
    }
}

/// How many functions can be wrapped.
pub const WRAPPERS: usize = 1024;
const WRAPPER_BYTES: usize = 16;

/// The functions that the wrappers stand in for.
pub static WRAPPED: [AtomicUsize; WRAPPERS] = [const { AtomicUsize::new(0) }; WRAPPERS];

/// A function of any signature, which hands `index` and its [`Arguments`] to the HIP back end.
pub fn wrapper(index: usize) -> usize {
    assert!(index < WRAPPERS);
    (wrappers as *const () as usize).next_multiple_of(WRAPPER_BYTES) + index * WRAPPER_BYTES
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
        "call {traced}",
        "add rsp, 72",
        ".cfi_adjust_cfa_offset -72",
        "ret",
        ".cfi_endproc",
        count = const WRAPPERS,
        bytes = const WRAPPER_BYTES,
        traced = sym crate::amd::hip::table::traced,
    )
}
