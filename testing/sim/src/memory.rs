//! GPU memory, which here is the process's own.
//!
//! The runtime chooses every address, and a GPU address is normally the same as the CPU's. The
//! exception is pageable memory that is pinned for a copy, which gets a second address.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use crate::ioctl::{Errno, Outcome};

const VRAM: u32 = 1 << 0;
const GTT: u32 = 1 << 1;
const USER_POINTER: u32 = 1 << 2;

#[repr(C)]
pub struct Allocate {
    address: u64,
    size: u64,
    handle: u64,
    /// In, for a user pointer: its CPU address. Out: the offset by which to map the allocation.
    offset: u64,
    gpu_id: u32,
    flags: u32,
}

struct Pinned {
    handle: u64,
    size: u64,
    cpu_address: u64,
}

#[derive(Default)]
pub struct Memory {
    allocations: AtomicU64,
    /// By GPU address.
    pinned: Mutex<BTreeMap<u64, Pinned>>,
}

impl Memory {
    /// # Safety
    /// The caller must have reserved the address range for this allocation.
    pub unsafe fn allocate(&self, args: &mut Allocate) -> Outcome {
        args.handle = self.allocations.fetch_add(1, Ordering::Relaxed) + 1;
        if args.flags & USER_POINTER != 0 && args.offset != args.address {
            let pinned = Pinned { handle: args.handle, size: args.size, cpu_address: args.offset };
            self.pinned.lock().unwrap().insert(args.address, pinned);
        } else if args.flags & (VRAM | GTT) != 0 && args.address != 0 {
            // SAFETY: the range is reserved, so nothing in use is replaced.
            let pages = unsafe { back(args.address as _, args.size as usize, libc::MAP_FIXED) };
            if pages == libc::MAP_FAILED {
                return Err(Errno(libc::ENOMEM));
            }
        }
        args.offset = args.handle << 12;
        Ok(())
    }

    pub fn free(&self, handle: u64) {
        self.pinned.lock().unwrap().retain(|_, pinned| pinned.handle != handle);
    }

    /// The CPU's address for what the GPU finds at `address`.
    pub fn translate(&self, address: u64) -> u64 {
        match self.pinned.lock().unwrap().range(..=address).next_back() {
            Some((base, pinned)) if address - base < pinned.size => {
                pinned.cpu_address + (address - base)
            }
            _ => address,
        }
    }
}

/// Maps zeroed pages. They are writable even where the CPU is meant to have no access, because the
/// engines run on the CPU.
///
/// # Safety
/// As for `mmap`.
pub unsafe fn back(address: *mut c_void, size: usize, flags: i32) -> *mut c_void {
    let flags =
        flags & libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: the caller's promise.
    unsafe { libc::mmap(address, size, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) }
}

/// An address that the runtime gave to the GPU, in a queue's description or in a packet.
#[derive(Clone, Copy)]
pub struct Address(u64);

impl Address {
    /// # Safety
    /// Whatever is then reached through the address must be mapped, and aligned for its type. The
    /// runtime promises a real GPU the same, for as long as the queue or packet is live.
    pub unsafe fn new(address: u64) -> Self {
        Self(address)
    }

    pub fn plus(self, bytes: u64) -> Self {
        Self(self.0 + bytes)
    }

    pub fn as_u32(&self) -> &AtomicU32 {
        // SAFETY: promised to `new`.
        unsafe { AtomicU32::from_ptr(self.0 as _) }
    }

    pub fn as_u64(&self) -> &AtomicU64 {
        // SAFETY: promised to `new`.
        unsafe { AtomicU64::from_ptr(self.0 as _) }
    }

    /// Reads plain data that the runtime has finished writing.
    pub fn read<T: Copy>(self) -> T {
        // SAFETY: promised to `new`.
        unsafe { ptr::read_volatile(self.0 as *const T) }
    }

    pub fn copy_to(self, destination: Self, bytes: u64) {
        // SAFETY: promised to `new`, for both addresses.
        unsafe { ptr::copy(self.0 as *const u8, destination.0 as *mut u8, bytes as usize) }
    }
}
