//! Loads a library into a running process, and calls a function in it.
//!
//! The usual way is to stop a thread, point it at `dlopen`, catch its return, and put its registers
//! back. That deadlocks if the thread held a lock, and kills the process if the tracer dies on the
//! way. Here the tracer has nothing to put back:
//!
//! 1. A few hundred bytes of code go into the padding after the C library's own.
//! 2. One thread is stopped, at a point where it may start another (`safety`).
//! 3. One write of its registers sends it to that code, and it is let go (`borrow`). It saves its
//!    state, starts a thread, restores its state and goes on, with or without us.
//! 4. The new thread makes the calls that we leave in its `mailbox`, `dlopen` among them. It clears
//!    up and ends when told to, or when it has heard nothing for some seconds.
//!
//! The library goes over as a `memfd`, so the process needs no file in common with us.

mod arch;
mod borrow;
mod elf;
mod error;
mod glibc;
mod mailbox;
mod memory;
mod process;
mod safety;

use std::ffi::CStr;
use std::io;
use std::time::{Duration, Instant};

use elf::Object;
pub use error::{Cause, Error};
use glibc::Glibc;
use mailbox::Mailbox;
use memory::Memory;
pub use process::descendants;
use process::{Process, Status};

/// A shared library, and the function to call in it.
pub struct Payload<'a> {
    /// The content of its file.
    pub image: &'a [u8],
    /// Its `SONAME`. A process that has a library of this name is not given another.
    pub name: &'a CStr,
    /// `size_t entry(char *buffer, size_t length, size_t capacity)`. It gets a message in the
    /// buffer, leaves its answer there, and returns the answer's length. Its thread blocks signals.
    pub entry: &'a CStr,
}

/// What the loaded function answered, and how long the process was stopped.
#[derive(Debug)]
pub struct Outcome {
    pub answer: Vec<u8>,
    /// The longest that a thread of the process was held stopped.
    pub pause: Duration,
}

/// The loader knows a library by its path for good. With the usual spelling, a program that later
/// loaded a `memfd` of its own could be handed ours.
const DESCRIPTORS: &str = "/proc/thread-self/fd/./";

/// A process that nothing is known to forbid attaching to.
pub struct Target {
    process: Process,
    memory: Memory,
    glibc: Glibc,
}

impl Target {
    /// Looks the process over, and changes nothing in it.
    pub fn open(pid: u32) -> Result<Target, Error> {
        let open = || {
            let process = Process::open(pid)?;
            let memory = process.memory()?;
            let glibc = Glibc::find(&process, &memory)?;
            Ok(Target { process, memory, glibc })
        };
        open().map_err(|cause| Error::new(pid, cause))
    }

    /// The process's id, even if it was opened by that of a thread.
    pub fn pid(&self) -> u32 {
        self.process.pid
    }

    /// Its effective user.
    pub fn uid(&self) -> u32 {
        self.process.uid
    }

    /// Whether it has called `exec` since it was opened: that memory is gone, and it has another.
    pub fn is_replaced(&self) -> bool {
        let byte = self.memory.read::<u8>(self.glibc.padding.start);
        byte.is_err_and(|error| error.kind() == io::ErrorKind::UnexpectedEof)
            && Status::read(format!("/proc/{}", self.pid())).is_some_and(|it| it.has_memory())
    }

    /// Loads the library unless it is there, and calls its entry. The library stays.
    pub fn call(&self, payload: &Payload<'_>, message: &[u8]) -> Result<Outcome, Error> {
        let call = || {
            let _turn = self.process.take_turn()?;
            let address = Mailbox::free_address(&self.process.mappings()?);
            let pause = borrow::start_thread(self, address)?;
            let mailbox = Mailbox::open(&self.memory, address)?;
            let [bias, name, dynamic] = self.memory.read(self.load(&mailbox, payload)?)?;
            self.rename(name)?;
            let library = Object::read(&self.memory, bias, dynamic)?;
            let entry = library.symbol(payload.entry).ok_or(Cause::OtherVersion)?;
            Ok(Outcome { answer: mailbox.exchange(entry.start, message)?, pause })
        };
        call().map_err(|cause| Error::new(self.pid(), cause))
    }

    /// Gives the library's entry in the link map, which is what `dlopen` returns.
    fn load(&self, mailbox: &Mailbox<'_>, payload: &Payload<'_>) -> Result<u64, Cause> {
        let dlopen = |name: &[u8], flags: i32| {
            let flags = u64::from((libc::RTLD_NOW | flags) as u32) | self.glibc.dlopen_flags;
            mailbox.call(self.glibc.dlopen, [mailbox.put(name)?, flags, 0])
        };
        let loaded = dlopen(payload.name.to_bytes_with_nul(), libc::RTLD_NOLOAD)?;
        if loaded != 0 {
            return Ok(loaded);
        }
        let file = mailbox.file()?;
        self.process.fill_memfd(file, payload.image)?;
        match (dlopen(format!("{DESCRIPTORS}{file}\0").as_bytes(), 0)?, self.glibc.dlerror) {
            (0, Some(dlerror)) => {
                Err(Cause::Load(self.memory.text(mailbox.call(dlerror, [0; 3])?)))
            }
            (0, None) => Err(Cause::Load("dlopen failed".into())),
            (loaded, _) => Ok(loaded),
        }
    }

    /// A debugger opens the paths in the link map. Ours would be a descriptor of the debugger's own,
    /// on which gdb can wait for ever. The new name is shorter, and names no file.
    fn rename(&self, name: u64) -> io::Result<()> {
        match self.memory.text(name).starts_with(DESCRIPTORS) {
            true => self.memory.write(name, b"/memfd:wavetap\0"),
            false => Ok(()),
        }
    }
}

/// Asks until there is an answer, or gives `None` after `patience`. Most answers come at once, so
/// the naps start short.
fn poll<T>(
    patience: Duration,
    mut ask: impl FnMut() -> io::Result<Option<T>>,
) -> io::Result<Option<T>> {
    let start = Instant::now();
    loop {
        let waited = start.elapsed();
        match ask()? {
            None if waited < patience => {
                std::thread::sleep((waited / 8).min(Duration::from_millis(2)))
            }
            answer => return Ok(answer),
        }
    }
}
