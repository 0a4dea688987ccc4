//! The buffers that CUPTI borrows, fills with records, and gives back.

use std::sync::Mutex;
use std::time::Duration;

use wavetap_wire::clock;

use super::cupti::{Handle, SUCCESS};
use super::{Tracer, records};
use crate::nvidia::state::INHERITED;
use crate::output::{Rings, Writer};
use crate::state::{session, thread};
use crate::{guard, lock};

/// A busy GPU always has an unfinished record in the newest buffer, and so its finished ones come
/// only when that is full. So buffers are small, but for as long as they fill within `QUICK`: to
/// change them that often costs launches up to a tenth.
const LEAST_BYTES: usize = 256 << 10;
const MOST_BYTES: usize = 4 << 20;
const QUICK: Duration = Duration::from_millis(20);
const SLOW: Duration = Duration::from_millis(120);
/// How much is kept for reuse.
const SPARE_BYTES: usize = 2 * MOST_BYTES;

/// Words, for their alignment.
type Buffer = Vec<u64>;

/// The buffers that CUPTI has borrowed, the spare ones, and the ring for their records.
#[derive(Default)]
pub struct Buffers {
    pool: Mutex<Pool>,
    /// The ring that their records go to. It is made at the start, since CUPTI gives them back on
    /// a thread of its own, when the process may have no descriptor left to make a ring with.
    writer: Mutex<Option<Writer>>,
}

#[derive(Default)]
struct Pool {
    /// With the time at which each was lent, oldest first.
    lent: Vec<(Buffer, u64)>,
    /// All of the present size.
    spare: Vec<Buffer>,
    doublings: u32,
}

impl Pool {
    fn bytes(&self) -> usize {
        LEAST_BYTES << self.doublings
    }

    /// Learns from a buffer that was away for `time`.
    fn adapt(&mut self, time: Duration, filled: usize) {
        let before = self.bytes();
        let is_full = filled > self.bytes() / 8 * 7;
        if time > SLOW {
            self.doublings = 0;
        } else if time < QUICK && is_full && before < MOST_BYTES {
            self.doublings += 1;
        }
        self.spare.retain(|_| LEAST_BYTES << self.doublings == before);
    }
}

impl Buffers {
    pub fn oldest_lent(&self) -> Option<u64> {
        lock(&self.pool).lent.first().map(|&(_, time)| time)
    }

    pub fn open_ring(&self, rings: &'static Rings) {
        *lock(&self.writer) = rings.take_writer(thread::tid());
    }

    /// Frees the ring and the spare buffers.
    pub fn close(&self, rings: &Rings) {
        lock(&self.pool).spare = Vec::new();
        lock(&self.writer).take().into_iter().for_each(|writer| rings.give_back(writer));
    }

    fn has_lent(&self, address: *const u8) -> bool {
        lock(&self.pool).lent.iter().any(|(buffer, _)| buffer.as_ptr().cast() == address)
    }

    fn lend(&self) -> (*mut u8, usize) {
        let mut pool = lock(&self.pool);
        let bytes = pool.bytes();
        let mut buffer = pool.spare.pop().unwrap_or_else(|| Vec::with_capacity(bytes / 8));
        let address = buffer.as_mut_ptr().cast();
        pool.lent.push((buffer, clock::boottime()));
        (address, bytes)
    }

    /// A buffer that is not ours, but another client's, is left alone.
    fn take_back(&self, address: *const u8, filled: usize) {
        let mut pool = lock(&self.pool);
        if let Some(at) = pool.lent.iter().position(|(buffer, _)| buffer.as_ptr().cast() == address)
        {
            let (buffer, since) = pool.lent.remove(at);
            pool.adapt(Duration::from_nanos(clock::boottime() - since), filled);
            let bytes = pool.bytes();
            if buffer.capacity() * 8 == bytes && pool.spare.len() * bytes < SPARE_BYTES {
                pool.spare.push(buffer);
            }
        }
    }
}

pub unsafe extern "C" fn give(buffer: *mut *mut u8, bytes: *mut usize, most_records: *mut usize) {
    let lend = |tracer: &Tracer| {
        if tracer.exit.has_begun() && !tracer.is_own(thread::tid()) {
            tracer.exit.note_request_for_buffer();
        }
        tracer.buffers.lend()
    };
    let lent = INHERITED.tracer.get().and_then(|tracer| guard(|| lend(tracer)));
    // SAFETY: CUPTI passes three out-pointers. A null buffer declines, and 0 records is no limit.
    unsafe { ((*buffer, *bytes), *most_records) = (lent.unwrap_or_default(), 0) };
}

pub unsafe extern "C" fn take(_: Handle, _: u32, buffer: *mut u8, _: usize, filled: usize) {
    let Some(tracer) = INHERITED.tracer.get().filter(|tracer| tracer.process.is_current()) else {
        return;
    };
    // SAFETY: CUPTI has filled this much of the buffer.
    guard(|| unsafe { write(tracer, buffer, filled) });
    guard(|| tracer.buffers.take_back(buffer, filled));
}

/// Writes each record of a buffer of ours, or else counts each as lost.
///
/// # Safety
/// CUPTI has filled that much of the buffer.
unsafe fn write(tracer: &Tracer, buffer: *mut u8, filled: usize) {
    let mut writer = lock(&tracer.buffers.writer);
    if tracer.has_left() || !tracer.buffers.has_lent(buffer) {
        return;
    }
    let mut record = std::ptr::null();
    let all = std::iter::from_fn(|| {
        // SAFETY: the caller's promise. CUPTI points at each record in turn.
        let status = unsafe { (tracer.cupti.next_record)(buffer, filled, &mut record) };
        (status == SUCCESS).then_some(record)
    });
    *writer = writer.take().or_else(|| tracer.session.rings.take_writer(thread::tid()));
    let Some(writer) = &mut *writer else { return all.for_each(|_| session::count_unwritable()) };
    let mut translator = records::Translator::new(tracer, writer);
    // SAFETY: each is one of CUPTI's records.
    all.for_each(move |record| unsafe { translator.write(record) });
    tracer.errors.end_buffer(writer);
}

#[test]
fn buffers_grow_only_while_they_fill_quickly() {
    let mut pool = Pool::default();
    let mut after = |millis, is_full: bool| {
        pool.adapt(Duration::from_millis(millis), pool.bytes() / if is_full { 1 } else { 2 });
        pool.bytes() >> 10
    };
    assert_eq!([after(5, false), after(50, true)], [256, 256]);
    assert_eq!([(); 5].map(|()| after(5, true)), [512, 1024, 2048, 4096, 4096]);
    assert_eq!([after(50, true), after(500, false)], [4096, 256]);
}
