//! A queue of words in shared memory, from one thread of a program to the recorder.
//!
//! ```text
//! | head, capacity | tail, pulse, pace, sleeper | status | ... | data, a power of two of words ... |
//! 0                128                          256           4096
//! ```
//!
//! `head` and `tail` count words since the ring was made, and never wrap. The [`Producer`] owns
//! the words from `head` up to `tail + capacity`, and publishes whole records by a release store
//! to `head`. The [`Consumer`] owns the words from `tail` up to `head`, and gives them back by a
//! release store to `tail`. Neither side ever holds a lock, so either may die at any instruction:
//! a record is all there or not there at all.
//!
//! Pages cost memory only once they are written, so a producer may wrap around in the first part of
//! the data. It changes that `capacity` only when no word that is still to be read would move.
//!
//! A producer that has no room sleeps on the futex `sleeper`, and the next drain wakes it.
//!
//! The consumer trusts nothing, since a stray write of the program can land anywhere here. It
//! keeps its own `tail`, copies words out before it looks at them, and takes only memory that is
//! sealed against shrinking, which would otherwise kill it with `SIGBUS`.

use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use rustix::fs::{self, MemfdFlags, SealFlags};
use rustix::mm::{self, MapFlags, ProtFlags};
use rustix::thread::futex;

use crate::ring_status::RingStatus;

pub const HEADER_BYTES: usize = 4096;
/// The data of a full-size ring: small enough to stay in a core's second-level cache.
pub const DATA_BYTES: usize = 1 << 20;

#[repr(C)]
struct Header {
    producer: CacheAligned<Published>,
    consumer: CacheAligned<Progress>,
    ring_status: CacheAligned<RingStatus>,
}

#[repr(C)]
struct Published {
    head: AtomicU64,
    /// In words, with its complement in the high half. Anything else means no change.
    capacity: AtomicU64,
}

#[repr(C)]
struct Progress {
    tail: AtomicU64,
    /// Rises while the recorder works, if only on other rings.
    pulse: AtomicU64,
    /// [`SLOW`] or [`QUICK`]. The first release's consumer leaves it 0, and reads no `capacity`.
    pace: AtomicU32,
    /// The producer sets it to 1 and sleeps on it.
    sleeper: AtomicU32,
}

/// Whether the consumer will drain again soon without being woken.
const SLOW: u32 = 1;
const QUICK: u32 = 2;

/// Keeps what one side writes off the cache lines that the other writes.
#[repr(C, align(128))]
struct CacheAligned<T>(T);

const _: () = assert!(size_of::<Header>() == 384);

struct Mapping {
    base: NonNull<Header>,
    /// Words of data, and how many of them are in use. Both are powers of two.
    words: usize,
    capacity: usize,
}

// SAFETY: the mapping belongs to no thread.
unsafe impl Send for Mapping {}

impl Mapping {
    fn new(file: BorrowedFd<'_>, data_bytes: usize) -> io::Result<Mapping> {
        if !data_bytes.is_power_of_two() || !(64..=DATA_BYTES).contains(&data_bytes) {
            return Err(io::Error::other("not the size of a ring"));
        }
        let bytes = HEADER_BYTES + data_bytes;
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel chooses the address, so nothing that exists is replaced.
        let base = unsafe { mm::mmap(ptr::null_mut(), bytes, access, MapFlags::SHARED, file, 0) }?;
        let base = NonNull::new(base.cast()).ok_or(io::ErrorKind::AddrNotAvailable)?;
        Ok(Mapping { base, words: data_bytes / 8, capacity: data_bytes / 8 })
    }

    #[inline]
    fn header(&self) -> &Header {
        // SAFETY: the mapping is page-aligned, starts with a header's worth of bytes, cannot shrink
        // and lives as long as `self`. A header is all atomics, valid whatever their bits.
        unsafe { self.base.as_ref() }
    }

    fn set_capacity(&mut self, words: usize) {
        self.capacity = words.clamp(1, self.words).next_power_of_two();
    }

