//! The program image that is being recorded: its settings, its identity and its spare rings.
//!
//! A forked child is a new image. It abandons all that it inherited, since the rings are still its
//! parent's and the locks may be held by threads that it does not have.

use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use std::sync::{LazyLock, Mutex, OnceLock};
use std::{process, ptr};

use wavetap_wire::board::Board;
use wavetap_wire::clock::{self, Clock};
use wavetap_wire::handoff::Hello;
use wavetap_wire::stat::Stat;
use wavetap_wire::{Class, Fact, Settings, Subjects};

use crate::amd::hip;
use crate::collector::Collector;
use crate::markers::nvtx;
use crate::output::Writer;
use crate::{endings, environment, lock, lossy, thread};

static SETTINGS: LazyLock<Option<Settings>> = LazyLock::new(Settings::from_environment);
static CURRENT: AtomicPtr<Image> = AtomicPtr::new(ptr::null_mut());

/// Reads the settings before the program can change its environment.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn at_load() {
        LazyLock::force(&SETTINGS);
        endings::prepare();
        // SAFETY: the handler is a plain function of a library that is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(after_fork)) };
    }
    at_load
};

extern "C" fn after_fork() {
    CURRENT.store(ptr::null_mut(), Release);
    thread::after_fork();
}

/// What is to be recorded: nothing, if no recorder started this process.
pub fn subjects() -> Subjects {
    SETTINGS.as_ref().map_or(Subjects::empty(), |settings| settings.subjects)
}

#[derive(Default)]
pub struct Image {
    hello: OnceLock<Hello>,
    /// In the first ring.
    board: OnceLock<&'static Board>,
    /// Records that were lost before there was one.
    unwritable: AtomicU64,
    pub collector: Collector,
    pub nvtx: nvtx::Handles,
    pub hip: hip::handles::Handles,
    complained: AtomicBool,
    /// The writers of threads that have ended.
    spare: Mutex<Vec<Writer>>,
}

impl Image {
    pub fn current() -> &'static Image {
        let mut current = CURRENT.load(Acquire);
        if current.is_null() {
            let new = Box::into_raw(Box::default());
            current = CURRENT.compare_exchange(current, new, AcqRel, Acquire).err().unwrap_or(new);
        }
        // SAFETY: the pointer is from a box that is never freed.
        unsafe { &*current }
    }

    /// As [`Image::current`], but it allocates nothing.
    fn existing() -> Option<&'static Image> {
        // SAFETY: the pointer is null, or from a box that is never freed.
        unsafe { CURRENT.load(Acquire).as_ref() }
    }

    /// The image and its board, if it has recorded anything. Safe in a signal handler, and
    /// `None` in a child of `vfork`, which shares this memory and is another process.
    pub fn recorded() -> Option<(&'static Image, &'static Board)> {
        let image = Image::existing()?;
        (image.hello.get()?.pid == process::id()).then_some((image, *image.board.get()?))
    }

    /// False in a child that was forked after this image began.
    #[inline]
    pub fn is_current(&self) -> bool {
        ptr::eq(self, CURRENT.load(Relaxed))
    }

    /// A writer for the calling thread, or `None`, having said why.
    pub fn take_writer(&self, tid: u32) -> Option<Writer> {
        let spare = lock(&self.spare).pop();
        let mut writer = spare.or_else(|| self.new_writer())?;
        writer.adopt(tid);
        Some(writer)
    }

    /// Counts a record that its thread had no way to write. Safe in a signal handler.
    #[cold]
    pub fn count_unwritable() {
        let Some(image) = Image::existing() else { return };
        match image.board.get() {
            Some(board) => board.count_lost(Class::Unwritable, 1),
            None => drop(image.unwritable.fetch_add(1, Relaxed)),
        }
    }

    pub fn give_back(&self, writer: Writer) {
        lock(&self.spare).push(writer);
    }

    fn new_writer(&self) -> Option<Writer> {
        let hello = *self.hello.get_or_init(|| Hello {
            pid: process::id(),
            parent_pid: std::os::unix::process::parent_id(),
            process_start: Stat::read("self").map_or(0, |stat| stat.start),
            began: clock::boottime(),
            clock: Clock::best(),
        });
        let writer = self.connect(SETTINGS.as_ref()?, hello);
        let mut writer = writer.inspect_err(|error| self.complain(error)).ok()?;
        if self.board.set(writer.board()).is_ok() {
            writer.count_lost(Class::Unwritable, self.unwritable.load(Relaxed));
            writer.fact(&Fact::Command(environment::command()));
            writer.fact(&Fact::Environment(environment::allowed_variables()));
        }
        Some(writer)
    }

    /// An image that has had a recorder does not start another: one process's records belong in
    /// one file.
    fn connect(&self, settings: &'static Settings, hello: Hello) -> io::Result<Writer> {
        // A recorder that is just leaving may be in the way of the first one or two.
        for _ in 0..3 {
            match Writer::open(&settings.recorder, hello) {
                Err(error)
                    if error.kind() == io::ErrorKind::ConnectionRefused
                        && self.board.get().is_none() =>
                {
                    start_recorder(settings)?;
                }
                result => return result,
            }
        }
        Writer::open(&settings.recorder, hello)
    }

    /// With no ring there is no way to tell the recorder, so tell the user.
    fn complain(&self, error: &io::Error) {
        if !self.complained.swap(true, Relaxed) {
            let pid = process::id();
            let line = format!(
                "wavetap: a thread of process {pid} can't reach its recorder, and is losing records: {error}\n"
            );
            let _ = io::stderr().write_all(line.as_bytes());
        }
    }
}

/// For a process on a host that has none, such as a remote rank.
fn start_recorder(settings: &Settings) -> io::Result<()> {
    let mut command = Command::new(&settings.command);
    command.arg("recorder").env_clear().envs(settings.to_environment());
    let child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn();
    let child = child
        .map_err(|error| io::Error::other(format!("{}: {error}", settings.command.display())))?;
    // The program may reap it first, so its words count and not its status.
    match child.wait_with_output().map(|output| lossy(output.stderr.trim_ascii())) {
        Ok(cause) if !cause.is_empty() => Err(io::Error::other(cause)),
        _ => Ok(()),
    }
}
