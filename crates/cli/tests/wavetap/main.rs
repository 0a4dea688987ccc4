//! The command, run on real programs.

mod amd;
mod command;
mod endings;
mod hardship;
mod markers;
mod nvidia;
mod ranks;
mod recorder;
mod rocprofv3;
mod support;
mod trees;