    #[inline]
    fn word(&self, position: u64) -> &AtomicU64 {
        let index = position as usize & (self.capacity - 1);
        // SAFETY: as for `header`; `capacity` words follow it, and the mask keeps `index` below.
        unsafe { self.base.byte_add(HEADER_BYTES).cast::<AtomicU64>().add(index).as_ref() }
    }

    /// In one piece, which is several times faster than an atomic load of each word.
    fn copy_out(&self, words: Range<usize>, out: &mut Vec<[u8; 8]>) {
        assert!(words.end <= self.capacity);
        out.reserve(words.len());
        // SAFETY: the source is within the data, and there is room for it after `out`'s contents.
        // Only another process's stray write can change it meanwhile, and any bytes are valid.
        unsafe {
            let source = self.base.byte_add(HEADER_BYTES).cast::<[u8; 8]>().add(words.start);
            source.as_ptr().copy_to_nonoverlapping(out.as_mut_ptr().add(out.len()), words.len());
            out.set_len(out.len() + words.len());
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the range that `new` mapped, and every reference into it borrows `self`.
        let _ = unsafe { mm::munmap(self.base.as_ptr().cast(), HEADER_BYTES + self.words * 8) };
    }
}

/// The writing end of a ring, in the program.
pub struct Producer {
    mapping: Mapping,
    head: u64,
}

impl Producer {
    /// Makes a ring, and the descriptor by which a [`Consumer`] opens it. Its memory has no name,
    /// so the kernel frees it when both sides are gone, however they go.
    pub fn create(data_bytes: usize) -> io::Result<(Producer, OwnedFd)> {
        let file = fs::memfd_create("wavetap", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
        fs::ftruncate(&file, (HEADER_BYTES + data_bytes) as u64)?;
        fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
        Ok((Producer { mapping: Mapping::new(file.as_fd(), data_bytes)?, head: 0 }, file))
    }

    /// In words.
    pub fn capacity(&self) -> u64 {
        self.mapping.capacity as u64
    }

    /// The words of data that are mapped.
    pub fn most_capacity(&self) -> u64 {
        self.mapping.words as u64
    }

    /// Wraps around at the power of two that holds `words`, or at the end of the data. Gives false,
    /// and changes nothing, if that would move words that are still to be read.
    pub fn resize(&mut self, words: u64) -> bool {
        let before = self.mapping.capacity;
        self.mapping.set_capacity(words as usize);
        let after = self.capacity();
        let would_move = after != before as u64 && self.head > after.min(before as u64);
        if would_move && self.tail() != self.head {
            self.mapping.set_capacity(before);
            return false;
        }
        self.mapping.header().producer.0.capacity.store(after | !after << 32, Release);
        true
    }

    /// Whether the consumer is of the first release, so that the ring must wrap at the end of the
    /// data. It is known once the tail has moved, and so before the ring first wraps.
    pub fn has_old_consumer(&self) -> bool {
        self.tail() > 0 && self.mapping.header().consumer.0.pace.load(Relaxed) == 0
    }

    /// Whether a drain is coming with no need to wake the consumer: it has the ring's handoff to
    /// take, or has found the ring [busy](Consumer::is_busy).
    pub fn is_drain_due(&self) -> bool {
        match self.mapping.header().consumer.0.pace.load(Relaxed) {
            0 => self.tail() == 0,
            pace => pace == QUICK,
        }
    }

    /// Sleeps until the tail has moved on from `tail`, for at most `timeout`.
    pub fn wait(&self, tail: u64, timeout: Duration) {
        let consumer = &self.mapping.header().consumer.0;
        consumer.sleeper.store(1, SeqCst);
        if consumer.tail.load(SeqCst).min(self.head) == tail {
            let timeout = timeout.try_into().ok();
            let _ = futex::wait(&consumer.sleeper, futex::Flags::empty(), 1, timeout.as_ref());
        }
    }

    #[inline]
    pub fn head(&self) -> u64 {
        self.head
    }

    pub fn tail(&self) -> u64 {
        self.mapping.header().consumer.0.tail.load(Acquire).min(self.head)
    }

    /// A number that changes for as long as the recorder works.
    pub fn progress(&self) -> u64 {
        self.tail().wrapping_add(self.mapping.header().consumer.0.pulse.load(Relaxed))
    }

    /// Publishes a record of `words` and then `bytes`, padded. The caller has seen to it that
    /// there is room; if there is not, records are garbled, and nothing worse.
    #[inline]
    pub fn write<const N: usize>(&mut self, words: [u64; N], bytes: &[u8]) {
        let mut head = self.head;
        let mut put = |word| {
            self.mapping.word(head).store(word, Relaxed);
            head += 1;
        };
        words.into_iter().for_each(&mut put);
        let (whole, rest) = bytes.as_chunks();
        whole.iter().for_each(|word| put(u64::from_le_bytes(*word)));
        if !rest.is_empty() {
            put(rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)));
        }
        self.head = head;
        self.mapping.header().producer.0.head.store(head, Release);
    }

