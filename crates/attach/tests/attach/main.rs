//! Loads a library into real processes, each of which checks that it came to no harm.

mod endurance;
mod loading;
mod refusals;
mod support;
