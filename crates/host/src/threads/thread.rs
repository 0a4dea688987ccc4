//! One thread: when to look at it, what is seen, and the slices that come of that.

use std::mem;
use std::rc::Rc;

use wavetap_model::observed::GIL;
use wavetap_wire::clock;
use wavetap_wire::slice::Frame;

use super::access;
use super::image::Image;
use super::name::ThreadName;
use super::perf::StackSampler;
use super::procfs::{self, ProcFile, value_of};
use super::slices::{Destination, Sample, SliceWriter};
use super::states::{self, Counts, State, States};
use super::symbols::Libraries;
use super::syscall::Blocked;
use crate::outbox::Outbox;
use crate::track::Track;

/// The one frame of a stack that can't be had.
const UNKNOWN: &str = "(unknown)";
/// A sleeping thread is looked at after this part of the time that it has slept, up to a limit.
const SLEEP_FRACTION: u64 = 16;
const LONGEST_WAIT: u64 = 100_000_000;
/// After sleeping this long, it gives up its perf event.
const LONG_SLEEP: u64 = 5_000_000_000;

/// A thread that is being sampled.
pub struct Thread {
    id: u32,
    /// Its id in its own namespace, which is what its process knows it by.
    pub inner_id: u32,
    folder: String,
    /// The mean time between samples.
    period: u64,
    /// `None` where the kernel lacks it, or forbids it.
    schedstat: Option<ProcFile>,
    syscall: Option<ProcFile>,
    io: Option<ProcFile>,
    perf: Option<StackSampler>,
    has_tried_perf: bool,
    /// These four are as of the last look.
    looked_at: u64,
    counts: Counts,
    blocked: Option<Blocked>,
    python_frames: Vec<Rc<Frame>>,
    awake_at: u64,
    has_run_since_scan: bool,
    has_ended: bool,
    states: Option<States>,
    io_count: Option<u64>,
    state_track: Track<State>,
    stack_track: Track<Sample>,
    writer: SliceWriter,
}

