//! One thread of the host, as the walk passes through its ranges and calls.

use super::frame::{Frame, OpenFrame, Path};
use super::labels::{Label, Role};

/// What is nested deeper than these counts as part of what it is in.
const DEEPEST_RANGE: usize = 64;
const DEEPEST_CALL: usize = 256;

/// What a thread is in: the outermost call into a GPU library, or else its innermost code or range.
#[derive(Clone, Copy)]
pub enum HostActivity {
    Call(Role, Label),
    Code(Option<Label>),
}

/// Is told how threads spend their time, for as long as it asks to be.
pub trait Observer {
    /// What it keeps with each thread.
    type State: Default;

    fn is_watching(state: &Self::State) -> bool;

    /// The thread was in `activity` from the last time that it was told of, up to `until`.
    fn observe(&mut self, state: &mut Self::State, activity: HostActivity, until: u64);
}

/// For a walk that only looks up ranges.
impl Observer for () {
    type State = ();

    fn is_watching((): &()) -> bool {
        false
    }

    fn observe(&mut self, (): &mut (), _: HostActivity, _: u64) {}
}

#[derive(Clone, Copy)]
struct StackItem {
    frame: OpenFrame,
    end: u64,
    /// The earliest end of this and all that it is in. Ranges of two domains need not nest.
    soonest: u64,
}

#[derive(Default)]
struct Stack(Vec<StackItem>);

impl Stack {
    fn soonest(&self) -> u64 {
        self.0.last().map_or(u64::MAX, |open| open.soonest)
    }

    fn push(&mut self, open: StackItem, deepest: usize) {
        if self.0.len() < deepest {
            self.0.push(StackItem { soonest: open.end.min(self.soonest()), ..open });
        }
    }

    fn close(&mut self, now: u64) {
        while self.0.pop_if(|open| open.end <= now).is_some() {}
        if self.soonest() <= now {
            let all = std::mem::take(&mut self.0);
            all.into_iter().filter(|it| it.end > now).for_each(|it| self.push(it, usize::MAX));
        }
    }
}

/// The ranges and calls that one thread has open. `S` is an [`Observer`]'s state.
#[derive(Default)]
pub struct Thread<S> {
    now: u64,
    /// How many ranges and calls it has begun.
    pub serial: u64,
    /// The ranges of the thread that this one works for.
    pub inherited: Vec<OpenFrame>,
    ranges: Stack,
    /// Operators and Python functions.
    code: Stack,
    /// Those of them that are the user's own lines.
    own: Stack,
    /// The outermost call into a GPU library. Those inside it are its own business.
    call: Option<(Frame, Role)>,
    /// The latest such call that waited for the GPU.
    pub last_wait: Option<Frame>,
    /// During a capture on one stream, the ranges and code at each call that has added a node.
    pub captured: Option<Vec<Path>>,
    pub state: S,
}

impl<S> Thread<S> {
    /// The thread must have been advanced to its start.
    pub fn open(&mut self, frame: Frame, role: Role) {
        self.serial += 1;
        let opened = OpenFrame { label: frame.label, thread: frame.thread, serial: self.serial };
        let open = StackItem { frame: opened, end: frame.end, soonest: frame.end };
        match role {
            Role::Range | Role::Step => self.ranges.push(open, DEEPEST_RANGE),
            Role::HostCode => self.code.push(open, DEEPEST_CALL),
            Role::OwnLine => [&mut self.code, &mut self.own]
                .into_iter()
                .for_each(|it| it.push(open, DEEPEST_CALL)),
            _ if self.call.is_none() => self.enter(frame, role),
            _ => {}
        }
    }

    fn enter(&mut self, frame: Frame, role: Role) {
        self.call = Some((frame, role));
        match role {
            Role::Wait | Role::BlockingCopy => self.last_wait = Some(frame),
            Role::BeginCapture => self.captured = Some(Vec::new()),
            Role::JoinStreams => self.captured = None,
            Role::Launch | Role::Copy if self.captured.is_some() => {
                let path = self.ranges().chain(self.code()).collect();
                self.captured.get_or_insert_default().push(path);
            }
            _ => {}
        }
    }

    /// Moves on to `time`. The observer is told what the thread does on the way.
    pub fn advance<O: Observer<State = S>>(&mut self, time: u64, observer: &mut O) {
        self.close(self.now);
        while O::is_watching(&self.state) && self.now < time {
            let call_end = self.call.map_or(u64::MAX, |(call, _)| call.end);
            let until = time.min(call_end).min(self.ranges.soonest()).min(self.code.soonest());
            let activity = self.activity();
            observer.observe(&mut self.state, activity, until);
            self.close(until);
        }
        self.close(time);
    }

    fn close(&mut self, now: u64) {
        self.now = now;
        self.ranges.close(now);
        self.code.close(now);
        self.own.close(now);
        self.call.take_if(|(call, _)| call.end <= now);
    }

    /// From the outermost.
    pub fn ranges(&self) -> impl DoubleEndedIterator<Item = OpenFrame> {
        self.inherited.iter().copied().chain(self.ranges.0.iter().map(|open| open.frame))
    }

    pub fn code(&self) -> impl DoubleEndedIterator<Item = OpenFrame> {
        self.code.0.iter().map(|open| open.frame)
    }

    pub fn is_in_collective(&self) -> bool {
        matches!(self.call, Some((_, Role::Collective)))
    }

    fn activity(&self) -> HostActivity {
        let code = self.own.0.last().or(self.code.0.last()).map(|open| open.frame);
        let innermost = || code.or_else(|| self.ranges().next_back());
        match self.call {
            Some((call, role)) => HostActivity::Call(role, call.label),
            None => HostActivity::Code(innermost().map(|open| open.label)),
        }
    }
}
