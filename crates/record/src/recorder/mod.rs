//! Takes the rings of any number of processes, and drains them into one capture file.
//!
//! One thread does all but the writing to disk, in turns. It sleeps between turns for as long as
//! the rings can spare, and a writer whose ring is filling wakes it.

mod errors;
mod fork;
mod host;
mod notices;
mod observing;
mod process;
mod ring;
mod spool;
mod steering;
#[cfg(test)]
mod tests;
mod timebase;
pub mod watch;

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;
use std::process::ExitStatus;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use wavetap_capture::Writer;
use wavetap_capture::ledger::LedgerEntry;
use wavetap_host::Monitor;
use wavetap_wire::control::Control;
use wavetap_wire::handoff::{Listener, ReceivedRing};
use wavetap_wire::ring::Consumer;
use wavetap_wire::{Step, TraceDomains, clock};

use crate::library;
pub use fork::Forked;
use process::Process;
use spool::Spool;
use steering::Steering;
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
    steering: Steering,
    control: Control,
}

impl Readiness {
    pub fn new(recorder: &str, control: &Control) -> std::io::Result<Readiness> {
        let timebase = Timebase::new();
        let listener = Listener::bind(recorder)?;
        let steering = Steering::new(control)?;
        Ok(Readiness { timebase, listener, steering, control: control.clone() })
    }
}

/// Accepts rings, drains them, and writes one capture file.
pub struct Recorder {
    listener: Listener,
    processes: Vec<Process>,
    /// How many images each pid has had, by the pid and its process's start time.
    images: HashMap<(u32, u64), u32>,
    began: u32,
    /// Why rings were refused. Each is told once, since anyone can connect, and any number of times.
    refusals: HashSet<String>,
    steering: Steering,
    monitor: Monitor,
    sink: Sink,
    path: PathBuf,
    spool: Spool,
    spooler: JoinHandle<Option<String>>,
    sleep: Duration,
    flushed: Instant,
    pulsed: Instant,
    /// When the unpacked library was last marked as in use.
    renewed: Instant,
}

/// What every ring is drained into and through.
struct Sink {
    capture: Writer<Spool>,
    timebase: Timebase,
    words: Vec<[u8; 8]>,
    steps: Vec<Step>,
}

impl Recorder {
    pub fn new(
        ready: Readiness,
        file: File,
        path: PathBuf,
        trace_domains: TraceDomains,
    ) -> Recorder {
        let Readiness { listener, timebase, steering, control } = ready;
        let job = path.parent().unwrap_or(&path).display().to_string();
        listener.claim();
        watch::allow_many();
        let (spool, spooler) = Spool::start(file, path.clone());
        let mut capture = Writer::new(spool.clone());
        capture.entry(&LedgerEntry::Opened {
            host: host::describe(),
            trace_domains: trace_domains.as_repr(),
        });
        capture.entry(&LedgerEntry::Clock(host::wall_clock()));
        let sink = Sink { capture, timebase, words: Vec::new(), steps: Vec::new() };
        let processes = Vec::new();
        let images = HashMap::new();
        let now = Instant::now();
        let mut recorder = Recorder {
            listener,
            processes,
            images,
            began: 0,
            refusals: HashSet::new(),
            steering,
            monitor: Monitor::new(job, trace_domains, &control),
            sink,
            path,
            spool,
            spooler,
            sleep: IDLE_SLEEP,
            flushed: now,
            pulsed: now,
            renewed: now,
        };
        recorder.flush();
        control.last.inspect(|&last| recorder.spool.begin_flight(last));
        recorder
    }

