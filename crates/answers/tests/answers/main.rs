//! The analyses, on made-up traces whose every figure is known.

mod attribution;
mod diff;
mod findings;
mod operators;
mod overhead;
mod ranks;
mod stacks;
mod steps;
mod support;
mod timeline;
mod windows;
