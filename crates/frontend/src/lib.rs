//! What wavetap's own commands and the drop-in ones share: the terminal, and the steps of a recording
//! that both take.

#![forbid(unsafe_code)]

pub mod collect;
pub mod gpu_error;
pub mod intervals;
pub mod machine;
pub mod offers;
pub mod progress;
pub mod reading;
pub mod recording;
pub mod text;
