//! The ranges that an analysis puts work in, for those who number ranges themselves.

use std::cmp::Reverse;
use std::mem;

use foldhash::HashMap;
use wavetap_model::{Direction, Event, Graph, GraphNode, Span, Tid};

use crate::gather::frame;
use crate::graphs::Graphs;
use crate::labels::{Label, Labels, Role};
use crate::thread::Thread;

/// It first [sees](Enclosing::see) all of a process's events, in any order. It is then given the
/// ranges and calls by their start: ranges before calls, and from the longest.
#[derive(Default)]
pub struct Enclosing {
    labels: Labels,
    threads: HashMap<Tid, Thread>,
    graphs: Graphs,
    /// Once the walk has begun, the next is last.
    steps: Vec<Graph>,
    is_walking: bool,
    nodes: Vec<(u64, u64)>,
    notes: HashMap<(u64, u64), u32>,
}

impl Enclosing {
    /// Gives a note, which has to come back with the event.
    pub fn see(&mut self, event: &Event) -> u32 {
        match event {
            Event::Call(call) => self.labels.call(call).0,
            Event::Kernel(kernel) if kernel.timed => self.node(kernel.node),
            Event::Transfer(copy) if copy.direction != Direction::HostToHost => {
                self.node(copy.node)
            }
            Event::Graph(step) => {
                self.steps.push(step.clone());
                self.node(None)
            }
            _ => self.node(None),
        }
    }

    fn node(&mut self, node: Option<GraphNode>) -> u32 {
        let Some(GraphNode { executable, node }) = node else { return u32::MAX };
        *self.notes.entry((executable.0, node.0)).or_insert_with_key(|&node| {
            self.graphs.count(node);
            self.nodes.push(node);
            self.nodes.len() as u32 - 1
        })
    }

    /// Opens a range under `number`, and gives the one that it is in. A mark ends at once.
    pub fn range(&mut self, thread: Tid, span: Span, number: u32) -> Option<u32> {
        self.open(thread, span, Label(number), Role::Range)
    }

    /// Gives the range that a call is in.
    pub fn call(&mut self, thread: Tid, span: Span, note: u32) -> Option<u32> {
        self.open(thread, span, Label(note), self.labels.role(Label(note)))
    }

    /// After the walk: the range that a graph's kernel or copy was captured in.
    pub fn capture(&mut self, note: u32) -> Option<u32> {
        self.take_steps(|_| true);
        let path = self.graphs.path(*self.nodes.get(note as usize)?);
        path.last().map(|open| open.label.0)
    }

    fn open(&mut self, id: Tid, span: Span, label: Label, role: Role) -> Option<u32> {
        self.take_steps(|step| step.span.start < span.start);
        let thread = self.threads.entry(id).or_default();
        thread.advance(span.start.0, |_, _, _| false);
        let around = thread.ranges().next_back().map(|open| open.label.0);
        // Captured paths are to hold only ranges.
        if role != Role::HostCode {
            thread.open(frame(span, id.0, label), role);
        }
        around
    }

    fn take_steps(&mut self, is_due: impl Fn(&Graph) -> bool) {
        if !mem::replace(&mut self.is_walking, true) {
            self.steps.reverse();
            self.steps.sort_by_key(|step| Reverse(step.span.start));
        }
        while let Some(Graph { span, origin, step }) = self.steps.pop_if(|step| is_due(step)) {
            let mut nobody = Thread::default();
            let thread =
                origin.thread.map_or(&mut nobody, |id| self.threads.entry(id).or_default());
            thread.advance(span.start.0, |_, _, _| false);
            self.graphs.step(step.into(), thread.ranges().collect(), &mut thread.captured);
        }
    }
}
