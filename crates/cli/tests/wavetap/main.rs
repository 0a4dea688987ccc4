//! The command, run on real programs.

mod amd;
mod amd_domains;
mod attach;
mod command;
mod control;
mod counters;
mod endings;
mod files;
mod hardship;
mod legacy;
mod libraries;
mod machine;
mod markers;
mod nvidia;
mod nvidia_callbacks;
mod nvidia_counters;
mod nvidia_errors;
mod nvtx;
mod ranks;
mod recorder;
mod rocprofv3;
mod stacks;
mod support;
mod toolkit;
mod trees;
