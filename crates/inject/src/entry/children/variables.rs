//! Reading and amending an environment, with no allocation.

use std::ffi::{CStr, c_char};
use std::marker::PhantomData;
use std::{ptr, slice};

use crate::sys::slow_path::SlowPathGuard;

/// A list of variables, as `execve` takes it.
pub type Environment = *const *const c_char;

/// Room for about 800 variables.
const STACK_WORDS: usize = 1024;

pub fn own_environment() -> Environment {
    unsafe extern "C" {
        static mut environ: Environment;
    }
    // SAFETY: this reads the pointer just as the C library's own `execv` would.
    unsafe { environ }
}

/// A view of an environment that is someone else's.
#[derive(Clone, Copy)]
pub struct Variables<'a>(Environment, PhantomData<&'a CStr>);

/// A variable to be set, with its value in pieces.
pub struct Setting<'a> {
    pub name: &'a [u8],
    pub value: [&'a [u8]; 3],
}

impl<'a> Setting<'a> {
    pub fn of(entry: &'a CStr) -> Option<Setting<'a>> {
        let entry = entry.to_bytes();
        let at = entry.iter().position(|&byte| byte == b'=')?;
        Some(Setting { name: &entry[..at], value: [&entry[at + 1..], b"", b""] })
    }

    /// `NAME=value`.
    pub fn bytes(&self) -> impl Iterator<Item = u8> + use<'a> {
        [self.name, b"="].into_iter().chain(self.value).flatten().copied()
    }
}

impl<'a> Variables<'a> {
    /// # Safety
    /// `list` is null, or an array of C strings that a null ends. All of it lasts for `'a`.
    pub unsafe fn new(list: Environment) -> Variables<'a> {
        Variables(list, PhantomData)
    }

    pub fn entries(self) -> impl Iterator<Item = &'a CStr> {
        // SAFETY: the promise to `new`. This stops at the null.
        (0..).map_while(move |at| unsafe {
            let entry = (!self.0.is_null()).then(|| *self.0.add(at))?;
            (!entry.is_null()).then(|| CStr::from_ptr(entry))
        })
    }

    /// Of several, the last, as the loader takes it.
    pub fn get(self, name: &[u8]) -> Option<&'a [u8]> {
        self.entries().filter_map(|entry| value_in(entry, name)).last()
    }

    /// Calls `body` with a copy that has `changes`, or with these if there is no memory for one.
    #[inline(never)]
    pub fn with<T>(
        self,
        changes: impl Iterator<Item = Setting<'a>> + Clone,
        body: impl FnOnce(Environment) -> T,
    ) -> T {
        let pointers = self.entries().count() + changes.clone().count() + 1;
        let bytes: usize = changes.clone().map(|change| change.bytes().count() + 1).sum();
        with_zeroes(pointers + bytes.div_ceil(size_of::<usize>()), |memory| {
            let Some(memory) = memory else { return body(self.0) };
            let (list, text) = memory.split_at_mut(pointers);
            // SAFETY: any words may be seen as bytes.
            let mut text = unsafe { text.align_to_mut::<u8>().1 };
            let mut length = 0;
            for entry in self.entries().take(pointers - 1) {
                list[length] = entry.as_ptr() as usize;
                length += 1;
            }
            for change in changes {
                let count = change.bytes().count();
                // Another thread may have changed the variables since they were measured.
                let Some(entry) = text.split_off_mut(..=count) else { break };
                entry.iter_mut().zip(change.bytes()).for_each(|(slot, byte)| *slot = byte);
                // SAFETY: each of the first `length` words points to a C string.
                let is_its_own = |word: &&mut usize| unsafe {
                    value_in(CStr::from_ptr(**word as *const c_char), change.name).is_some()
                };
                let address = entry.as_ptr() as usize;
                let earlier = list[..length].iter_mut().filter(is_its_own);
                if earlier.map(|word| *word = address).count() == 0 && length + 1 < pointers {
                    list[length] = address;
                    length += 1;
                }
            }
            body(list.as_ptr().cast())
        })
    }
}

fn value_in<'a>(entry: &'a CStr, name: &[u8]) -> Option<&'a [u8]> {
    entry.to_bytes().strip_prefix(name)?.strip_prefix(b"=")
}

/// They are on the stack if they fit, since what a child of `vfork` maps stays in its parent.
fn with_zeroes<T>(words: usize, body: impl FnOnce(Option<&mut [usize]>) -> T) -> T {
    if words <= STACK_WORDS {
        return body(Some(&mut [0; STACK_WORDS][..words]));
    }
    let bytes = words * size_of::<usize>();
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: the mapping is new, has `words` zeroes, and is borrowed only until it is unmapped.
    unsafe {
        let start = libc::mmap(ptr::null_mut(), bytes, access, flags, -1, 0);
        if start == libc::MAP_FAILED {
            return body(None);
        }
        let result = body(Some(slice::from_raw_parts_mut(start.cast(), words)));
        let _slow_path = SlowPathGuard::new();
        libc::munmap(start, bytes);
        result
    }
}
