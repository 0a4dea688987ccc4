//! Sorts typed records, and keeps the cost of that off the caller's thread.
//!
//! A few records are sorted as they are. Past that, a thread of the sorter's own encodes them for a
//! [`Sorter`], and later merges and decodes them ahead of the reader.

use std::panic::resume_unwind;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, JoinHandle};
use std::{io, mem, vec};

use serde::Serialize;
use serde::de::DeserializeOwned;
use wavetap_model::Result;

use crate::{Sorted, Sorter, in_temporary_folder};

/// Records pass between the two threads in batches of about this size, which stay in the cache.
const BATCH_BYTES: usize = 256 << 10;
/// Up to this much is sorted with no thread and no encoding.
const SMALL_BYTES: usize = 4 << 20;
const BATCHES_IN_FLIGHT: usize = 8;

type Batch<const N: usize, T> = Vec<([u64; N], T)>;

/// Orders records by a key of `N` words. Those with equal keys stay in the order of their coming.
pub struct RecordSorter<const N: usize, T> {
    batch: Batch<N, T>,
    worker: Option<(SyncSender<Batch<N, T>>, Worker<N, T>)>,
}

/// The thread that sorts, and the sorted records that it gives once it has been sent them all.
struct Worker<const N: usize, T> {
    sorted: Receiver<Batch<N, T>>,
    thread: JoinHandle<Result<()>>,
}

impl<const N: usize, T> Default for RecordSorter<N, T> {
    fn default() -> Self {
        RecordSorter { batch: Vec::new(), worker: None }
    }
}

impl<const N: usize, T: Serialize + DeserializeOwned + Send + 'static> RecordSorter<N, T> {
    const BATCH: usize = BATCH_BYTES / size_of::<([u64; N], T)>() + 1;

    #[inline]
    pub fn push(&mut self, key: [u64; N], record: T) -> Result<()> {
        self.batch.push((key, record));
        let most = if self.worker.is_some() { BATCH_BYTES } else { SMALL_BYTES };
        if size_of_val(&*self.batch) < most { Ok(()) } else { self.send() }
    }

    pub fn finish(mut self) -> Result<SortedRecords<N, T>> {
        if self.worker.is_some() {
            self.send()?;
        }
        self.batch.sort_by_key(|&(key, _)| key);
        let worker = self.worker.map(|(_, worker)| worker);
        Ok(SortedRecords { batch: self.batch.into_iter(), worker })
    }

    fn send(&mut self) -> Result<()> {
        let (unsorted, worker) = self.worker.take().map_or_else(Self::start, Ok)?;
        match unsorted.send(mem::replace(&mut self.batch, Vec::with_capacity(Self::BATCH))) {
            Ok(()) => self.worker = Some((unsorted, worker)),
            // It stops listening only when it has failed.
            Err(_) => worker.join()?,
        }
        Ok(())
    }

    fn start() -> Result<(SyncSender<Batch<N, T>>, Worker<N, T>)> {
        let (unsorted, input) = mpsc::sync_channel(BATCHES_IN_FLIGHT);
        let (output, sorted) = mpsc::sync_channel(BATCHES_IN_FLIGHT);
        let thread = thread::Builder::new().spawn(|| Self::sort(input, output));
        Ok((unsorted, Worker { sorted, thread: thread.map_err(in_temporary_folder)? }))
    }

    /// Ends early, with no error, if nobody wants the records any more.
    fn sort(input: Receiver<Batch<N, T>>, output: SyncSender<Batch<N, T>>) -> Result<()> {
        let mut sorter = Sorter::with_memory(SMALL_BYTES);
        for batch in input {
            for (key, record) in &batch {
                sorter.push_encoded(*key, record)?;
            }
        }
        let mut sorted = sorter.finish()?;
        loop {
            let mut batch = Vec::with_capacity(Self::BATCH);
            while batch.len() < Self::BATCH
                && let Some(record) = sorted.pop_decoded()?
            {
                batch.push(record);
            }
            if batch.is_empty() || output.send(batch).is_err() {
                return Ok(());
            }
        }
    }
}

impl<const N: usize> Sorter<N> {
    /// For [`Sorted::pop_decoded`] to give back.
    #[inline]
    pub fn push_encoded(&mut self, key: [u64; N], record: &impl Serialize) -> Result<()> {
        self.push_with(key, |bytes| {
            *bytes = postcard::serialize_with_flavor(record, Appending(mem::take(bytes)))
                .expect("a vector takes any number of bytes");
        })
    }
}

impl<const N: usize> Sorted<N> {
    #[inline]
    pub fn pop_decoded<T: DeserializeOwned>(&mut self) -> Result<Option<([u64; N], T)>> {
        let Some((key, bytes)) = self.pop()? else { return Ok(None) };
        let record = postcard::from_bytes(bytes);
        Ok(Some((key, record.map_err(|cause| in_temporary_folder(io::Error::other(cause)))?)))
    }
}

/// Has postcard append a byte at a time. Its own ways call `memcpy` for each number, which took a
/// sixth of the time of an analysis.
struct Appending(Vec<u8>);

impl postcard::ser_flavors::Flavor for Appending {
    type Output = Vec<u8>;

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    fn finalize(self) -> postcard::Result<Vec<u8>> {
        Ok(self.0)
    }
}

impl<const N: usize, T> Worker<N, T> {
    fn join(self) -> Result<()> {
        self.thread.join().unwrap_or_else(|panic| resume_unwind(panic))
    }
}

/// The records, from the least key up.
pub struct SortedRecords<const N: usize, T> {
    batch: vec::IntoIter<([u64; N], T)>,
    worker: Option<Worker<N, T>>,
}

impl<const N: usize, T> SortedRecords<N, T> {
    #[inline]
    pub fn pop(&mut self) -> Result<Option<([u64; N], T)>> {
        if self.batch.len() == 0 {
            self.refill()?;
        }
        Ok(self.batch.next())
    }

    fn refill(&mut self) -> Result<()> {
        match self.worker.as_ref().and_then(|worker| worker.sorted.recv().ok()) {
            Some(batch) => self.batch = batch.into_iter(),
            None => self.worker.take().map_or(Ok(()), Worker::join)?,
        }
        Ok(())
    }
}
