//! Attribution for a writer that numbers ranges itself, and stores which one each event is in.

use std::cmp::Reverse;
use std::mem;

use foldhash::HashMap;
use wavetap_model::{Direction, Event, Graph, GraphNode, MarkerShape, Process, Span, Tid};

use super::frame::Frame;
use super::graphs::Graphs;
use super::labels::{Label, Labels, Role};
use super::thread::Thread;
use super::threads::Threads;

/// The token of an event of which nothing has to be remembered.
const PLAIN: u32 = u32::MAX;
const MARK: u32 = 0;
const STARTED: u32 = 1;

/// Here a range's label is its number, and all calls have this one.
const CALL: Label = Label(u32::MAX);

/// It first [sees](EnclosingRanges::see) all of a process's events, in any order. It is then given the
/// ranges and calls by their start: ranges before calls, and from the longest.
pub struct EnclosingRanges {
    labels: Labels,
    threads: Threads<()>,
    graphs: Graphs,
    /// Once the walk has begun, the next is last.
    steps: Vec<Graph>,
    is_walking: bool,
    nodes: Vec<(u64, u64)>,
    tokens: HashMap<(u64, u64), u32>,
}

impl EnclosingRanges {
    pub fn of(process: &Process) -> EnclosingRanges {
        EnclosingRanges {
            labels: Labels::default(),
            threads: Threads::of(process),
            graphs: Graphs::default(),
            steps: Vec::new(),
            is_walking: false,
            nodes: Vec::new(),
            tokens: HashMap::default(),
        }
    }

    /// Gives a token, which stands for what was learnt from the event: a marker's shape, what
    /// a call does, or which node of a graph the work is. The other methods take it back.
    pub fn see(&mut self, event: &Event) -> u32 {
        match event {
            Event::Marker(marker) if marker.shape == MarkerShape::Mark => MARK,
            Event::Marker(marker) if marker.shape == MarkerShape::ProcessRange => STARTED,
            Event::Call(call) => self.labels.call(call).0,
            Event::Kernel(kernel) if kernel.timed => self.node(kernel.node),
            Event::Transfer(copy) if copy.direction != Direction::HostToHost => {
                self.node(copy.node)
            }
            Event::Graph(step) => {
                self.steps.push(step.clone());
                PLAIN
            }
            _ => PLAIN,
        }
    }

    fn node(&mut self, node: Option<GraphNode>) -> u32 {
        let Some(GraphNode { executable, node }) = node else { return PLAIN };
        *self.tokens.entry((executable.0, node.0)).or_insert_with_key(|&node| {
            self.graphs.count(node);
            self.nodes.push(node);
            self.nodes.len() as u32 - 1
        })
    }

    /// Opens a range under `number`, unless it is a mark, and gives the one that it is in.
    pub fn range(&mut self, thread: Tid, span: Span, token: u32, number: u32) -> Option<u32> {
        let role = (token != MARK).then_some(Role::Range);
        let frame = Frame::new(span, thread.0, Label(number));
        self.begin(Frame { is_started: token == STARTED, ..frame }, role)
    }

    /// Gives the range that a call is in.
    pub fn call(&mut self, thread: Tid, span: Span, token: u32) -> Option<u32> {
        self.begin(Frame::new(span, thread.0, CALL), Some(self.labels.role(Label(token))))
    }

    /// After the walk: the range that a graph's kernel or copy was captured in.
    pub fn capture(&mut self, token: u32) -> Option<u32> {
        self.take_steps(|_| true);
        let path = self.graphs.path(*self.nodes.get(token as usize)?);
        path.iter().rfind(|open| open.label != CALL).map(|open| open.label.0)
    }

    fn begin(&mut self, frame: Frame, role: Option<Role>) -> Option<u32> {
        self.take_steps(|step| step.span.start.0 < frame.start);
        let thread = match role {
            Some(role) => self.threads.before(frame, role, &mut ()),
            None => self.threads.at(frame.thread, frame.start, &mut ()),
        };
        let around = thread.ranges().next_back().map(|open| open.label.0);
        role.into_iter().for_each(|role| thread.open(frame, role));
        around
    }

    fn take_steps(&mut self, is_due: impl Fn(&Graph) -> bool) {
        if !mem::replace(&mut self.is_walking, true) {
            self.steps.reverse();
            self.steps.sort_by_key(|step| Reverse(step.span.start));
        }
        while let Some(Graph { span, origin, step }) = self.steps.pop_if(|step| is_due(step)) {
            let mut nobody = Thread::default();
            let thread = origin
                .thread
                .map_or(&mut nobody, |id| self.threads.at(id.0, span.start.0, &mut ()));
            self.graphs.step(step, thread.ranges().collect(), &mut thread.captured);
        }
    }
}
