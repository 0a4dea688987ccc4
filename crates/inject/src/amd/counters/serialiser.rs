//! Lets each counted kernel have its GPU to itself, since counters count all that runs.
//!
//! Before every kernel go two barriers: one says that it is ready, and the next waits to be let go.
//! Turns go by readiness and not by submission, because a kernel that was submitted first may be
//! waiting for an event on another queue. Kernels that are not counted run beside one another.

use std::collections::{BTreeMap, VecDeque};

use wavetap_wire::counters::Instances;

use super::{NextPoll, Program};
use crate::amd::hsa::{Functions, Packet, Signal};

/// What a turn's `stage` is, as the hardware counts it down.
const SUBMITTED: i64 = 2;
const READY: i64 = 1;
const DONE: i64 = 0;

/// How a kernel is counted, and for whom.
pub trait CountedKernel {
    fn program(&self) -> &Program;
    fn finish(self, dispatch: u64, inputs: Vec<Instances>);
    fn give_up(self);
}

/// Holds back one GPU's kernels, so that each that is counted runs alone.
pub struct Serialiser<C> {
    /// By queue. Only the first of each can be ready or running.
    lanes: BTreeMap<u32, VecDeque<WaitingKernel<C>>>,
    spare: Vec<Signal>,
}

struct WaitingKernel<C> {
    dispatch: u64,
    counting: Option<C>,
    stage: Signal,
    go: Signal,
    is_running: bool,
}

impl<C> Default for Serialiser<C> {
    fn default() -> Self {
        Serialiser { lanes: BTreeMap::new(), spare: Vec::new() }
    }
}

impl<C: CountedKernel> Serialiser<C> {
    pub fn is_empty(&self) -> bool {
        self.lanes.values().all(VecDeque::is_empty)
    }

    /// `None` if there are no signals to be had.
    pub fn enter(
        &mut self,
        hsa: &Functions,
        queue: u32,
        dispatch: u64,
        counting: Option<C>,
        kernel: Packet,
    ) -> Option<Vec<Packet>> {
        let stage = self.signal(hsa, SUBMITTED)?;
        let go = self.signal(hsa, 1)?;
        let mut packets = vec![Packet::barrier(0, stage), Packet::barrier(go, 0)];
        match counting.as_ref().map(C::program) {
            Some(program) => {
                packets.extend([program.start, kernel.after_all(), program.read, program.stop])
            }
            None => packets.push(kernel),
        }
        packets.push(Packet::barrier(0, stage));
        let turn = WaitingKernel { dispatch, counting, stage, go, is_running: false };
        self.lanes.entry(queue).or_default().push_back(turn);
        Some(packets)
    }

    fn signal(&mut self, hsa: &Functions, value: i64) -> Option<Signal> {
        let signal = self.spare.pop().or_else(|| hsa.new_signal(false))?;
        // SAFETY: the signal is ours, and no packet has it.
        unsafe { (hsa.signal_silent_store_relaxed)(signal, value) };
        Some(signal)
    }

    pub fn advance(&mut self, hsa: &Functions) -> NextPoll {
        match self.retire(hsa) | self.admit(hsa) {
            true => NextPoll::Moved,
            false if self.is_empty() => NextPoll::IDLE,
            false => NextPoll::Waiting,
        }
    }

    /// A program has one buffer for its results, so they are read before the next kernel is let go.
    fn retire(&mut self, hsa: &Functions) -> bool {
        let spare = self.spare.len();
        for lane in self.lanes.values_mut() {
            let Some(turn) = lane.pop_front_if(|turn| turn.stage(hsa) == DONE) else { continue };
            if let Some(counting) = turn.counting {
                let inputs = counting.program().results();
                counting.finish(turn.dispatch, inputs);
            }
            self.spare.extend([turn.stage, turn.go]);
        }
        self.spare.len() > spare
    }

    fn admit(&mut self, hsa: &Functions) -> bool {
        let firsts = self.lanes.values_mut().filter_map(VecDeque::front_mut);
        let (running, mut ready): (Vec<_>, Vec<_>) = firsts.partition(|turn| turn.is_running);
        if running.iter().any(|turn| turn.counting.is_some()) {
            return false;
        }
        ready.retain(|turn| turn.stage(hsa) == READY);
        ready.sort_by_key(|turn| turn.dispatch);
        if running.is_empty() && ready.first().is_some_and(|oldest| oldest.counting.is_some()) {
            ready.truncate(1);
        } else {
            ready.retain(|turn| turn.counting.is_none());
        }
        ready.iter_mut().for_each(|turn| turn.let_go(hsa));
        !ready.is_empty()
    }

    /// Of one queue, or of all. The signals are left to the hardware.
    pub fn give_up(&mut self, hsa: &Functions, queue: Option<u32>) {
        self.retire(hsa);
        let lanes = self.lanes.extract_if(.., |&lane, _| queue.is_none_or(|queue| queue == lane));
        for mut turn in lanes.flat_map(|(_, lane)| lane) {
            turn.let_go(hsa);
            turn.counting.into_iter().for_each(C::give_up);
        }
    }
}

impl<C> WaitingKernel<C> {
    fn stage(&self, hsa: &Functions) -> i64 {
        // SAFETY: the signal is ours and live.
        unsafe { (hsa.signal_load_scacquire)(self.stage) }
    }

    fn let_go(&mut self, hsa: &Functions) {
        self.is_running = true;
        // SAFETY: the signal is ours and live.
        unsafe { (hsa.signal_store_screlease)(self.go, 0) };
    }
}
