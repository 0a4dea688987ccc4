//! The ways in that belong to no back end.

pub mod attach;
pub mod children;
pub mod dlsym;
pub mod endings;
pub mod other_profilers;
