//! What counts one group on one GPU.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use wavetap_wire::counters::{Dimension, Instances};

use crate::amd::hsa::Packet;

/// The packets that start, read and stop one group of counters, and where their results go.
pub struct Program {
    pub start: Packet,
    pub read: Packet,
    pub stop: Packet,
    pub inputs: Vec<ResultLocation>,
}

/// The words to which `read` copies a counter's instances. There are none if it can't be had.
#[derive(Default)]
pub struct ResultLocation {
    pub shape: Vec<(Dimension, u16)>,
    /// They last as long as the runtime, as does whatever holds a program.
    pub words: Vec<&'static AtomicU64>,
}

impl Program {
    /// What `read` last wrote.
    pub fn results(&self) -> Vec<Instances> {
        let instances = |ResultLocation { shape, words }: &ResultLocation| {
            let values = words.iter().map(|word| word.load(Relaxed) as f64).collect();
            Instances { shape: shape.clone(), values }
        };
        self.inputs.iter().map(instances).collect()
    }
}
