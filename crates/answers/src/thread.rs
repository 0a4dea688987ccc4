//! One thread of the host, as the walk passes through its ranges and calls.

use crate::graphs::Path;
use crate::idle::{Cause, Doing, OpenGap};
use crate::labels::Role;
use crate::ranges::Opening;
use crate::records::{CollectiveCall, Frame};

/// What is nested deeper than these counts as part of what it is in.
const DEEPEST_RANGE: usize = 64;
const DEEPEST_CALL: usize = 256;

/// Where the time that a thread spends in gaps is entered.
pub trait Accounts {
    /// Says whether the gap is still open.
    fn charge(&mut self, gap: &mut OpenGap, doing: Doing, until: u64) -> bool;
}

/// For a walk that opens no gaps.
impl Accounts for () {
    fn charge(&mut self, _: &mut OpenGap, _: Doing, _: u64) -> bool {
        false
    }
}

#[derive(Clone, Copy)]
struct Open {
    opening: Opening,
    end: u64,
    /// The earliest end of this and all that it is in. Ranges of two domains need not nest.
    soonest: u64,
}

#[derive(Default)]
struct Stack(Vec<Open>);

impl Stack {
    fn soonest(&self) -> u64 {
        self.0.last().map_or(u64::MAX, |open| open.soonest)
    }

    fn push(&mut self, open: Open, deepest: usize) {
        if self.0.len() < deepest {
            self.0.push(Open { soonest: open.end.min(self.soonest()), ..open });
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

#[derive(Default)]
pub struct Thread {
    now: u64,
    /// How many ranges and calls it has begun.
    pub serial: u64,
    /// The ranges of the thread that this one works for.
    pub inherited: Vec<Opening>,
    ranges: Stack,
    /// Operators and Python functions.
    code: Stack,
    /// Those of them that are the user's own lines.
    own: Stack,
    /// The outermost call into a GPU library. Those inside it are its own business.
    call: Option<(Frame, Role)>,
    /// The latest such call that waited for the GPU.
    pub last_wait: Option<Frame>,
    pub last_collective: Option<CollectiveCall>,
    /// During a capture on one stream, the ranges and code at each call that has added a node.
    pub captured: Option<Vec<Path>>,
    /// The gaps that work from this thread will end.
    pub gaps: Vec<OpenGap>,
}

impl Thread {
    /// The thread must have been advanced to its start.
    pub fn open(&mut self, frame: Frame, role: Role) {
        self.serial += 1;
        let opening = Opening { label: frame.label, thread: frame.thread, serial: self.serial };
        let open = Open { opening, end: frame.end, soonest: frame.end };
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

    /// Moves on to `time`. What the thread does on the way is charged to its gaps.
    pub fn advance(&mut self, time: u64, accounts: &mut impl Accounts) {
        self.close(self.now);
        while !self.gaps.is_empty() && self.now < time {
            let call_end = self.call.map_or(u64::MAX, |(call, _)| call.end);
            let until = time.min(call_end).min(self.ranges.soonest()).min(self.code.soonest());
            let doing = self.doing();
            self.gaps.retain_mut(|gap| accounts.charge(gap, doing, until));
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
    pub fn ranges(&self) -> impl DoubleEndedIterator<Item = Opening> {
        self.inherited.iter().copied().chain(self.ranges.0.iter().map(|open| open.opening))
    }

    pub fn code(&self) -> impl DoubleEndedIterator<Item = Opening> {
        self.code.0.iter().map(|open| open.opening)
    }

    pub fn is_in_collective(&self) -> bool {
        matches!(self.call, Some((_, Role::Collective)))
    }

    fn doing(&self) -> Doing {
        let code = self.own.0.last().or(self.code.0.last()).map(|open| open.opening);
        let innermost = || code.or_else(|| self.ranges().next_back());
        match self.call {
            Some((call, role)) => (Cause::of(role), Some(call.label)),
            None => (Cause::HostCode, innermost().map(|open| open.label)),
        }
    }
}
