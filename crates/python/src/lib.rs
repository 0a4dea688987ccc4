//! `wavetap._core`, which the packages in `python/` are built on. Its types are in `_core.pyi`.

mod work;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use crate::work::Error;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
