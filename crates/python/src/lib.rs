//! `wavetap._core`, which the packages in `python/` are built on. Its types are in `_core.pyi`.

mod cluster;
mod markers;
mod rocpd;
mod trace;
mod work;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use crate::cluster::Task;
    #[pymodule_export]
    use crate::markers::{
        follows_profiler_calls, has_profiler, mark, name_device, name_thread, pause, pop_range,
        push_range, resume, session, start_range, stop_range,
    };
    #[pymodule_export]
    use crate::rocpd::{Database, dashboard, expand_keys, schemas, table_text, write_text};
    #[pymodule_export]
    use crate::trace::Trace;
    #[pymodule_export]
    use crate::work::Error;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Errors that are raised in Python have this kind.
    #[pymodule_init]
    fn init(module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        use pyo3::types::PyAnyMethods;
        module.py().get_type::<Error>().setattr("kind", "other")
    }
}
