//! Long work for Python: other threads run meanwhile, Ctrl-C ends it, and errors are exceptions.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{panic, thread};

use pyo3::exceptions::PyException;
use pyo3::prelude::*;

const SIGNAL_PERIOD: Duration = Duration::from_millis(50);
/// How long interrupted work gets to remove its files. Work that can't stop is then left to end.
const CLEANUP_WAIT: Duration = Duration::from_secs(1);
/// As much as the command's main thread has.
const STACK_BYTES: usize = 8 << 20;

pyo3::create_exception!(
    wavetap,
    Error,
    PyException,
    "What went wrong, where, and what to do next."
);

/// Runs `work` on a thread of its own, since Python handles signals only on its main one, and only
/// when asked. The flag is set when a handler has raised, and `work` should then fail soon.
pub fn run<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce(&AtomicBool) -> anyhow::Result<T> + Send + 'static,
) -> PyResult<T> {
    let is_interrupted = Arc::new(AtomicBool::new(false));
    let (flag, (sender, receiver)) = (is_interrupted.clone(), mpsc::channel());
    let worker = thread::Builder::new().stack_size(STACK_BYTES);
    let worker = worker.spawn(move || drop(sender.send(work(&flag))))?;
    py.detach(move || {
        loop {
            match receiver.recv_timeout(SIGNAL_PERIOD) {
                Ok(result) => return result.map_err(|error| Error::new_err(format!("{error:#}"))),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    panic::resume_unwind(worker.join().expect_err("only a panic sends nothing"))
                }
            }
            // There is nobody to ask once the interpreter is shutting down.
            if let Some(Err(raised)) = Python::try_attach(|py| py.check_signals()) {
                is_interrupted.store(true, Relaxed);
                let _ = receiver.recv_timeout(CLEANUP_WAIT);
                return Err(raised);
            }
        }
    })
}
