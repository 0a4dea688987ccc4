//! What a writer does as its ring fills.
//!
//! At half full it wakes the recorder. When full it sleeps, for as long as the recorder makes
//! progress. After [`TIMEOUT`] with none, it drops records without waiting until there is some
//! again, so a recorder that is stopped or dead never holds up a job. One that only lacks a
//! processor, as on a crowded host, is given up to [`LONGEST_WAIT`].
//!
//! A ring starts small, and takes its [share](share_bytes) of memory once it has been half used.

use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rustix::process::{Resource, getrlimit};
use wavetap_wire::handoff::{self, Hello};
use wavetap_wire::ring::{DATA_BYTES, HEADER_BYTES, Producer};
use wavetap_wire::ring_status::RingStatus;
use wavetap_wire::stat::Stat;
use wavetap_wire::{MAX_NAME_BYTES, words};

use crate::sys::slow_path::SlowPathGuard;

const TIMEOUT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// A drain ends it early. It is long, since thousands of threads may be waiting.
const NAP: Duration = Duration::from_millis(50);

const SMALLEST_BYTES: usize = 32 << 10;

/// The size of the `number`th ring of a process to be well used, from 1. The first 32 are whole,
/// and each doubling of their number then adds 16 MiB, until they are as small as can be.
fn share_bytes(number: usize) -> usize {
    (32 * DATA_BYTES / number.next_power_of_two()).max(SMALLEST_BYTES)
}

/// What the rings of one recording have in common.
#[derive(Default)]
pub struct RingGroup {
    /// How many have taken their share of memory.
    shares: AtomicUsize,
    /// One more than the pid, and 0 until one of them has woken it.
    recorder_pid: AtomicU32,
}

/// Who may use the last of a ring's room. What gives meaning to other records goes in after new
/// events have been turned away.
#[derive(Clone, Copy)]
pub enum Priority {
    Event,
    /// The end or a detail of an event that has been written.
    Continuation,
    Metadata,
}

impl Priority {
    fn room(self, capacity: u64) -> u64 {
        match self {
            Priority::Event => capacity - capacity / 8,
            Priority::Continuation => capacity - capacity / 10,
            Priority::Metadata => capacity,
        }
    }
}

/// The writing end of one ring. It decides when to grow, wait or drop.
pub struct RingWriter {
    /// Unmapped only after a detach: a signal handler may write to its header at any time.
    producer: ManuallyDrop<Producer>,
    /// The ring can be written up to here with no second thought.
    limit: u64,
    longest_name: usize,
    recorder: Box<str>,
    group: &'static RingGroup,
    has_share: bool,
    /// The tail at which the recorder was last woken.
    woken_at: Option<u64>,
    /// The progress at which the recorder was given up on.
    stalled_at: Option<u64>,
    /// A thread that has taken over the ring, and has yet to say so in it.
    unannounced: Option<u32>,
}

impl RingWriter {
    pub fn open(recorder: &str, hello: Hello, group: &'static RingGroup) -> io::Result<RingWriter> {
        let bytes =
            data_bytes().ok_or_else(|| io::Error::other("the file size limit is too low"))?;
        let (mut producer, file) = Producer::create(bytes)?;
        producer.resize(SMALLEST_BYTES as u64 / 8);
        handoff::send(recorder, hello, file.as_fd())?;
        Ok(RingWriter {
            producer: ManuallyDrop::new(producer),
            limit: 0,
            longest_name: MAX_NAME_BYTES.min(bytes / 4),
            recorder: recorder.into(),
            group,
            has_share: false,
            woken_at: None,
            stalled_at: None,
            unannounced: None,
        })
    }

    pub fn adopt(&mut self, tid: u32) {
        self.unannounced = Some(tid);
        self.limit = 0;
    }

    #[inline]
    pub fn longest_name(&self) -> usize {
        self.longest_name
    }

