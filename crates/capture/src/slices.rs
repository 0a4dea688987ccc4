//! The records of a chunk of slices. Texts are numbers in the dictionary.

use serde::{Deserialize, Serialize};
use wavetap_wire::slice::{self, Frame, Owner, Value};

/// A stack's frames, from the outermost in.
pub type Frames = Vec<Frame<u32>>;

/// One record of a chunk of slices.
#[derive(Serialize, Deserialize)]
pub enum SliceRecord {
    /// Defines the chunk's next stack. They are numbered from 0, and each is stored once.
    Stack(Frames),
    /// Its times are in the other column.
    Slice(StoredSlice),
}

/// A slice, apart from its times.
#[derive(Serialize, Deserialize)]
pub struct StoredSlice {
    pub owner: Owner,
    pub track: u32,
    pub name: u32,
    pub attributes: Vec<(u32, Value)>,
    pub stack: Option<u32>,
}

impl StoredSlice {
    /// A slice without its stack, and the frames of that. `number` gives the number of a text.
    pub fn of(slice: &slice::Slice, mut number: impl FnMut(&str) -> u32) -> (StoredSlice, Frames) {
        let stored = StoredSlice {
            owner: slice.owner,
            track: number(&slice.track),
            name: number(&slice.name),
            attributes: slice.attributes.iter().map(|it| (number(&it.0), it.1.clone())).collect(),
            stack: None,
        };
        let frame = |Frame { function, file, line }: &Frame| Frame {
            function: number(function),
            file: file.as_deref().map(&mut number),
            line: *line,
        };
        (stored, slice.stack.iter().map(frame).collect())
    }
}
