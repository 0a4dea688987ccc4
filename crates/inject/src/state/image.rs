//! The program image that is being recorded: its settings, its identity and its spare rings.
//!
//! A forked child is a new image. It abandons all that it inherited, since the rings are still its
//! parent's and the locks may be held by threads that it does not have.
//!
//! An image that wavetap did not start has no settings. It records only during an attach, and each
//! attach is an [`epoch`] with a recorder and rings of its own.

use std::io::{self, Write};
use std::process::{self, Command, Stdio};
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64};
use std::sync::{LazyLock, Mutex, OnceLock};

use wavetap_wire::board::{Board, Farewell};
use wavetap_wire::clock::{self, Clock};
use wavetap_wire::handoff::{self, Hello};
use wavetap_wire::stat::Stat;
use wavetap_wire::{Class, Fact, Settings, Subjects, sidecar};

use crate::amd::hip;
use crate::entry::{attach, children, endings};
use crate::markers::nvtx;
use crate::output::{RingGroup, RingMapping, Writer};
use crate::state::thread;
use crate::sys::slow_path::SlowPathGuard;
use crate::tracing::collector::Collector;
use crate::tracing::{switch, thread_names};
use crate::{environment, lock, lossy};

static SETTINGS: LazyLock<Option<Settings>> = LazyLock::new(Settings::from_environment);
static UNINHERITED: Uninherited = Uninherited {
    image: AtomicPtr::new(ptr::null_mut()),
    epoch: AtomicU32::new(0),
    late_subjects: AtomicU64::new(0),
};
/// The latest epoch of this process or its ancestors.
static LAST_EPOCH: AtomicU32 = AtomicU32::new(0);

/// A page that Linux zeroes in a child, since `_Fork` and `clone` run no handler that could.
#[repr(align(4096))]
struct Uninherited {
    image: AtomicPtr<Image>,
    /// 0 until the image has begun.
    epoch: AtomicU32,
    /// The bits of what the present attach has asked for.
    late_subjects: AtomicU64,
}

/// Reads the settings before the program can change its environment.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn at_load() {
        if let Some(settings) = settings() {
            handoff::fall_back_on(settings.sidecar().join(sidecar::SOCKET));
        }
        endings::prepare();
        children::prepare(settings());
        // SAFETY: the handler is a plain function of a library that is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(after_fork)) };
    }
    at_load
};

/// Before Linux 4.14, only this clears the page.
extern "C" fn after_fork() {
    if LAST_EPOCH.load(Relaxed) != 0 {
        UNINHERITED.image.store(ptr::null_mut(), Relaxed);
        UNINHERITED.epoch.store(0, Relaxed);
        UNINHERITED.late_subjects.store(0, Relaxed);
        switch::forget();
    }
    if is_late() {
        attach::after_fork();
    }
}

/// `None` if no recorder started this process.
pub fn settings() -> Option<&'static Settings> {
    SETTINGS.as_ref()
}

/// What is to be recorded: nothing, if no recorder started this process or is attached to it.
pub fn subjects() -> Subjects {
    match &*SETTINGS {
        Some(settings) => settings.subjects,
        None => Subjects::from_repr_truncated(UNINHERITED.late_subjects.load(Relaxed)),
    }
}

/// Whether this library came too late for the hooks that a runtime offers as it starts. Those can't
/// be taken out again, so a runtime that starts during an attach is not given them either.
pub fn is_late() -> bool {
    SETTINGS.is_none()
}

/// It changes with each fork, attach and detach, and all that a thread keeps is then out of date.
#[inline(always)]
pub fn epoch() -> u32 {
    UNINHERITED.epoch.load(Acquire)
}

fn begin_epoch(subjects: Subjects) {
    UNINHERITED.late_subjects.store(subjects.as_repr(), Relaxed);
    UNINHERITED.epoch.store(next_epoch(), Release);
}

fn next_epoch() -> u32 {
    LAST_EPOCH.fetch_add(1, Relaxed) + 1
}

