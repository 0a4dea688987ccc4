//! A buffer of records, which its callback is given when it is full, flushed, or due.
//!
//! A program that makes records faster than the callback takes them waits for it. If the callback
//! is stuck, perhaps on that very thread, records are dropped and counted instead.

use std::ffi::CString;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::abi::{BufferCallback, Record};
use super::{INHERITED, IS_IN_CALLBACK, Result, Status, answer_anyway, call_back, exit, required};
use crate::amd::rocprofiler::{callback_thread, new_handle, print_warning, wait_until};
use crate::lock;
use crate::sys::spawn_without_signals;

/// How many records may await the callback, unless two buffers hold more.
const BACKLOG: usize = (8 << 20) / size_of::<Record>();

/// The records that one of a client's callbacks has yet to be given.
pub struct Buffer {
    pub handle: u64,
    session: u64,
    pub callback: BufferCallback,
    /// In records.
    capacity: usize,
    contents: Mutex<Contents>,
    /// Held while the callback runs, so that it gets records in order, on one thread at a time.
    turn: Mutex<()>,
    is_closed: AtomicBool,
    /// The handle of the one timer that is still wanted.
    timer: AtomicU64,
    /// How many records it has taken that the callback has yet to finish with.
    backlog: AtomicUsize,
    /// Someone has waited for the callback in vain, and it has not returned since.
    is_stuck: AtomicBool,
    dropped: AtomicUsize,
}

#[derive(Default)]
struct Contents {
    records: Vec<Record>,
    /// What those point to.
    texts: Vec<CString>,
}

impl Buffer {
    pub fn new(session: u64, callback: Option<BufferCallback>, bytes: usize) -> Result<Buffer> {
        let handle = new_handle();
        let callback = required(callback)?;
        let capacity = bytes / size_of::<Record>();
        if capacity == 0 {
            return Err(Status::IncorrectSize);
        }
        Ok(Buffer {
            handle,
            session,
            callback,
            capacity,
            contents: Mutex::default(),
            turn: Mutex::default(),
            is_closed: false.into(),
            timer: 0.into(),
            backlog: 0.into(),
            is_stuck: false.into(),
            dropped: 0.into(),
        })
    }

    /// For the thread that makes a call or submits work. Gives false if its record is dropped.
    pub fn make_room(&self) -> bool {
        let has_room = || self.backlog.load(Relaxed) < BACKLOG.max(2 * self.capacity);
        if has_room() {
            return true;
        }
        let can_wait =
            !IS_IN_CALLBACK.get() && callback_thread::can_wait() && !self.is_stuck.load(Relaxed);
        if can_wait && wait_until(has_room) {
            return true;
        }
        self.is_stuck.fetch_or(can_wait, Relaxed);
        self.dropped.fetch_add(1, Relaxed);
        false
    }

    /// For a record that has been given [room](Buffer::make_room). It never waits.
    pub fn push(self: &Arc<Buffer>, record: Record, text: Option<CString>) {
        let mut contents = lock(&self.contents);
        self.backlog.fetch_add(1, Relaxed);
        contents.records.push(record);
        contents.texts.extend(text);
        if contents.records.len() == self.capacity {
            self.flush_soon();
        }
    }

    pub fn flush_soon(self: &Arc<Buffer>) {
        let buffer = self.clone();
        callback_thread::post(move || buffer.flush());
    }

    pub fn flush(&self) {
        // A callback that waited for its turn might be waiting for itself.
        let turn =
            if IS_IN_CALLBACK.get() { self.turn.try_lock().ok() } else { Some(lock(&self.turn)) };
        let Some(_turn) = turn else { return };
        let contents = std::mem::take(&mut *lock(&self.contents));
        for records in contents.records.chunks(self.capacity) {
            if !self.is_closed.load(Relaxed) {
                self.deliver(records);
            }
            self.backlog.fetch_sub(records.len(), Relaxed);
            self.is_stuck.store(false, Relaxed);
        }
    }

    fn deliver(&self, records: &[Record]) {
        let Range { start, end } = records.as_ptr_range();
        let shown = (start as usize..end as usize, self.session, self.handle);
        lock(&INHERITED.shown_records).push(shown.clone());
        call_back(|| (self.callback)(start, end, self.session, self.handle));
        lock(&INHERITED.shown_records).retain(|other| *other != shown);
        exit::prepare(self.callback, exit::Stage::Called);
    }

    /// For when the program exits with no time or way to deliver the rest.
    pub fn abandon(&self) {
        self.dropped.fetch_add(self.backlog.load(Relaxed), Relaxed);
        self.report_losses();
    }

    fn report_losses(&self) {
        if let dropped @ 1.. = self.dropped.swap(0, Relaxed) {
            print_warning(&format!(
                "{dropped} records were lost, since their buffer's callback did not take them."
            ));
        }
    }

    pub fn close(&self) {
        self.flush();
        self.is_closed.store(true, Relaxed);
        self.report_losses();
    }

    pub fn flush_every(self: &Arc<Buffer>, interval: Duration) -> Result<()> {
        let buffer = Arc::downgrade(self);
        let timer = new_handle();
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
        spawn_without_signals(run).map(drop).map_err(|error| {
            print_warning(&format!("There is no thread to flush the buffer: {error}."));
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
        match lock(&INHERITED.shown_records)
            .iter()
            .find(|(all, ..)| is_in(all))
            .ok_or(Status::RecordCorrupted)?
        {
            (_, own, _) if *own != session => return Err(Status::SessionNotFound),
            (_, _, own) if *own != buffer => return Err(Status::BufferNotFound),
            _ => *next = record + size_of::<Record>(),
        }
        Ok(())
    })
}