    /// How much of the ring is in use. It only grows.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.producer.capacity() as usize * 8
    }

    /// Gives false if the record was dropped.
    #[inline(always)]
    pub fn write<const N: usize>(
        &mut self,
        priority: Priority,
        words: [u64; N],
        bytes: &[u8],
    ) -> bool {
        let length = (N + bytes.len().div_ceil(8)) as u64;
        let has_room =
            self.producer.head() + length <= self.limit || self.make_room(length, priority);
        if has_room {
            self.producer.write(words, bytes);
        }
        has_room
    }

    #[inline(always)]
    pub fn write_if_room<const N: usize>(
        &mut self,
        words: impl FnOnce() -> [u64; N],
    ) -> Option<()> {
        (self.producer.head() + N as u64 <= self.limit).then(|| self.producer.write(words(), &[]))
    }

    pub fn status(&self) -> &'static RingStatus {
        // SAFETY: it is in the ring's mapping, which only `unmap` ends.
        unsafe { &*std::ptr::from_ref(self.producer.ring_status()) }
    }

    pub fn mapping(&self) -> RingMapping {
        let start = std::ptr::from_ref(self.producer.ring_status()) as usize & !(HEADER_BYTES - 1);
        RingMapping { start, bytes: HEADER_BYTES + self.producer.most_capacity() as usize * 8 }
    }

    /// # Safety
    /// Nothing will use its header or its mapping again.
    pub unsafe fn unmap(self) {
        drop(ManuallyDrop::into_inner(self.producer));
    }

    #[cold]
    #[inline(never)]
    fn make_room(&mut self, length: u64, priority: Priority) -> bool {
        let _slow_path = SlowPathGuard::new();
        // With a word for the thread's id.
        let length = length + 1;
        let end = self.producer.head() + length;
        if !self.has_share && end > self.producer.capacity() / 2 {
            self.has_share = true;
            let number = self.group.shares.fetch_add(1, Relaxed) + 1;
            self.producer.resize(share_bytes(number) as u64 / 8);
        }
        if length > priority.room(self.producer.capacity()) && !self.grow_for(length, priority) {
            return false;
        }
        if !self.wait_for_tail(end.saturating_sub(priority.room(self.producer.capacity()))) {
            return false;
        }
        let tail = self.producer.tail();
        let wanted = if self.producer.has_old_consumer() {
            self.producer.most_capacity()
        } else {
            self.producer.capacity()
        };
        // Even if it is unchanged, since the program may have written over it.
        self.producer.resize(wanted);
        let capacity = self.producer.capacity();
        self.limit = tail + capacity / 2;
        if end > self.limit {
            self.wake(tail);
            self.limit = tail + Priority::Event.room(capacity);
        }
        if let Some(tid) = self.unannounced.take() {
            self.producer.write(words::thread(tid), &[]);
        }
        true
    }

    /// For a record that is longer than the ring, such as a very long name.
    fn grow_for(&mut self, length: u64, priority: Priority) -> bool {
        let wanted = 2 * length;
        length <= priority.room(self.producer.most_capacity())
            && (self.producer.resize(wanted)
                || self.wait_for_tail(self.producer.head()) && self.producer.resize(wanted))
    }

    fn wait_for_tail(&mut self, wanted: u64) -> bool {
        let mut seen = self.producer.progress();
        let mut waited = Duration::ZERO;
        let mut timeout = TIMEOUT;
        while let Some(tail) = Some(self.producer.tail()).filter(|&tail| tail < wanted) {
            let progress = self.producer.progress();
            if self.stalled_at == Some(progress) {
                return false;
            }
            if std::mem::replace(&mut seen, progress) != progress {
                waited = Duration::ZERO;
                timeout = TIMEOUT;
            }
            // It sleeps for a moment between turns, so one look at it would not be enough.
            if (NAP..LONGEST_WAIT).contains(&waited) && self.is_recorder_at_work() {
                timeout = waited + 2 * TIMEOUT;
            }
            if waited >= timeout || !self.wake(tail) {
                self.stalled_at = Some(progress);
            } else {
                let start = Instant::now();
                self.producer.wait(tail, NAP);
                // A longer nap means that the whole job was held up, the recorder too.
                waited += start.elapsed().min(NAP);
            }
        }
        true
    }

    /// Wakes the recorder if it needs that, once for each tail. Gives false if there is none.
    fn wake(&mut self, tail: u64) -> bool {
        self.producer.is_drain_due()
            || self.woken_at.replace(tail) == Some(tail)
            || self.wake_recorder()
    }

    /// Gives false if there is no recorder.
    fn wake_recorder(&self) -> bool {
        let note = |pid: &u32| self.group.recorder_pid.store(pid + 1, Relaxed);
        let woken = handoff::wake(&self.recorder).inspect(note);
        !woken.is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
    }

    /// One outside this pid namespace has the pid 0 and can't be seen, so it is taken to be.
    fn is_recorder_at_work(&self) -> bool {
        let known = || self.group.recorder_pid.load(Relaxed).checked_sub(1);
        if known().is_none() {
            self.wake_recorder();
        }
        let is_at_work =
            |pid: u32| Stat::read(&pid.to_string()).is_some_and(|stat| stat.is_at_work);
        known().is_some_and(|pid| pid == 0 || is_at_work(pid))
    }
}

/// Where a ring is mapped.
#[derive(PartialEq)]
pub struct RingMapping {
    start: usize,
    bytes: usize,
}

impl RingMapping {
    /// Frees the ring's memory, and leaves blank pages in its place. Its thread may be writing to
    /// them, so only that thread can unmap them, and it may never call us again.
    ///
    /// # Safety
    /// The ring has not been unmapped.
    pub unsafe fn blank(self) {
        let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the caller's promise. A ring is all atomics, and any values are valid for them.
        unsafe { libc::mmap(self.start as _, self.bytes, access, flags, -1, 0) };
    }
}

/// Shared memory counts as a file, and to pass the size limit for files is fatal.
fn data_bytes() -> Option<usize> {
    let limit = getrlimit(Resource::Fsize).current.map_or(usize::MAX, |limit| limit as usize);
    let bytes = 1 << limit.checked_sub(HEADER_BYTES)?.min(DATA_BYTES).checked_ilog2()?;
    (bytes >= 4096).then_some(bytes)
}
