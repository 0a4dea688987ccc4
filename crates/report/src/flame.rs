//! The frames of the flame graph.

use std::cmp::Reverse;

use serde_json::{Value, json};
use wavetap_answers::{FrameKind, StackFrame, StackNode, Stacks};

use crate::names::{Names, Sort};

const MOST_FRAMES: usize = 20_000;

pub fn of(stacks: &Stacks, names: &mut Names) -> Value {
    // The widest, and of equals the first: so a frame is kept only if those above it are.
    let mut kept = Vec::from_iter(0..stacks.nodes.len());
    kept.sort_by_key(|&at| Reverse(stacks.nodes[at].total_ns));
    kept.truncate(MOST_FRAMES);
    let mut named = Vec::from_iter(kept.into_iter().map(|at| {
        let frame = &stacks.frames[stacks.nodes[at].frame];
        (at, names.number(&frame.name.as_str().into(), sort(frame)))
    }));
    named.sort_unstable();
    let rows = Value::from_iter(named.into_iter().map(|(at, name)| {
        let StackNode { depth, total_ns, count, .. } = stacks.nodes[at];
        json!({ "depth": depth, "name": name, "total": total_ns, "count": count })
    }));
    json!({ "rows": rows, "count": stacks.nodes.len(), "total": stacks.total_ns() })
}

fn sort(frame: &StackFrame) -> Sort {
    match frame.kind {
        FrameKind::Range => Sort::Range,
        FrameKind::Python => Sort::Python,
        FrameKind::Operator => Sort::Operator,
        FrameKind::Kernel => Sort::of_kernel(&frame.name),
        FrameKind::Copy => Sort::Copy,
        FrameKind::Other => Sort::Call,
    }
}
