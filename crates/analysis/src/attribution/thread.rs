//! One thread of the host, as the walk passes through its ranges and calls.

use super::frame::{Frame, OpenFrame, Path};
use super::labels::{Label, Role};
use super::stack::Stack;

/// What is nested deeper than these counts as part of what it is in.
const DEEPEST_RANGE: usize = 64;
const DEEPEST_CALL: usize = 256;

/// What a thread is in: the outermost call into a GPU library, or else code.
#[derive(Clone, Copy)]
pub enum HostActivity {
    Call(Role, Label),
    Code {
        /// The user's own line, or else `innermost`, or else the innermost range.
        place: Option<Label>,
        /// The innermost operator or function, be that the user's or a library's.
        innermost: Option<Label>,
    },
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
        let serial = self.serial;
        match role {
            Role::Range | Role::Step => self.ranges.push(frame, role, serial, DEEPEST_RANGE),
            Role::HostCode => self.code.push(frame, role, serial, DEEPEST_CALL),
            Role::OwnLine => {
                self.code.push(frame, role, serial, DEEPEST_CALL);
                self.own.push(frame, role, serial, DEEPEST_CALL);
            }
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
        self.inherited.iter().copied().chain(self.ranges.frames(self.now))
    }

    pub fn code(&self) -> impl DoubleEndedIterator<Item = OpenFrame> {
        self.code.frames(self.now)
    }

    /// When the call that it is in began, unless that is a launch.
    pub fn in_call_since(&self) -> Option<u64> {
        self.call.filter(|it| it.1 != Role::Launch).map(|(call, _)| call.start)
    }

    pub fn is_in_collective(&self) -> bool {
        matches!(self.call, Some((_, Role::Collective)))
    }

    /// The user's own line if there is one, and otherwise the innermost operator or function.
    pub fn innermost_code(&self) -> Option<OpenFrame> {
        self.own.frames(self.now).next_back().or_else(|| self.code().next_back())
    }

    fn activity(&self) -> HostActivity {
        if let Some((call, role)) = self.call {
            return HostActivity::Call(role, call.label);
        }
        let place = self.innermost_code().or_else(|| self.ranges().next_back());
        let innermost = self.code().next_back();
        HostActivity::Code {
            place: place.map(|it| it.label),
            innermost: innermost.map(|it| it.label),
        }
    }
}