    /// Sleeps, unless or until `interrupt` is readable, and then does all that is due.
    pub fn turn(&mut self, interrupt: BorrowedFd<'_>) {
        let readable = |file| PollFd::from_borrowed_fd(file, PollFlags::IN);
        let sockets = self.listener.sockets().chain(self.steering.sockets());
        let mut files: Vec<_> = sockets.chain([interrupt]).map(readable).collect();
        let always = files.len();
        files.extend(self.processes.iter().filter_map(|each| each.watch.file()).map(readable));
        let sleep = self.sleep.min(self.steering.until_alarm());
        let _ = poll(&mut files, sleep.try_into().ok().as_ref());
        let some_ended = files[always..].iter().any(|file| !file.revents().is_empty());

        let is_flush_due = self.flushed.elapsed() >= FLUSH_PERIOD;
        if some_ended || is_flush_due {
            self.processes.iter_mut().for_each(|process| process.watch.check());
        }
        self.take_commands();
        let began = self.began;
        self.drain();
        self.answer_commands();
        if is_flush_due || self.sleep >= IDLE_SLEEP || some_ended || self.began != began {
            self.direct_monitor();
        }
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

    /// For an `exec` that the process could not tell of.
    pub fn replaced(&mut self, pid: u32) {
        self.accept();
        let images = self.processes.iter_mut().filter(|process| process.watch.pid == pid);
        images.for_each(|process| process.replaced_at(clock::boottime()));
    }

    /// Has the capture say why it holds less than was asked for.
    pub fn warn(&mut self, sentence: String) {
        self.sink.capture.entry(&LedgerEntry::Warning(sentence));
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
        self.monitor.stop();
        self.store_observations();
        self.processes.drain(..).for_each(|process| process.close(&mut self.sink.capture));
        self.answer_commands();
        self.sink.capture.entry(&LedgerEntry::Clock(host::wall_clock()));
        self.sink.capture.entry(&LedgerEntry::Closed);
        self.flush();
        drop((self.sink, self.spool, self.steering));
        self.spooler.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    /// The order matters. A process that was seen to have ended before this can have sent no ring
    /// and written no record that this does not find.
    fn drain(&mut self) {
        self.processes.iter_mut().for_each(Process::trust_announced);
        self.accept();
        self.sink.timebase.calibrate();
        let mut words = 0;
        let mut has_busy_ring = false;
        for index in 0..self.processes.len() {
            for ring in 0..self.processes[index].rings() {
                has_busy_ring |= self.processes[index].drain(ring, &mut self.sink);
                words += self.sink.words.len();
                // The spool keeps its first error for the end. Until then records are discarded.
                let _ = self.sink.capture.write_full();
                if self.pulsed.elapsed() >= PULSE_PERIOD {
                    self.processes.iter().for_each(Process::pulse);
                    self.pulsed = Instant::now();
                }
            }
        }
        let is_busy = has_busy_ring || words >= BUSY_WORDS;
        self.sleep = if is_busy { BUSY_SLEEP } else { (self.sleep * 2).min(IDLE_SLEEP) };
        for process in self.processes.extract_if(.., |process| process.is_over()) {
            process.close(&mut self.sink.capture);
        }
    }

    fn accept(&mut self) {
        while let Some(arrival) = self.listener.next_arrival() {
            if let Err(error) = arrival.and_then(|arrival| self.add_ring(arrival))
                && self.refusals.insert(error.to_string())
            {
                self.warn(format!("A process was not recorded: {error}."));
            }
        }
        self.answer_notices();
    }

    fn add_ring(&mut self, ReceivedRing { hello, pid, ring }: ReceivedRing) -> std::io::Result<()> {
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
        self.processes[index].add_ring(ring, self.steering.is_on);
        Ok(())
    }

    fn flush(&mut self) {
        self.store_observations();
        for process in &mut self.processes {
            process.report_losses(&mut self.sink.capture);
            // Days of a pause must not fill the file with watermarks.
            if process.is_watermark_due() && !self.steering.has_stilled(process) {
                process.report_watermark(&mut self.sink.capture);
            }
        }
        let _ = self.sink.capture.flush();
        self.flushed = Instant::now();
        if self.renewed.elapsed() >= library::RENEWAL_PERIOD {
            self.renewed = self.flushed;
            self.spool.renew_library();
        }
    }
}
