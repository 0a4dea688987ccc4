//! The frames of the flame graph.

use std::cmp::Reverse;

use serde_json::{Value, json};
use wavetap_answers::{FrameKind, StackNode, Stacks};

use crate::names::{Names, Sort};

const MOST_FRAMES: usize = 20_000;

pub fn of(stacks: &Stacks, names: &mut Names) -> Value {
    // The widest, and of equals the first: so a frame is kept only if those above it are.
    let mut kept = Vec::from_iter(0..stacks.nodes.len());
    kept.sort_by_key(|&at| Reverse(stacks.nodes[at].total_ns));
    kept.truncate(MOST_FRAMES);
    kept.sort_unstable();
    let row = |at: usize| {
        let StackNode { depth, frame, total_ns, count } = stacks.nodes[at];
        let frame = &stacks.frames[frame];
        let sort = match frame.kind {
            FrameKind::Range => Sort::Range,
            FrameKind::Python => Sort::Python,
            FrameKind::Operator => Sort::Operator,
            FrameKind::Kernel => Sort::of_kernel(&frame.name),
            FrameKind::Copy => Sort::Copy,
            FrameKind::Other => Sort::Call,
        };
        let name = names.number(&frame.name.as_str().into(), sort);
        json!({ "depth": depth, "name": name, "total": total_ns, "count": count })
    };
    let rows = Value::from_iter(kept.into_iter().map(row));
    json!({ "rows": rows, "count": stacks.nodes.len(), "total": stacks.total_ns() })
}
