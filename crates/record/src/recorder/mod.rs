//! Takes the rings of any number of processes, and drains them into one capture file.
//!
//! One thread does all but the writing to disk, in turns. It sleeps between turns for as long as
//! the rings can spare, and a writer whose ring is filling wakes it.

mod host;
mod process;
mod ring;
mod spool;
mod timebase;
mod watch;

use std::collections::HashMap;
use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use wavetap_formats::capture::Writer;
use wavetap_formats::capture::ledger::Entry;
use wavetap_wire::handoff::{Arrival, Listener};
use wavetap_wire::ring::Consumer;
use wavetap_wire::{Step, Subjects};

use process::Process;
use spool::Spool;
use timebase::Timebase;

/// All that is drained reaches the file this often, which bounds what a killed recorder loses.
const FLUSH_PERIOD: Duration = Duration::from_millis(100);
/// Waiting writers hear from the recorder this often, however many rings are ahead of theirs.
const PULSE_PERIOD: Duration = Duration::from_millis(10);
const IDLE_SLEEP: Duration = Duration::from_millis(20);
/// A thread that does nothing but push and pop fills a quarter of its ring in this time.
const BUSY_SLEEP: Duration = Duration::from_micros(150);
/// A turn that drains this many words is a busy one.
const BUSY_WORDS: usize = 4096;

/// What has to be in place before any process records: somewhere to send rings, and a reading of
/// the clocks that is older than any in them.
pub struct Readiness {
    listener: Listener,
    timebase: Timebase,
}

impl Readiness {
    pub fn new(recorder: &str) -> std::io::Result<Readiness> {
        Ok(Readiness { timebase: Timebase::new(), listener: Listener::bind(recorder)? })
    }
}

pub struct Recorder {
    listener: Listener,
    processes: Vec<Process>,
    /// How many images each pid has had, by the pid and its process's start time.
    images: HashMap<(u32, u64), u32>,
    began: u32,
    sink: Sink,
    sleep: Duration,
    flushed: Instant,
    pulsed: Instant,
}

/// What every ring is drained into and through.
struct Sink {
    capture: Writer<Spool>,
    timebase: Timebase,
    words: Vec<[u8; 8]>,
    steps: Vec<Step>,
}

impl Recorder {
    pub fn new(ready: Readiness, file: File, path: PathBuf, subjects: Subjects) -> Recorder {
        let Readiness { listener, timebase } = ready;
        watch::allow_many();
        let mut capture = Writer::new(Spool::start(file, path));
        capture.entry(&Entry::Opened { host: host::describe(), subjects: subjects.as_repr() });
        let sink = Sink { capture, timebase, words: Vec::new(), steps: Vec::new() };
        let (processes, images, now) = (Vec::new(), HashMap::new(), Instant::now());
        let mut recorder = Recorder {
            listener,
            processes,
            images,
            began: 0,
            sink,
            sleep: IDLE_SLEEP,
            flushed: now,
            pulsed: now,
        };
        recorder.flush();
        recorder
    }

    /// Sleeps, unless or until `interrupt` is readable, and then does all that is due.
    pub fn turn(&mut self, interrupt: BorrowedFd<'_>) {
        let readable = |file| PollFd::from_borrowed_fd(file, PollFlags::IN);
        let mut files: Vec<_> = self.listener.sockets().chain([interrupt]).map(readable).collect();
        let always = files.len();
        files.extend(self.processes.iter().filter_map(|each| each.watch.file()).map(readable));
        let _ = poll(&mut files, self.sleep.try_into().ok().as_ref());
        let some_ended = files[always..].iter().any(|file| !file.revents().is_empty());

        let is_flush_due = self.flushed.elapsed() >= FLUSH_PERIOD;
        if some_ended || is_flush_due {
            self.processes.iter_mut().for_each(|process| process.watch.check());
        }
        self.drain();
        if is_flush_due {
            self.flush();
        }
    }

    /// Only its parent is sure to learn how a process ended.
    pub fn child_ended(&mut self, pid: u32, status: ExitStatus) {
        self.accept();
        for process in &mut self.processes {
            process.watch.check();
            if process.watch.pid == pid {
                process.watch.set_status(status);
            }
        }
        self.drain();
    }

    /// How many recorded programs have not ended.
    pub fn running(&self) -> usize {
        self.processes.iter().filter(|process| process.is_running()).count()
    }

    pub fn has_had_processes(&self) -> bool {
        self.began > 0
    }

    /// Gives what went wrong with the file, if anything.
    pub fn finish(mut self) -> Option<String> {
        self.listener.stop();
        self.drain();
        self.processes.drain(..).for_each(|process| process.close(&mut self.sink.capture));
        self.sink.capture.entry(&Entry::Closed);
        self.flush();
        self.sink.capture.into_inner().finish()
    }

    /// The order matters. A process that was seen to have ended before this can have sent no ring
    /// and written no record that this does not find.
    fn drain(&mut self) {
        self.accept();
        self.sink.timebase.calibrate();
        let mut words = 0;
        for index in 0..self.processes.len() {
            for ring in 0..self.processes[index].rings() {
                words += self.processes[index].drain(ring, &mut self.sink);
                // The spool keeps its first error for the end. Until then records are discarded.
                let _ = self.sink.capture.write_full();
                if self.pulsed.elapsed() >= PULSE_PERIOD {
                    self.processes.iter().for_each(Process::pulse);
                    self.pulsed = Instant::now();
                }
            }
        }
        self.sleep = match words {
            BUSY_WORDS.. => BUSY_SLEEP,
            _ => (self.sleep * 2).min(IDLE_SLEEP),
        };
        for process in self.processes.extract_if(.., |process| process.is_over()) {
            process.close(&mut self.sink.capture);
        }
    }

    fn accept(&mut self) {
        while let Some(arrival) = self.listener.next_arrival() {
            if let Err(error) = arrival.and_then(|arrival| self.add_ring(arrival)) {
                self.sink
                    .capture
                    .entry(&Entry::Warning(format!("A process was not recorded: {error}.")));
            }
        }
    }

    fn add_ring(&mut self, Arrival { hello, pid, ring }: Arrival) -> std::io::Result<()> {
        let ring = Consumer::open(ring.as_fd())?;
        let known = self
            .processes
            .iter()
            .position(|process| (process.watch.pid, process.hello) == (pid, hello));
        let index = known.unwrap_or_else(|| {
            let earlier =
                self.processes.iter_mut().filter(|process| process.is_same_process(pid, hello));
            earlier.for_each(|process| process.replaced_at(hello.began));
            let images = self.images.entry((pid, hello.process_start)).or_default();
            self.processes.push(Process::begin(
                self.began,
                pid,
                hello,
                *images,
                &mut self.sink.capture,
            ));
            *images += 1;
            self.began += 1;
            self.processes.len() - 1
        });
        self.processes[index].add_ring(ring);
        Ok(())
    }

    fn flush(&mut self) {
        self.processes.iter_mut().for_each(|process| process.report(&mut self.sink.capture));
        let _ = self.sink.capture.flush();
        self.flushed = Instant::now();
    }
}
