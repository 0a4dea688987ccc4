//! The frames that one thread has open.

use super::frame::{Frame, OpenFrame};
use super::labels::Role;

/// Some tracers round times to microseconds, which lets a range outlast the one that it is in.
const ROUNDING: u64 = 2000;

#[derive(Clone, Copy)]
struct Item {
    frame: OpenFrame,
    end: u64,
    /// The earliest end of this and all that it is in. Ranges need not nest.
    soonest: u64,
    is_started: bool,
    /// A profiler's steps cut through a program's ranges, and are no tasks.
    may_be_task: bool,
    is_task: bool,
    /// Until then, work may as well be another task's.
    doubtful_until: u64,
}

/// From the outermost.
#[derive(Default)]
pub struct Stack(Vec<Item>);

impl Stack {
    pub fn soonest(&self) -> u64 {
        self.0.last().map_or(u64::MAX, |open| open.soonest)
    }

    /// Those that work which is launched `now` is known to be in.
    pub fn frames(&self, now: u64) -> impl DoubleEndedIterator<Item = OpenFrame> {
        self.0.iter().filter(move |open| open.doubtful_until <= now).map(|open| open.frame)
    }

    pub fn push(&mut self, frame: Frame, role: Role, serial: u64, deepest: usize) {
        if self.0.len() >= deepest {
            return;
        }
        let mut item = Item {
            frame: OpenFrame {
                label: frame.label,
                thread: frame.thread,
                serial,
                inputs: frame.inputs,
            },
            end: frame.end,
            soonest: frame.end.min(self.soonest()),
            is_started: frame.is_started,
            may_be_task: role == Role::Range,
            is_task: false,
            doubtful_until: 0,
        };
        if item.may_be_task && (item.is_started || item.soonest < item.end) {
            self.find_other_tasks(&mut item, frame.start);
        }
        self.0.push(item);
    }

    /// Asynchronous tasks take turns on one thread, so their ranges overlap without nesting, and
    /// nothing says whose turn it is. Work under several counts once if they have one name, and
    /// otherwise for none of them.
    fn find_other_tasks(&mut self, new: &mut Item, start: u64) {
        let slack = ROUNDING.max((new.end - start) / 100);
        let is_started = new.is_started;
        for old in self.0.iter_mut().filter(|old| old.may_be_task && old.is_started == is_started) {
            let is_namesake = old.frame.label == new.frame.label;
            let crosses = new.end.saturating_sub(old.end) > slack && old.end - start > ROUNDING;
            if crosses || is_started && (is_namesake || old.is_task) {
                let common_end = old.end.min(new.end);
                old.is_task = true;
                new.is_task = true;
                old.doubtful_until = old.doubtful_until.max(common_end);
                if !is_namesake {
                    new.doubtful_until = new.doubtful_until.max(common_end);
                }
            }
        }
    }

    pub fn close(&mut self, now: u64) {
        while self.0.pop_if(|open| open.end <= now).is_some() {}
        if self.soonest() <= now {
            self.0.retain(|open| open.end > now);
            let mut soonest = u64::MAX;
            for open in &mut self.0 {
                soonest = soonest.min(open.end);
                open.soonest = soonest;
            }
        }
    }
}
