//! Samples of the program counter.

use wavetap_wire::activity::Kernel;

pub fn note_kernel(_correlation: u64, _kernel: &Kernel, _name: &[u8]) {}

pub fn collect() {}

pub fn finish() {}
