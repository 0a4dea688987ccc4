//! The target's own C library and loader, found from its auxiliary vector and link map.

use std::ffi::CStr;
use std::ops::Range;
use std::time::Duration;

use crate::arch::{self, PAGE};
use crate::elf::{LONGEST_LIST, Layout, Object};
use crate::error::Cause;
use crate::memory::Memory;
use crate::poll;
use crate::process::Process;

/// How long the loader is given to start a program.
const START_WAIT: Duration = Duration::from_secs(10);

/// The addresses, in the target, of the C library's functions that an attach calls.
pub struct Glibc {
    pub dlopen: u64,
    pub dlopen_flags: u64,
    pub dlerror: Option<u64>,
    pub errno_location: u64,
    pub pthread_create: u64,
    pub pthread_detach: u64,
    /// The code of the C library, its threads and the loader.
    pub code: Vec<Range<u64>>,
    /// The loader's state, which has its locks.
    pub loader_state: Range<u64>,
    /// False if the program brings its own allocator, such as jemalloc or tcmalloc.
    pub is_allocator: bool,
    /// Executable bytes that nothing uses, enough for [`arch::code`].
    pub padding: Range<u64>,
}

impl Glibc {
    pub fn find(process: &Process, memory: &Memory) -> Result<Glibc, Cause> {
        let [headers, count, base] =
            process.auxiliary([libc::AT_PHDR, libc::AT_PHNUM, libc::AT_BASE])?;
        let program = Layout::of_program(memory, headers, count as u16)?;
        // With no base, the program is static, or is the loader itself.
        let interpreter = (base != 0).then(|| Layout::of_library(memory, base)).transpose()?;
        let loader = interpreter.as_ref().unwrap_or(&program);
        let symbols = loader.object(memory);
        let symbol = |name| symbols.as_ref()?.symbol(name);
        let (Some(loader_state), Some(debug)) = (symbol(c"_rtld_global"), symbol(c"_r_debug"))
        else {
            return Err(if base == 0 { Cause::Static } else { Cause::NotGlibc });
        };
        await_start(process, memory, loader)?;

        let objects = link_map(memory, memory.read(debug.start + 8)?);
        // The first definition, as the program would get: a sanitizer must hear of each thread.
        let find = |name: &CStr| objects.iter().find_map(|it| Some((it, it.symbol(name)?.start)));
        let address = |name| find(name).map(|(_, address)| address);
        let (libc, _) = find(c"gnu_get_libc_version").ok_or(Cause::Lacks("its C library"))?;
        // Before glibc 2.34, threads and `dlopen` each have a library of their own.
        let (threads, _) = find(c"pthread_getattr_default_np").ok_or(Cause::Lacks("libpthread"))?;
        let needed = |name| address(name).ok_or(Cause::NotGlibc);
        let (dlopen, dlopen_flags) = match address(c"dlopen") {
            Some(dlopen) => (dlopen, 0),
            None => (needed(c"__libc_dlopen_mode")?, 1 << 31),
        };

        let libraries =
            [Layout::of_library(memory, libc.bias)?, Layout::of_library(memory, threads.bias)?];
        let code: Vec<_> = libraries.iter().chain([loader]).flat_map(Layout::code).collect();
        let padding = code.iter().cloned().chain(program.code()).find_map(padding_after);
        Ok(Glibc {
            dlopen,
            dlopen_flags,
            dlerror: address(c"dlerror"),
            errno_location: needed(c"__errno_location")?,
            pthread_create: needed(c"pthread_create")?,
            pthread_detach: needed(c"pthread_detach")?,
            is_allocator: find(c"calloc").is_some_and(|(object, _)| object.bias == libc.bias),
            padding: padding.ok_or(Cause::NoRoom)?,
            code,
            loader_state,
        })
    }
}

/// The loader takes no lock while it loads a program's libraries and runs their constructors. A
/// `dlopen` meanwhile would run some of those out of turn, and have exit handlers come too late.
fn await_start(process: &Process, memory: &Memory, loader: &Layout) -> Result<(), Cause> {
    let stack = process.first_stack()?;
    let has_started = || {
        let caller = arch::outermost_return(stack, memory.read(stack.saturating_sub(16))?);
        let is_loader = |address| loader.code().any(|code| code.contains(&address));
        Ok((!caller.is_some_and(is_loader)).then_some(()))
    };
    poll(START_WAIT, has_started)?.ok_or(Cause::Starting)
}

/// The list may be changing, but not the start of it, where the objects that matter are.
fn link_map(memory: &Memory, first: u64) -> Vec<Object<'_>> {
    let read = |link| memory.read::<[u64; 4]>(link).ok();
    let links = std::iter::successors(read(first), |&[.., next]| read(next)).take(LONGEST_LIST);
    links.filter_map(|[bias, _name, dynamic, _]| Object::read(memory, bias, dynamic).ok()).collect()
}

/// Code is mapped in whole pages, and the rest of the last is never run or read.
fn padding_after(code: Range<u64>) -> Option<Range<u64>> {
    let start = code.end.next_multiple_of(16);
    let end = start + arch::code().len() as u64;
    (end <= code.end.next_multiple_of(PAGE)).then_some(start..end)
}
