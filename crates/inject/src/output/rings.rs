//! The rings of one session, and the way to its recorder.

use std::io::{self, Write};
use std::process::{self, Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use wavetap_wire::clock::{self, Clock};
use wavetap_wire::handoff::{self, Hello};
use wavetap_wire::ring_status::{ExitNotice, RingStatus};
use wavetap_wire::stat::Stat;
use wavetap_wire::{Class, Metadata, Settings, environment, sidecar};

use super::Writer;
use super::ring::{RingGroup, RingMapping};
use crate::sys::sync::AtomicRef;
use crate::{lock, lossy, settings};

/// Opens rings to a session's recorder, and passes those of ended threads on to new ones.
#[derive(Default)]
pub struct Rings {
    /// The name of its socket, in an attach. Otherwise the settings name the recorder.
    attach_recorder: Option<String>,
    hello: OnceLock<Hello>,
    /// In the first ring's header.
    status: AtomicRef<RingStatus>,
    /// Records that were lost before there was a ring.
    unwritable: AtomicU64,
    group: RingGroup,
    has_printed_error: AtomicBool,
    pool: Mutex<Pool>,
}

#[derive(Default)]
struct Pool {
    /// The writers of threads that have ended.
    spare: Vec<Writer>,
    /// Every ring of an attach, for the detach to free.
    mappings: Vec<RingMapping>,
    is_closed: bool,
}

impl Rings {
    pub fn of_attach(recorder: &str) -> Rings {
        Rings { attach_recorder: Some(recorder.into()), hello: hello().into(), ..Rings::default() }
    }

    /// Whether the calling process has opened one. Safe in a signal handler.
    pub fn is_connected(&self) -> bool {
        self.hello.get().is_some_and(|hello| hello.pid == process::id()) && self.status().is_some()
    }

    /// The words that the process shares with its recorder: losses, its ending, and the switch.
    pub fn status(&self) -> Option<&'static RingStatus> {
        self.status.get()
    }

    /// Says how the process or the attach is ending. `None` takes that back.
    pub fn set_ending(&self, ending: Option<ExitNotice>) {
        self.status().inspect(|status| status.set_exit_notice(ending));
    }

    /// A writer for the calling thread, or `None`, having said why.
    pub fn take_writer(&'static self, tid: u32) -> Option<Writer> {
        let spare = lock(&self.pool).spare.pop();
        let mut writer = spare.or_else(|| self.new_writer())?;
        writer.adopt(tid);
        Some(writer)
    }

    /// `writer` is one that was taken from these.
    pub fn give_back(&self, writer: Writer) {
        let mut pool = lock(&self.pool);
        if pool.is_closed {
            // SAFETY: `close` has finished with its mapping, and the detach keeps the first ring.
            unsafe { writer.unmap() };
        } else {
            pool.spare.push(writer);
        }
    }

    pub fn count_unwritable(&self) {
        match self.status() {
            Some(status) => status.count_lost(Class::Other, 1),
            None => drop(self.unwritable.fetch_add(1, Relaxed)),
        }
    }

    /// For a detach. Tells the recorder that nothing more will come, and frees the rings' memory.
    pub fn close(&self) {
        let mut pool = lock(&self.pool);
        let open = std::mem::replace(&mut *pool, Pool { is_closed: true, ..Pool::default() });
        self.set_ending(Some(ExitNotice::Detach));
        self.status.clear();
        // SAFETY: a writer is unmapped only under this lock, once its mapping is off the list.
        unsafe {
            open.mappings.into_iter().for_each(|mapping| mapping.blank());
            open.spare.into_iter().for_each(|writer| writer.unmap());
        }
    }

    fn new_writer(&'static self) -> Option<Writer> {
        if let Some(settings) = settings::get() {
            let writer = self.connect(settings).inspect_err(|error| self.print_error(error));
            return Some(self.describe_process(writer.ok()?));
        }
        let recorder = self.attach_recorder.as_ref()?;
        let mut pool = Some(lock(&self.pool)).filter(|pool| !pool.is_closed)?;
        // The program is not ours to print in, and the loss is counted.
        let writer = self.open(recorder).ok()?;
        pool.mappings.push(writer.mapping());
        Some(self.describe_process(writer))
    }

    fn open(&'static self, recorder: &str) -> io::Result<Writer> {
        Writer::open(recorder, *self.hello.get_or_init(hello), &self.group)
    }

    /// The first ring says whose they all are.
    fn describe_process(&self, mut writer: Writer) -> Writer {
        if self.status.set_if_none(writer.status()) {
            writer.count_lost(Class::Other, self.unwritable.load(Relaxed));
            writer.metadata(&Metadata::Command(environment::command()));
            writer.metadata(&Metadata::Environment(environment::allowed_variables()));
        }
        writer
    }

    /// A process that has had a recorder does not start another: its records belong in one file.
    fn connect(&'static self, settings: &'static Settings) -> io::Result<Writer> {
        // Another library's constructor may record before ours has run.
        handoff::fall_back_on(settings.sidecar().join(sidecar::SOCKET));
        // A recorder that is just leaving may be in the way of the first one or two.
        for _ in 0..3 {
            match self.open(&settings.recorder) {
                Err(error)
                    if error.kind() == io::ErrorKind::ConnectionRefused
                        && self.status().is_none() =>
                {
                    start_recorder(settings)?;
                }
                result => return result,
            }
        }
        self.open(&settings.recorder)
    }

    /// With no ring there is no way to tell the recorder, so tell the user.
    fn print_error(&self, error: &io::Error) {
        if !self.has_printed_error.swap(true, Relaxed) {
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