    pub fn ring_status(&self) -> &RingStatus {
        &self.mapping.header().ring_status.0
    }
}

/// The reading end of a ring, in the recorder.
pub struct Consumer {
    mapping: Mapping,
    tail: u64,
    is_busy: bool,
}

/// The ring's `head` is one that no producer could have stored.
#[derive(Debug, PartialEq, Eq)]
pub struct Overwritten;

impl Consumer {
    pub fn open(file: BorrowedFd<'_>) -> io::Result<Consumer> {
        if !fs::fcntl_get_seals(file)?.contains(SealFlags::SHRINK) {
            return Err(io::Error::other("the ring could shrink"));
        }
        let data_bytes = (fs::fstat(file)?.st_size as usize).saturating_sub(HEADER_BYTES);
        Ok(Consumer { mapping: Mapping::new(file, data_bytes)?, tail: 0, is_busy: false })
    }

    /// Replaces `drained` with all that has been published, and frees its room.
    pub fn drain(&mut self, drained: &mut Vec<[u8; 8]>) -> Result<(), Overwritten> {
        drained.clear();
        let published = &self.mapping.header().producer.0;
        let head = published.head.load(Acquire);
        let capacity = published.capacity.load(Acquire);
        if capacity as u32 == !(capacity >> 32) as u32 {
            self.mapping.set_capacity(capacity as u32 as usize);
        }
        let tail = std::mem::replace(&mut self.tail, head);
        let sane = head >= tail && head - tail <= self.mapping.capacity as u64;
        if sane {
            let start = tail as usize % self.mapping.capacity;
            let first = ((head - tail) as usize).min(self.mapping.capacity - start);
            self.mapping.copy_out(start..start + first, drained);
            self.mapping.copy_out(0..(head - tail) as usize - first, drained);
        }
        self.is_busy = drained.len() >= self.mapping.capacity / 4;
        let progress = &self.mapping.header().consumer.0;
        progress.pace.store(if self.is_busy { QUICK } else { SLOW }, Relaxed);
        progress.tail.store(head, SeqCst);
        if progress.sleeper.load(SeqCst) != 0 {
            progress.sleeper.store(0, SeqCst);
            let _ = futex::wake(&progress.sleeper, futex::Flags::empty(), 1);
        }
        if sane { Ok(()) } else { Err(Overwritten) }
    }

    /// Whether the last drain found it a quarter full. The next must then come soon, since the
    /// producer will not ask for it.
    pub fn is_busy(&self) -> bool {
        self.is_busy
    }

    /// Tells a producer that is waiting for room that its turn will come.
    pub fn pulse(&self) {
        self.mapping.header().consumer.0.pulse.fetch_add(1, Relaxed);
    }

    pub fn ring_status(&self) -> &RingStatus {
        &self.mapping.header().ring_status.0
    }
}
