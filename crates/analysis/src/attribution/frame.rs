//! Ranges and calls, reduced to what attribution needs.

use std::rc::Rc;

use wavetap_model::Span;

use super::labels::Label;

/// A range or a call on a thread.
#[derive(Clone, Copy)]
pub struct Frame {
    pub start: u64,
    pub end: u64,
    pub thread: u32,
    pub label: Label,
    /// Whether it is a range that was started and stopped, rather than pushed and popped.
    pub is_started: bool,
    /// For an operator, a number that its caller has given its inputs. Otherwise 0.
    pub inputs: u32,
}

impl Frame {
    pub fn new(span: Span, thread: u32, label: Label) -> Frame {
        let start = span.start.0;
        Frame { start, end: start + span.nanos(), thread, label, is_started: false, inputs: 0 }
    }
}

/// A frame that is open on a thread's stack.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct OpenFrame {
    pub label: Label,
    pub thread: u32,
    /// Tells it from that thread's other frames of the same name.
    pub serial: u64,
    pub inputs: u32,
}

/// The frames that were open at some moment, from the outermost.
pub type Path = Rc<[OpenFrame]>;