impl Thread {
    /// `None` if it has ended.
    pub fn open(
        destination: Destination,
        id: u32,
        period: u64,
        out: &mut Outbox,
    ) -> Option<Thread> {
        let folder = format!("/proc/{}/task/{id}", destination.pid);
        let status = procfs::text(format!("{folder}/status"))?;
        if value_of(&status, "State:")?.starts_with(['Z', 'X']) {
            return None;
        }
        let inner_id =
            value_of(&status, "NSpid:").and_then(|ids| ids.rsplit('\t').next()?.parse().ok());
        let inner_id = inner_id.unwrap_or(id);
        let open = |name| ProcFile::open(format!("{folder}/{name}"));
        let schedstat = open("schedstat");
        let syscall = open("syscall").filter(|file| file.read(|_| Some(())).is_some());
        if destination.role.is_own && std::fs::exists(format!("{folder}/exe")).unwrap_or(true) {
            schedstat.is_none().then(|| out.lack(access::lack_of_scheduling()));
            syscall.is_none().then(|| out.lack(access::lack_of_memory()));
        }
        let now = clock::boottime();
        let writer = SliceWriter {
            destination,
            thread: if destination.role.is_own { inner_id } else { id },
            name: ThreadName::new(destination, id, now),
            is_wanted: destination.role.is_own,
            io_bytes: 0,
        };
        Some(Thread {
            id,
            inner_id,
            io: open("io"),
            folder,
            period,
            schedstat,
            syscall,
            perf: None,
            has_tried_perf: false,
            looked_at: 0,
            counts: Counts::default(),
            blocked: None,
            python_frames: Vec::new(),
            awake_at: now,
            has_run_since_scan: true,
            has_ended: false,
            states: None,
            io_count: None,
            state_track: Track::new(now),
            stack_track: Track::new(now),
            writer,
        })
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    pub fn is_awake(&self) -> bool {
        self.awake_at == self.looked_at
    }

    /// The processes that it has started, unless it has not run since this was last asked.
    pub fn take_children(&mut self) -> Option<Vec<u32>> {
        mem::take(&mut self.has_run_since_scan).then_some(())?;
        let text = procfs::text(format!("{}/children", self.folder)).unwrap_or_default();
        Some(text.split_whitespace().filter_map(|pid| pid.parse().ok()).collect())
    }

    /// Looks at it if that is due, and gives whether its stack has to be [sampled](Thread::sample).
    pub fn has_moved(&mut self, now: u64, out: &mut Outbox) -> bool {
        let slept = now.saturating_sub(self.awake_at);
        let is_main = self.writer.destination.role.is_own && self.id == self.writer.destination.pid;
        let wait = if is_main { 0 } else { (slept / SLEEP_FRACTION).min(LONGEST_WAIT) };
        if self.has_ended || now < self.looked_at.saturating_add(wait) {
            return false;
        }
        let now = clock::boottime();
        let Some((counts, is_blocked)) = self.look(now) else {
            self.has_ended = true;
            return false;
        };
        self.writer.name.refresh(now);
        let awake = counts.awake_since(self.counts);
        let has_moved = counts != self.counts || self.stack_track.value().is_none();
        let is_first = self.states.is_none();
        if !is_first && (!is_blocked || !states::is_asleep(awake, now - self.looked_at)) {
            self.awake_at = now;
            self.writer.is_wanted = true;
        } else if slept >= LONG_SLEEP {
            self.perf = None;
            self.has_tried_perf = false;
        }
        // A worker may do next to nothing between its waits for a server, and still hold the job up.
        self.writer.is_wanted |=
            self.writer.destination.role.is_worker && !is_first && counts != self.counts;
        self.has_run_since_scan |= has_moved;
        self.counts = counts;
        self.looked_at = now;

        let states = self.states.get_or_insert(States::new(now, counts, is_blocked));
        for (state, end) in states.advance(now, counts, is_blocked) {
            self.state_track.change(Some(state), self.writer.state(out));
            self.state_track.extend(end, self.writer.state(out));
        }
        // A sample stands for the time on both sides of it, but for no more than the thread was awake.
        let middle = self
            .stack_track
            .end()
            .midpoint(now)
            .max(now.saturating_sub(awake.max(self.period / 2)));
        if has_moved {
            self.count_io();
        }
        self.stack_track.extend(if has_moved { middle } else { now }, self.writer.sample(out));
        has_moved && self.writer.is_wanted && !self.writer.name.is_ours()
    }

    /// Its counts, and whether it is blocked. `None` if it has ended.
    fn look(&mut self, now: u64) -> Option<(Counts, bool)> {
        let counts = match &self.schedstat {
            Some(file) => Some(file.read(Counts::parse)?),
            None => None,
        };
        let is_blocked = match &self.syscall {
            Some(file) => {
                self.blocked = file.read(|text| Some(Blocked::parse(text)))?;
                // One that has exited has no stack.
                self.blocked.is_none_or(|it| it.stack_pointer != 0).then_some(())?;
                self.blocked.is_some()
            }
            None => {
                let text = procfs::text(format!("{}/stat", self.folder))?;
                let state = text.rsplit_once(") ")?.1;
                (!state.starts_with(['Z', 'X'])).then_some(!state.starts_with('R'))?
            }
        };
        // Without the scheduler's counts, what it is doing now stands for the time since the last look.
        let ran = if is_blocked || self.states.is_none() { 0 } else { now - self.looked_at };
        let guess = Counts { ran: self.counts.ran + ran, waited: 0, turns: self.counts.turns + 1 };
        Some((counts.unwrap_or(guess), is_blocked))
    }

    /// The kernel counts a call's bytes as it returns, so they go to the sample that is ending.
    fn count_io(&mut self) {
        let bytes = |text: &str, key| value_of(text, key)?.parse::<u64>().ok();
        let read =
            |file: &ProcFile| file.read(|it| Some(bytes(it, "rchar:")? + bytes(it, "wchar:")?));
        let count = self.io.as_ref().and_then(read);
        let before = mem::replace(&mut self.io_count, count);
        self.writer.io_bytes += count.zip(before).map_or(0, |(now, then)| now.saturating_sub(then));
    }

    pub fn sample(&mut self, image: &mut Image, libraries: &mut Libraries, out: &mut Outbox) {
        let python_frames = image.python().map(|python| python.stack(self.inner_id));
        let running = self.perf.as_mut().and_then(StackSampler::latest);
        let Some(python_frames) = python_frames.unwrap_or(Some(Vec::new())) else { return };
        // The kernel's sample is from some time since the last look. It belongs below these frames
        // only if they have not changed meanwhile.
        let is_steady = python_frames == self.python_frames;
        self.python_frames = python_frames.clone();
        let mut sample = Sample { frames: python_frames, ..Sample::default() };
        let snapshot = match self.blocked {
            Some(blocked) => Some(image.snapshot(blocked)),
            None => running.filter(|_| is_steady),
        };
        let native = snapshot.map(|it| image.unwind(&it, !sample.frames.is_empty(), libraries));
        // It has not had a whole period of CPU time since its last sample, which is the best there is.
        let is_kept =
            native.is_none() && is_steady && self.perf.is_some() && sample.frames.is_empty();
        if is_kept && self.stack_track.value().is_some_and(|last| last.blocked_in.is_none()) {
            return self.stack_track.extend(self.looked_at, self.writer.sample(out));
        }
        sample.frames.extend(native.unwrap_or_default());
        if sample.frames.is_empty() {
            sample.frames.push(
                Frame { function: UNKNOWN.into(), file: Some(UNKNOWN.into()), line: None }.into(),
            );
        }
        self.explain(&mut sample, image);
        self.stack_track.change(Some(sample), self.writer.sample(out));
        self.stack_track.extend(self.looked_at, self.writer.sample(out));
        if self.blocked.is_none() && !mem::replace(&mut self.has_tried_perf, true) {
            self.open_perf(out);
        }
    }

    fn explain(&self, sample: &mut Sample, image: &mut Image) {
        sample.blocked_in = self.blocked.map(|blocked| blocked.name());
        sample.file = self.blocked.and_then(|blocked| blocked.file(self.writer.destination.pid));
        let Some(python) = image.python() else { return };
        let futex = self.blocked.and_then(|blocked| blocked.futex());
        let wants_gil = futex.is_some_and(|futex| python.is_gil(futex));
        if wants_gil {
            sample.blocked_in = Some(GIL.into());
        }
        if self.writer.destination.role.is_own && (wants_gil || !self.python_frames.is_empty()) {
            let tells = |&(holder, is_held): &(u32, bool)| {
                if holder == self.inner_id { is_held && !wants_gil } else { wants_gil }
            };
            sample.gil_holder = python.last_holder().filter(tells).map(|it| it.0);
        }
    }

    fn open_perf(&mut self, out: &mut Outbox) {
        match StackSampler::open(self.id, self.period) {
            Ok(sampler) => self.perf = Some(sampler),
            Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
            // Another process may be one that no ordinary user may watch, such as `sudo`.
            Err(_) if !self.writer.destination.role.is_own => {}
            Err(error) => out.lack(access::lack_of_perf(&error)),
        }
    }

    pub fn flush(&mut self, out: &mut Outbox) {
        self.state_track.flush(self.writer.state(out));
        self.stack_track.flush(self.writer.sample(out));
    }
}
