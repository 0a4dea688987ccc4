//! What the back ends have in common: recording calls and errors, choosing counters, pausing, and
//! collecting finished GPU work.

pub mod calls;
pub mod collector;
pub mod counters;
pub mod errors;
pub mod pause;
pub mod stacks;
pub mod switch;
pub mod thread_names;
