//! The ways to start a program that do not pass through our `exec`.

use std::ffi::{CString, c_char, c_int};
use std::mem::transmute;

use super::variables::Variables;
use super::{Environment, changes, own_environment, start};
use crate::sys::interposed::replace;
use crate::{c_bytes, guard};

macro_rules! spawn {
    ($name:ident) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            pid: usize,
            program: *const c_char,
            actions: usize,
            attributes: usize,
            list: usize,
            given: Environment,
        ) -> c_int {
            type Spawn = unsafe extern "C" fn(
                usize,
                *const c_char,
                usize,
                usize,
                usize,
                Environment,
            ) -> c_int;
            // SAFETY: the program's own call, to the function that it meant.
            unsafe {
                let real = transmute::<usize, Spawn>(REAL.get());
                start(program, given, |environment| {
                    real(pid, program, actions, attributes, list, environment)
                })
            }
        }
    };
}

/// Each takes a shell's command, and `popen` a mode too. A thread may be cancelled in either.
macro_rules! shell {
    ($name:ident) => {
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name(command: *const c_char, mode: usize) -> usize {
            type Shell = unsafe extern "C-unwind" fn(*const c_char, usize) -> usize;
            // SAFETY: the program's own call, to the function that it meant.
            unsafe {
                let amended = guard(|| amend(c_bytes(command))).flatten();
                let command = amended.as_ref().map_or(command, |amended| amended.as_ptr());
                transmute::<usize, Shell>(REAL.get())(command, mode)
            }
        }
    };
}

// None of these may be called in a signal handler, so each is looked up when it first is.
replace! {
    spawn: posix_spawn posix_spawnp;
    shell: system popen;
}

/// These functions take the process's own environment, which other threads may be reading. So the
/// command sets the variables, and starts a shell that has them.
fn amend(command: &[u8]) -> Option<CString> {
    if command.is_empty() {
        return None;
    }
    // SAFETY: it is the C library's own list, which the real function is about to read too.
    let own = unsafe { Variables::new(own_environment()) };
    let mut line = b"export".to_vec();
    for change in changes(b"/bin/sh", own)? {
        add_word(&mut line, change.bytes());
    }
    line.extend(b"; exec /bin/sh -c");
    add_word(&mut line, command.iter().copied());
    line.extend(b" sh");
    CString::new(line).ok()
}

fn add_word(line: &mut Vec<u8>, word: impl Iterator<Item = u8>) {
    line.extend(b" '");
    for byte in word {
        match byte {
            b'\'' => line.extend(br"'\''"),
            _ => line.push(byte),
        }
    }
    line.push(b'\'');
}
