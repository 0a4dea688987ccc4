//! The libraries above the GPU runtimes.
//!
//! RCCL, NCCL, rocDecode and rocJPEG have their functions [wrapped](hooks) where other code
//! [imports] them or asks `dlsym` for them. [Kokkos](kokkos) and [OpenMP](openmp) have interfaces
//! for tools.
//!
//! None of those functions is exported from here. A preloaded `ncclAllReduce` would tell every
//! program that it has NCCL, and would have to guess which of two copies its caller meant.

mod communicators;
mod functions;
mod hooks;
mod imports;
pub mod kokkos;
mod openmp;

pub use functions::{PREFIXES, is_any_loaded};
pub use hooks::replacement;
pub use imports::are_followed;

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn at_load() {
        crate::guard(|| {
            imports::begin();
            kokkos::reconcile_variables();
        });
    }
    at_load
};
