//! Doorbells: the words to which the runtime writes when a queue has new work.
//!
//! They are the contents of the file that stands for the device, an area for each GPU. The runtime
//! maps an area by the offset that it got with its first queue there.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{ptr, slice};

const AREA_BYTES: u64 = 8192;
pub const SLOTS: u64 = AREA_BYTES / 8;
/// What an offset's top two bits are when it names doorbells.
const OFFSET_KIND: u64 = 3 << 62;
const NODE_SHIFT: u32 = 46;
/// No queue's index ever gets this far.
const SILENT: u64 = u64::MAX;

pub struct Doorbells(&'static [AtomicU64]);

impl Doorbells {
    pub fn new(device: &File, last_node: u32) -> Self {
        let bytes = (u64::from(last_node) + 1) * AREA_BYTES;
        device.set_len(bytes).expect("the doorbells fit in memory");
        let (access, fd) = (libc::PROT_READ | libc::PROT_WRITE, device.as_raw_fd());
        // SAFETY: a new mapping of a file of this size, never unmapped, and only used atomically.
        unsafe {
            let base = libc::mmap(ptr::null_mut(), bytes as usize, access, libc::MAP_SHARED, fd, 0);
            assert_ne!(base, libc::MAP_FAILED, "cannot map the doorbells");
            Self(slice::from_raw_parts(base.cast(), bytes as usize / 8))
        }
    }

    pub fn claim(&self, node: u32, slot: u64) -> Doorbell {
        let word = &self.0[(u64::from(node) * SLOTS + slot) as usize];
        word.store(SILENT, Ordering::Relaxed);
        Doorbell { word, offset: offset(node, slot) }
    }
}

/// The offset by which the runtime knows a doorbell.
pub fn offset(node: u32, slot: u64) -> u64 {
    OFFSET_KIND | u64::from(node) << NODE_SHIFT | (slot * 8)
}

/// Where in the device's file the area named by `offset` is, if that names doorbells.
pub fn file_position(offset: u64) -> Option<u64> {
    (offset & OFFSET_KIND == OFFSET_KIND)
        .then(|| ((offset ^ OFFSET_KIND) >> NODE_SHIFT) * AREA_BYTES)
}

pub struct Doorbell {
    word: &'static AtomicU64,
    pub offset: u64,
}

impl Doorbell {
    /// Whether it has been rung since the last call.
    pub fn answer(&self) -> bool {
        self.word.load(Ordering::Relaxed) != SILENT
            && self.word.swap(SILENT, Ordering::Acquire) != SILENT
    }
}
