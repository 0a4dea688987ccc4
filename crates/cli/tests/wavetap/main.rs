//! The command, run on real programs.

mod amd;
mod command;
mod markers;
mod rocprofv3;
mod support;