#[derive(Default)]
pub struct Image {
    hello: OnceLock<Hello>,
    /// In the first ring.
    board: AtomicPtr<Board>,
    /// Records that were lost before there was one.
    unwritable: AtomicU64,
    pub collector: Collector,
    pub outlets: RingGroup,
    /// How many ranges have begun that have the name by which ranges are chosen.
    pub named_ranges: AtomicU64,
    pub named_threads: thread_names::Named,
    pub nvtx: nvtx::Handles,
    pub hip: hip::handles::Handles,
    pub hip_activity: hip::activity::Activity,
    pub python: crate::python::ProcessState,
    complained: AtomicBool,
    rings: Mutex<Rings>,
}

#[derive(Default)]
struct Rings {
    /// The writers of threads that have ended.
    spare: Vec<Writer>,
    attachment: Option<Attachment>,
    /// The first writer of the last attach, whose board another thread may have been about to use.
    retired: Option<Writer>,
}

struct Attachment {
    recorder: String,
    hello: Hello,
    mapping: Vec<RingMapping>,
}

impl Image {
    pub fn current() -> &'static Image {
        Image::existing().unwrap_or_else(Image::begin)
    }

    /// Threads may race here, and each leaves with the same image and epoch.
    #[cold]
    fn begin() -> &'static Image {
        let _slow_path = SlowPathGuard::new();
        let page = ptr::from_ref(&UNINHERITED).cast_mut().cast();
        // SAFETY: the static is all of its page, and all atomics, for which zeroes are valid.
        unsafe { libc::madvise(page, size_of::<Uninherited>(), libc::MADV_WIPEONFORK) };
        switch::forget();
        let _ = UNINHERITED.epoch.compare_exchange(0, next_epoch(), AcqRel, Acquire);
        let new = Box::into_raw(Box::default());
        let other = UNINHERITED.image.compare_exchange(ptr::null_mut(), new, AcqRel, Acquire).err();
        // SAFETY: the pointer is from a box that is never freed.
        unsafe { &*other.unwrap_or(new) }
    }

    /// As [`Image::current`], but it allocates nothing.
    fn existing() -> Option<&'static Image> {
        // SAFETY: the pointer is null, or from a box that is never freed.
        unsafe { UNINHERITED.image.load(Acquire).as_ref() }
    }

    /// The image and its board, if it has recorded anything. Safe in a signal handler, and
    /// `None` in a child of `vfork`, which shares this memory and is another process.
    pub fn recorded() -> Option<(&'static Image, &'static Board)> {
        let image = Image::existing()?;
        (image.hello.get()?.pid == process::id()).then_some((image, image.board()?))
    }

    fn board(&self) -> Option<&'static Board> {
        // SAFETY: the pointer is null, or into a ring that stays mapped until the detach after next.
        unsafe { self.board.load(Acquire).as_ref() }
    }

    /// False in a child that was forked after this image began.
    #[inline]
    pub fn is_current(&self) -> bool {
        ptr::eq(self, UNINHERITED.image.load(Relaxed))
    }

    /// A writer for the calling thread, or `None`, having said why.
    pub fn take_writer(&self, tid: u32) -> Option<Writer> {
        let spare = lock(&self.rings).spare.pop();
        let mut writer = spare.or_else(|| self.new_writer())?;
        writer.adopt(tid);
        Some(writer)
    }

    /// Counts a record that its thread had no way to write. Safe in a signal handler.
    #[cold]
    pub fn count_unwritable() {
        let Some(image) = Image::existing() else { return };
        match image.board() {
            Some(board) => board.count_lost(Class::Other, 1),
            None => drop(image.unwritable.fetch_add(1, Relaxed)),
        }
    }

    pub fn give_back(&self, writer: Writer) {
        let mut rings = lock(&self.rings);
        let is_live = |it: &Attachment| it.mapping.contains(&writer.mapping());
        if !is_late() || rings.attachment.as_ref().is_some_and(is_live) {
            rings.spare.push(writer);
        } else {
            // SAFETY: a detach has finished with its pages, and keeps the ring that has the board.
            unsafe { writer.unmap() };
        }
    }

    /// No hook is in place yet, so the caller gets the first ring. It is the one to detach.
    pub fn attach(&self, recorder: &str, subjects: Subjects) {
        let hello = Hello { began: clock::boottime(), ..*self.hello.get_or_init(hello) };
        let attachment = Attachment { recorder: recorder.into(), hello, mapping: Vec::new() };
        lock(&self.rings).attachment = Some(attachment);
        self.unwritable.store(0, Relaxed);
        self.outlets.reset();
        begin_epoch(subjects);
    }

    /// Tells the recorder that nothing more will come, and frees the rings.
    pub fn detach(&self) {
        let first = thread::with(|thread| thread.writer.take()).flatten();
        let mut rings = lock(&self.rings);
        let Some(attachment) = rings.attachment.take() else { return };
        begin_epoch(Subjects::empty());
        self.board().inspect(|board| board.set_farewell(Some(Farewell::Detach)));
        self.board.store(ptr::null_mut(), Release);
        let retired = std::mem::replace(&mut rings.retired, first);
        // SAFETY: a writer is unmapped only under this lock, once its pages are off the list. The
        // retired one's board has been out of reach for a whole attach.
        unsafe {
            attachment.mapping.into_iter().for_each(|mapping| mapping.blank());
            rings.spare.drain(..).chain(retired).for_each(|writer| writer.unmap());
        }
    }

    fn new_writer(&self) -> Option<Writer> {
        let Some(settings) = &*SETTINGS else {
            let mut rings = lock(&self.rings);
            let attachment = rings.attachment.as_mut()?;
            // The program is not ours to print in, and the loss is counted.
            let writer = Writer::open(&attachment.recorder, attachment.hello).ok()?;
            attachment.mapping.push(writer.mapping());
            return Some(self.introduce(writer));
        };
        let writer = self.connect(settings, *self.hello.get_or_init(hello));
        Some(self.introduce(writer.inspect_err(|error| self.complain(error)).ok()?))
    }

    /// The first ring says whose they all are.
    fn introduce(&self, mut writer: Writer) -> Writer {
        let board = ptr::from_ref(writer.board()).cast_mut();
        if self.board.compare_exchange(ptr::null_mut(), board, AcqRel, Acquire).is_ok() {
            writer.count_lost(Class::Other, self.unwritable.load(Relaxed));
            writer.fact(&Fact::Command(environment::command()));
            writer.fact(&Fact::Environment(environment::allowed_variables()));
        }
        writer
    }

    /// An image that has had a recorder does not start another: one process's records belong in
    /// one file.
    fn connect(&self, settings: &'static Settings, hello: Hello) -> io::Result<Writer> {
        // Another library's constructor may record before ours has run.
        handoff::fall_back_on(settings.sidecar().join(sidecar::SOCKET));
        // A recorder that is just leaving may be in the way of the first one or two.
        for _ in 0..3 {
            match Writer::open(&settings.recorder, hello) {
                Err(error)
                    if error.kind() == io::ErrorKind::ConnectionRefused
                        && self.board().is_none() =>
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

fn hello() -> Hello {
    Hello {
        pid: process::id(),
        parent_pid: std::os::unix::process::parent_id(),
        process_start: Stat::read("self").map_or(0, |stat| stat.start),
        began: clock::boottime(),
        clock: Clock::best(),
    }
}

/// For a process on a host that has none, such as a remote rank.
fn start_recorder(settings: &Settings) -> io::Result<()> {
    if !settings.capture.exists() {
        let line = format!(
            "wavetap: process {} can't see {}, and records into a new folder of that name. In a \
             container, share the capture's folder at the same path.\n",
            process::id(),
            settings.capture.display()
        );
        let _ = io::stderr().write_all(line.as_bytes());
    }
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
