//! The buffers that CUPTI borrows, fills with records, and gives back.

use std::sync::Mutex;

use wavetap_wire::clock;

use super::cupti::{Handle, SUCCESS};
use super::{TRACER, records};
use crate::{guard, lock, thread};

/// Small, because a busy GPU always has an unfinished record in the newest buffer, and so its
/// finished ones come only when that is full.
const BYTES: usize = 256 << 10;
/// How many are kept for reuse.
const SPARES: usize = 16;

/// Words, for their alignment.
type Buffer = Vec<u64>;

#[derive(Default)]
pub struct Buffers(Mutex<Pool>);

#[derive(Default)]
struct Pool {
    /// With the time at which each was lent, oldest first.
    lent: Vec<(Buffer, u64)>,
    spare: Vec<Buffer>,
}

impl Buffers {
    pub fn oldest_lent(&self) -> Option<u64> {
        lock(&self.0).lent.first().map(|&(_, time)| time)
    }

    pub fn free_spares(&self) {
        lock(&self.0).spare = Vec::new();
    }

    fn lend(&self) -> *mut u8 {
        let mut pool = lock(&self.0);
        let mut buffer = pool.spare.pop().unwrap_or_else(|| Vec::with_capacity(BYTES / 8));
        let address = buffer.as_mut_ptr().cast();
        pool.lent.push((buffer, clock::boottime()));
        address
    }

    /// A buffer that is not ours, but another client's, is left alone.
    fn take_back(&self, address: *const u8) {
        let mut pool = lock(&self.0);
        if let Some(at) = pool.lent.iter().position(|(buffer, _)| buffer.as_ptr().cast() == address)
        {
            let (buffer, _) = pool.lent.remove(at);
            if pool.spare.len() < SPARES {
                pool.spare.push(buffer);
            }
        }
    }
}

pub unsafe extern "C" fn give(buffer: *mut *mut u8, bytes: *mut usize, most_records: *mut usize) {
    let lent = TRACER.get().and_then(|tracer| guard(|| tracer.buffers.lend()));
    // SAFETY: CUPTI passes three out-pointers. A null buffer declines, and 0 records is no limit.
    unsafe { (*buffer, *bytes, *most_records) = (lent.unwrap_or_default(), BYTES, 0) };
}

pub unsafe extern "C" fn take(_: Handle, _: u32, buffer: *mut u8, _: usize, filled: usize) {
    let Some(tracer) = TRACER.get().filter(|tracer| tracer.image.is_current()) else { return };
    if tracer.has_left() {
        return tracer.buffers.take_back(buffer);
    }
    thread::write(|writer| {
        let mut translator = records::Translator::new(tracer, writer);
        let mut record = std::ptr::null();
        // SAFETY: CUPTI has filled this much of the buffer, and points at each record in turn.
        unsafe {
            while (tracer.cupti.next_record)(buffer, filled, &mut record) == SUCCESS {
                translator.write(record);
            }
        }
    });
    tracer.buffers.take_back(buffer);
}
