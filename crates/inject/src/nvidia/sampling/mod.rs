//! Samples of the program counter.

pub fn collect() {}

pub fn finish() {}
