//! What a writer does as its ring fills.
//!
//! At half full it wakes the recorder. When full it waits, for as long as the recorder makes
//! progress. After [`PATIENCE`] with none, it drops records without waiting until there is some
//! again, so a recorder that is stopped or dead never holds up a job. One that only lacks a
//! processor, as on a crowded host, is given up to [`LONGEST_WAIT`].

use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use rustix::process::{Resource, getrlimit};
use wavetap_wire::board::Board;
use wavetap_wire::handoff::{self, Hello};
use wavetap_wire::ring::{DATA_BYTES, HEADER_BYTES, Producer};
use wavetap_wire::stat::Stat;
use wavetap_wire::{MAX_NAME_BYTES, words};

use crate::unnoticed::Unnoticed;

const PATIENCE: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(5);
const NAP: Duration = Duration::from_micros(50);

pub struct Outlet {
    /// Unmapped only after a detach: a signal handler may write on its board at any time.
    ring: ManuallyDrop<Producer>,
    /// The ring can be written up to here with no second thought.
    limit: u64,
    longest_name: usize,
    recorder: Box<str>,
    /// Known once it has been woken.
    recorder_pid: Option<u32>,
    /// The tail at which the recorder was last woken.
    woken_at: Option<u64>,
    /// The progress at which the recorder was given up on.
    stalled_at: Option<u64>,
    /// A thread that has taken over the ring, and has yet to say so in it.
    unannounced: Option<u32>,
}

impl Outlet {
    pub fn open(recorder: &str, hello: Hello) -> io::Result<Outlet> {
        let bytes =
            data_bytes().ok_or_else(|| io::Error::other("the file size limit is too low"))?;
        let (ring, file) = Producer::create(bytes)?;
        handoff::send(recorder, hello, file.as_fd())?;
        Ok(Outlet {
            ring: ManuallyDrop::new(ring),
            limit: 0,
            longest_name: MAX_NAME_BYTES.min(bytes / 4),
            recorder: recorder.into(),
            recorder_pid: None,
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

    /// Gives false if the record was dropped.
    #[inline(always)]
    pub fn write<const N: usize>(&mut self, words: [u64; N], bytes: &[u8]) -> bool {
        let length = (N + bytes.len().div_ceil(8)) as u64;
        let has_room = self.ring.head() + length <= self.limit || self.make_room(length);
        if has_room {
            self.ring.write(words, bytes);
        }
        has_room
    }

    #[inline(always)]
    pub fn write_if_room<const N: usize>(
        &mut self,
        words: impl FnOnce() -> [u64; N],
    ) -> Option<()> {
        (self.ring.head() + N as u64 <= self.limit).then(|| self.ring.write(words(), &[]))
    }

    pub fn board(&self) -> &'static Board {
        // SAFETY: it is in the ring's mapping, which only `unmap` ends.
        unsafe { &*std::ptr::from_ref(self.ring.board()) }
    }

    pub fn pages(&self) -> Pages {
        let start = std::ptr::from_ref(self.ring.board()) as usize & !(HEADER_BYTES - 1);
        Pages { start, bytes: HEADER_BYTES + self.ring.capacity() as usize * 8 }
    }

    /// # Safety
    /// Nothing will use its board or its pages again.
    pub unsafe fn unmap(self) {
        drop(ManuallyDrop::into_inner(self.ring));
    }

    #[cold]
    #[inline(never)]
    fn make_room(&mut self, length: u64) -> bool {
        let _unnoticed = Unnoticed::begin();
        let (capacity, length) = (self.ring.capacity(), length + 1);
        let end = self.ring.head() + length;
        if length > capacity || !self.wait_for_tail(end.saturating_sub(capacity)) {
            return false;
        }
        let tail = self.ring.tail();
        self.limit = tail + capacity / 2;
        if end > self.limit {
            self.wake(tail);
            self.limit = tail + capacity;
        }
        if let Some(tid) = self.unannounced.take() {
            self.ring.write(words::thread(tid), &[]);
        }
        true
    }

    fn wait_for_tail(&mut self, wanted: u64) -> bool {
        let (mut seen, mut waited, mut patience) = (self.ring.progress(), Duration::ZERO, PATIENCE);
        while self.ring.tail() < wanted {
            let progress = self.ring.progress();
            if self.stalled_at == Some(progress) {
                return false;
            }
            if std::mem::replace(&mut seen, progress) != progress {
                (waited, patience) = (Duration::ZERO, PATIENCE);
            }
            if (patience..LONGEST_WAIT).contains(&waited) && self.is_recorder_at_work() {
                patience += PATIENCE;
            }
            if waited >= patience || !self.wake(self.ring.tail()) {
                self.stalled_at = Some(progress);
            } else {
                let start = Instant::now();
                std::thread::sleep(NAP);
                // A long nap means that the whole job was held up, the recorder too.
                waited += start.elapsed().min(PATIENCE / 50);
            }
        }
        true
    }

    /// Wakes the recorder, once for each tail. Gives false if there is no recorder.
    fn wake(&mut self, tail: u64) -> bool {
        if self.woken_at.replace(tail) == Some(tail) {
            return true;
        }
        let woken = handoff::wake(&self.recorder).inspect(|&pid| self.recorder_pid = Some(pid));
        !woken.is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
    }

    /// One outside this pid namespace has the pid 0 and can't be seen, so it is taken to be.
    fn is_recorder_at_work(&self) -> bool {
        let stat = self.recorder_pid.and_then(|pid| Stat::read(&pid.to_string()));
        self.recorder_pid == Some(0) || stat.is_some_and(|stat| stat.is_at_work)
    }
}

/// Where a ring is mapped.
#[derive(PartialEq)]
pub struct Pages {
    start: usize,
    bytes: usize,
}

impl Pages {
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
