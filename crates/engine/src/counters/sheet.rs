//! A table of results.

use std::collections::HashMap;
use std::hash::Hash;

use anyhow::Result;
use clap::ValueEnum;
use serde_json::Value;

/// The tables that there are.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum SheetKind {
    /// What holds each kernel back
    Kernels,
    /// Each dispatch's counters, from all passes
    Dispatches,
    /// Counters of whole GPUs, and NVTX counters
    Devices,
    /// PC samples by kernel
    SampledKernels,
    /// PC samples by source line
    Lines,
    /// PC samples by instruction
    Instructions,
}

/// One of them.
pub struct Sheet {
    pub kind: SheetKind,
    pub title: String,
    pub columns: Vec<String>,
    pub count: usize,
    /// They may be on disk.
    pub rows: Box<dyn Iterator<Item = Result<Vec<Value>>>>,
}

impl Sheet {
    /// Blanks separate the names in `columns`.
    pub fn new(kind: SheetKind, title: &str, columns: &str, rows: Vec<Vec<Value>>) -> Sheet {
        let title = title.into();
        let columns = columns.split(' ').map(String::from).collect();
        Sheet { kind, title, columns, count: rows.len(), rows: Box::new(rows.into_iter().map(Ok)) }
    }
}

/// Numbers things in the order of their coming, so that records on disk can refer to them.
pub struct Numbering<T> {
    numbers: HashMap<T, usize>,
    pub all: Vec<T>,
}

impl<T: Clone + Eq + Hash> Numbering<T> {
    pub fn new() -> Numbering<T> {
        Numbering { numbers: HashMap::new(), all: Vec::new() }
    }

    pub fn number(&mut self, thing: T) -> usize {
        *self.numbers.entry(thing).or_insert_with_key(|thing| {
            self.all.push(thing.clone());
            self.all.len() - 1
        })
    }
}
