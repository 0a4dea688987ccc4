//! A worker's side of `wavetap.cluster`.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pyo3::prelude::*;

use crate::work;

/// One task that a Dask worker does. Any thread may stop it.
#[pyclass(frozen, module = "wavetap._core")]
#[derive(Default)]
pub struct Task {
    is_stopped: AtomicBool,
}

#[pymethods]
impl Task {
    #[new]
    fn new() -> Task {
        Task::default()
    }

    fn perform(&self, py: Python<'_>, task: &[u8]) -> PyResult<Vec<u8>> {
        py.detach(|| wavetap_engine::perform(task, &|_| !self.is_stopped.load(Relaxed)))
            .map_err(|error| work::exception(py, &error))
    }

    fn stop(&self) {
        self.is_stopped.store(true, Relaxed);
    }
}
