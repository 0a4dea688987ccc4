//! Writes the capture's file on a thread of its own. A network file system can stall for seconds,
//! and a recorder that did would have the program drop records.

use std::fs::{self, File};
use std::io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use wavetap_capture::flight::{FilePrefix, Flight};
use wavetap_wire::control::Last;

/// A write is some tens of kilobytes, so this is about ten megabytes.
const QUEUED_JOBS: usize = 256;

/// What is asked of it is done in order.
#[derive(Clone)]
pub struct Spool(SyncSender<Job>);

type Job = Box<dyn FnOnce(&mut Store) + Send>;

struct Store {
    written: FilePrefix,
    path: PathBuf,
    /// While there is one, writes go to it and not to the file.
    flight: Option<Flight>,
    /// The first. Nothing is written after it.
    failure: Option<String>,
    /// Where the thread is to leave its work, as it stops.
    successor: Option<SyncSender<Stopped>>,
}

/// A spool that has no thread.
pub struct Stopped(Store, Receiver<Job>);

impl Stopped {
    pub fn failure(self) -> Option<String> {
        self.0.failure
    }

    pub fn resume(self) -> JoinHandle<Option<String>> {
        let Stopped(mut store, jobs) = self;
        thread::spawn(move || {
            while let Ok(job) = jobs.recv() {
                job(&mut store);
                if let Some(successor) = store.successor.take() {
                    let _ = successor.send(Stopped(store, jobs));
                    return None;
                }
            }
            store.attempt(Store::end_flight);
            store.attempt(Store::restore_if_removed);
            store.failure
        })
    }
}

impl Spool {
    /// `file` is open for reading too. The thread ends when every copy of the spool is dropped, and
    /// gives what went wrong.
    pub fn start(file: File, path: PathBuf) -> (Spool, JoinHandle<Option<String>>) {
        let (queue, jobs) = sync_channel::<Job>(QUEUED_JOBS);
        let written = FilePrefix { file: file.into(), bytes: 0 };
        let store = Store { written, path, flight: None, failure: None, successor: None };
        (Spool(queue), Stopped(store, jobs).resume())
    }

    /// Ends its thread, once that has done all that was asked.
    pub fn stop(&self, thread: JoinHandle<Option<String>>) -> Stopped {
        let (successor, stopped) = sync_channel(1);
        self.ask(|store| store.successor = Some(successor));
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        stopped.recv().expect("the thread has left its work")
    }

    fn ask(&self, job: impl FnOnce(&mut Store) + Send + 'static) {
        // The thread is gone only if it panicked, which joining it will show.
        let _ = self.0.send(Box::new(job));
    }

    pub fn append(&self, chunks: Vec<u8>) {
        self.ask(move |store| {
            store.attempt(|store| match &mut store.flight {
                Some(flight) => flight.add(&chunks, Instant::now()),
                None => store.written.append(&chunks),
            });
        });
    }

    pub fn begin_flight(&self, last: Last) {
        self.ask(move |store| {
            store.attempt(|store| {
                store.flight = Some(Flight::begin(last, &store.path, &store.written.file)?);
                Ok(())
            });
        });
    }

    /// Puts what the flight recorder has into the file.
    pub fn end_flight(&self) {
        self.ask(|store| store.attempt(Store::end_flight));
    }

    /// Here, since the cache too may be on a file system that stalls.
    pub fn renew_library(&self) {
        self.ask(|_| crate::library::renew());
    }

    pub fn when_written(&self, tell: impl FnOnce(Result<(), String>) + Send + 'static) {
        self.ask(|store| tell(store.failure.clone().map_or(Ok(()), Err)));
    }

    /// Copies all so far and then `seal` to `path`, on yet another thread.
    pub fn snapshot(
        &self,
        path: PathBuf,
        seal: Vec<u8>,
        tell: impl FnOnce(Result<(), String>) + Send + 'static,
    ) {
        self.ask(move |store| {
            if let Some(failure) = &store.failure {
                return tell(Err(failure.clone()));
            }
            let (start, rest) = (store.written.clone(), store.unwritten());
            thread::spawn(move || {
                let copied =
                    rest.and_then(|rest| copy(&[vec![start], rest].concat(), &seal, &path));
                tell(copied.map_err(|error| format!("can't write the snapshot: {error}")));
            });
        });
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.append(bytes.to_vec());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Store {
    fn attempt(&mut self, step: impl FnOnce(&mut Store) -> io::Result<()>) {
        if self.failure.is_none()
            && let Err(error) = step(self)
        {
            let path = self.path.display();
            self.failure = Some(format!(
                "{path} could not be written, and lacks the rest of the run: {error}."
            ));
        }
    }

    fn unwritten(&mut self) -> io::Result<Vec<FilePrefix>> {
        self.flight.as_mut().map_or(Ok(Vec::new()), Flight::contents)
    }

    /// If there is no room for the copy, the flight recorder's own files stay, and readers use them.
    fn end_flight(&mut self) -> io::Result<()> {
        let before = self.written.bytes;
        let append = |stretch: FilePrefix| stretch.copy_to(|bytes| self.written.append(bytes));
        let Some(flight) = &mut self.flight else { return Ok(()) };
        if let Err(error) = flight.contents().and_then(|rest| rest.into_iter().try_for_each(append))
        {
            self.written.bytes = before;
            self.written.file.set_len(before)?;
            let is_full = [StorageFull, QuotaExceeded, FileTooLarge].contains(&error.kind());
            return if is_full { Ok(()) } else { Err(error) };
        }
        self.flight.take().into_iter().for_each(Flight::remove);
        Ok(())
    }

    /// Job scripts clear their output folders, sometimes after the run has begun. The file is still
    /// whole for as long as it is open.
    fn restore_if_removed(&mut self) -> io::Result<()> {
        if self.written.file.metadata()?.nlink() == 0 {
            self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
            copy(std::slice::from_ref(&self.written), &[], &self.path)?;
        }
        Ok(())
    }
}

fn copy(stretches: &[FilePrefix], end: &[u8], to: &Path) -> io::Result<()> {
    let mut file = File::create_new(to)?;
    stretches.iter().try_for_each(|stretch| stretch.copy_to(|bytes| file.write_all(bytes)))?;
    file.write_all(end)
}
