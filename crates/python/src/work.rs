//! Long work for Python: other threads run meanwhile, Ctrl-C ends it, and errors are exceptions.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{panic, thread};

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use wavetap_engine::{ErrorKind, Progress, Workers};

const SIGNAL_PERIOD: Duration = Duration::from_millis(50);
/// How long interrupted work gets to remove its files. Work that can't stop is then left to end.
const CLEANUP_WAIT: Duration = Duration::from_secs(3);
/// As much as the command's main thread has.
const STACK_BYTES: usize = 8 << 20;

pyo3::create_exception!(
    wavetap,
    Error,
    PyException,
    "What went wrong, where, and what to do next."
);

/// Runs `work` on a thread of its own, since Python handles signals only on its main one, and only
/// when asked. The workers that it is given stop when a handler has raised.
pub fn run<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce(Workers) -> anyhow::Result<T> + Send + 'static,
) -> PyResult<T> {
    let is_interrupted = Arc::new(AtomicBool::new(false));
    let flag = is_interrupted.clone();
    let progress: Progress = Arc::new(move |_| !flag.load(Relaxed));
    let workers = Workers { monitor: Arc::new(move |_, _| Ok(progress.clone())), cluster: None };
    let (sender, receiver) = mpsc::channel();
    let worker = thread::Builder::new().stack_size(STACK_BYTES);
    let worker = worker.spawn(move || drop(sender.send(work(workers))))?;
    let result = py.detach(move || {
        loop {
            match receiver.recv_timeout(SIGNAL_PERIOD) {
                Ok(result) => return Ok(result),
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
    })?;
    result.map_err(|error| exception(py, &error))
}

/// A `wavetap.Error`, with its `kind`.
pub fn exception(py: Python<'_>, error: &anyhow::Error) -> PyErr {
    let exception = Error::new_err(format!("{error:#}"));
    let kind = serde_json::json!(ErrorKind::of(error));
    exception.value(py).setattr("kind", kind.as_str()).err().unwrap_or(exception)
}
