//! What the stages hand to one another, through files if there is much of it.

use std::marker::PhantomData;
use std::mem;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use wavetap_model::{GraphStep, Result, Span};
use wavetap_spill::{Sorted, Sorter};

use crate::labels::{Class, Label};

/// A kernel, copy or memset.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Work {
    pub start: u64,
    pub nanos: u64,
    pub device: u32,
    pub label: Label,
    pub class: Class,
    pub shape: Shape,
    pub launch: Option<Launch>,
    /// The executable and the node, if it is part of a graph.
    pub node: Option<(u64, u64)>,
    /// The range that the source says it was launched in.
    pub stored_range: Option<Label>,
    /// Whether the device did nothing else meanwhile.
    pub is_alone: bool,
}

impl Work {
    pub fn end(&self) -> u64 {
        self.start + self.nanos
    }

    pub fn is_kernel(&self) -> bool {
        matches!(self.shape, Shape::Kernel { .. })
    }

    pub fn is_pageable(&self) -> bool {
        matches!(self.shape, Shape::Transfer { is_pageable: true, .. })
    }

    /// The call of a pageable copy, if it outlasted the copy. Such a call waits for all earlier work
    /// even if it is named `Async`, as the one behind PyTorch's `.cpu()` is.
    pub fn blocking_call(&self) -> Option<Frame> {
        let call = self.launch.filter(|call| self.is_pageable() && call.end() >= self.end())?;
        Some(Frame { start: call.start, end: call.end(), thread: call.thread, label: call.label })
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Shape {
    Kernel { workgroups: Option<u64> },
    Transfer { bytes: Option<u64>, is_pageable: bool },
}

/// The call that has a piece of work's correlation.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Launch {
    pub thread: u32,
    pub start: u64,
    pub nanos: u64,
    pub label: Label,
}

impl Launch {
    pub fn end(&self) -> u64 {
        self.start + self.nanos
    }
}

/// A question for the walk through the host's events, about one moment of one thread.
#[derive(Serialize, Deserialize)]
pub enum Probe {
    /// At its launch, or if that is unknown, at its start.
    Work(Work),
    /// At the start of a gap, with the work that ended it.
    Gap(Work),
    Collective {
        thread: u32,
        call: CollectiveCall,
    },
    Graph {
        thread: Option<u32>,
        step: GraphStep,
    },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct CollectiveCall {
    pub communicator: u64,
    pub sequence: Option<u64>,
    pub rank: Option<u32>,
    pub ranks: Option<u32>,
    pub operation: Label,
    pub end: u64,
    pub finished: bool,
}

/// A [`Sorter`] of typed records.
pub struct Spool<const N: usize, T> {
    sorter: Sorter<N>,
    bytes: Vec<u8>,
    record: PhantomData<T>,
}

impl<const N: usize, T> Default for Spool<N, T> {
    fn default() -> Self {
        Spool { sorter: Sorter::new(), bytes: Vec::new(), record: PhantomData }
    }
}

impl<const N: usize, T: Serialize + DeserializeOwned> Spool<N, T> {
    pub fn push(&mut self, key: [u64; N], record: &T) -> Result<()> {
        self.bytes.clear();
        self.bytes = postcard::to_extend(record, mem::take(&mut self.bytes)).expect("it is plain");
        self.sorter.push(key, &self.bytes)
    }

    pub fn sorted(self) -> Result<Unspooled<N, T>> {
        Ok(Unspooled(self.sorter.finish()?, PhantomData))
    }
}

pub struct Unspooled<const N: usize, T>(Sorted<N>, PhantomData<T>);

impl<const N: usize, T: DeserializeOwned> Unspooled<N, T> {
    pub fn pop(&mut self) -> Result<Option<([u64; N], T)>> {
        let decode = |bytes| postcard::from_bytes(bytes).expect("it was written as this type");
        Ok(self.0.pop()?.map(|(key, bytes)| (key, decode(bytes))))
    }
}

/// Ranges and calls, by start and from the longest. There are too many of these to encode.
#[derive(Default)]
pub struct Frames(Sorter<2>);

#[derive(Clone, Copy)]
pub struct Frame {
    pub start: u64,
    pub end: u64,
    pub thread: u32,
    pub label: Label,
}

impl Frame {
    pub fn new(span: Span, thread: u32, label: Label) -> Frame {
        Frame { start: span.start.0, end: span.start.0 + span.nanos(), thread, label }
    }
}

impl Frames {
    pub fn push(&mut self, frame: Frame) -> Result<()> {
        self.0.push([frame.start, !frame.end], bytemuck::bytes_of(&[frame.thread, frame.label.0]))
    }

    /// Gives the next frame each time that it is called.
    pub fn sorted(self) -> Result<impl FnMut() -> Result<Option<Frame>>> {
        let mut sorted = self.0.finish()?;
        Ok(move || {
            Ok(sorted.pop()?.map(|([start, from_last], bytes)| {
                let [thread, label]: [u32; 2] = bytemuck::pod_read_unaligned(bytes);
                Frame { start, end: !from_last, thread, label: Label(label) }
            }))
        })
    }
}
