//! A process's threads, as a walk passes through their ranges and calls.

use foldhash::HashMap;
use wavetap_model::Process;

use crate::autograd::Autograd;
use crate::labels::Role;
use crate::records::Frame;
use crate::thread::{Accounts, Thread};

pub struct Threads {
    all: HashMap<u32, Thread>,
    autograd: Autograd,
}

impl Threads {
    pub fn of(process: &Process) -> Threads {
        Threads { all: HashMap::default(), autograd: Autograd::of(process) }
    }

    /// A thread, moved on to `time`.
    pub fn at(&mut self, id: u32, time: u64, accounts: &mut impl Accounts) -> &mut Thread {
        let thread = self.all.entry(id).or_default();
        thread.advance(time, accounts);
        thread
    }

    /// The thread that is about to open `frame`, with the ranges of any that it works for.
    pub fn before(
        &mut self,
        frame: Frame,
        role: Role,
        accounts: &mut impl Accounts,
    ) -> &mut Thread {
        let Some(caller) = self.autograd.caller(frame, role, &self.all) else {
            return self.at(frame.thread, frame.start, accounts);
        };
        let ranges = self.at(caller, frame.start, accounts).ranges().collect();
        let thread = self.all.entry(frame.thread).or_default();
        thread.inherited = ranges;
        thread.advance(frame.start, accounts);
        thread
    }

    pub fn finish(&mut self, accounts: &mut impl Accounts) {
        self.all.values_mut().for_each(|thread| thread.advance(u64::MAX, accounts));
    }
}
