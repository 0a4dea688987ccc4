//! A buffer of records, which its callback is given when it is full, flushed, or due.

use std::ffi::CString;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::abi::{BufferCallback, Record};
use super::{IS_IN_CALLBACK, Result, Status, answer_anyway, call_back, required};
use crate::amd::rocprofiler::{complain, courier, new_handle};
use crate::{collector, lock};

/// The addresses of the records that callbacks are being given, with their session and buffer.
static SHOWN: Mutex<Vec<(Range<usize>, u64, u64)>> = Mutex::new(Vec::new());

pub struct Buffer {
    pub handle: u64,
    session: u64,
    callback: BufferCallback,
    /// In records.
    capacity: usize,
    contents: Mutex<Contents>,
    /// Held while the callback runs, so that it gets records in order, on one thread at a time.
    turn: Mutex<()>,
    is_closed: AtomicBool,
    /// The handle of the one timer that is still wanted.
    timer: AtomicU64,
}

#[derive(Default)]
struct Contents {
    records: Vec<Record>,
    /// What those point to.
    texts: Vec<CString>,
}

impl Buffer {
    pub fn new(session: u64, callback: Option<BufferCallback>, bytes: usize) -> Result<Buffer> {
        let (handle, callback, capacity) =
            (new_handle(), required(callback)?, bytes / size_of::<Record>());
        if capacity == 0 {
            return Err(Status::IncorrectSize);
        }
        let (contents, turn, is_closed, timer) = Default::default();
        Ok(Buffer { handle, session, callback, capacity, contents, turn, is_closed, timer })
    }

    /// It never waits: records pile up while the callback is busy.
    pub fn push(self: &Arc<Buffer>, record: Record, text: Option<CString>) {
        let mut contents = lock(&self.contents);
        contents.records.push(record);
        contents.texts.extend(text);
        if contents.records.len() == self.capacity {
            self.flush_soon();
        }
    }

    fn flush_soon(self: &Arc<Buffer>) {
        let buffer = self.clone();
        courier::post(move || buffer.flush());
    }

    pub fn flush(&self) {
        // A callback that waited for its turn might be waiting for itself.
        let turn =
            if IS_IN_CALLBACK.get() { self.turn.try_lock().ok() } else { Some(lock(&self.turn)) };
        let Some(_turn) = turn else { return };
        let contents = std::mem::take(&mut *lock(&self.contents));
        for records in
            contents.records.chunks(self.capacity).take_while(|_| !self.is_closed.load(Relaxed))
        {
            let Range { start, end } = records.as_ptr_range();
            let shown = (start as usize..end as usize, self.session, self.handle);
            lock(&SHOWN).push(shown.clone());
            call_back(|| (self.callback)(start, end, self.session, self.handle));
            lock(&SHOWN).retain(|other| *other != shown);
        }
    }

    pub fn close(&self) {
        self.flush();
        self.is_closed.store(true, Relaxed);
    }

    pub fn flush_every(self: &Arc<Buffer>, interval: Duration) -> Result<()> {
        let (buffer, timer) = (Arc::downgrade(self), new_handle());
        self.timer.store(timer, Relaxed);
        let run = move || {
            while let Some(buffer) = buffer.upgrade().filter(|it| it.timer.load(Relaxed) == timer) {
                if !lock(&buffer.contents).records.is_empty() {
                    buffer.flush_soon();
                }
                drop(buffer);
                std::thread::sleep(interval);
            }
        };
        collector::spawn_without_signals(run).map(drop).map_err(|error| {
            complain(&format!("There is no thread to flush the buffer: {error}."));
            Status::Error
        })
    }
}

pub extern "C" fn next_record(
    record: usize,
    next: Option<&mut usize>,
    session: u64,
    buffer: u64,
) -> Status {
    answer_anyway(|| {
        let next = required(next)?;
        let is_in = |all: &Range<usize>| {
            all.contains(&record) && (record - all.start).is_multiple_of(size_of::<Record>())
        };
        match lock(&SHOWN).iter().find(|(all, ..)| is_in(all)).ok_or(Status::RecordCorrupted)? {
            (_, own, _) if *own != session => return Err(Status::SessionNotFound),
            (_, _, own) if *own != buffer => return Err(Status::BufferNotFound),
            _ => *next = record + size_of::<Record>(),
        }
        Ok(())
    })
}
