//! Switches CUPTI's records and callbacks on and off, as the process is paused and resumed.

use std::mem;

use wavetap_wire::TraceDomain;

use super::Tracer;
use super::calls::Callbacks;
use super::layout::kind;
use crate::lock;
use crate::state::thread;
use crate::tracing::pause;

/// What is switched on.
#[derive(Default)]
pub struct Enabled {
    /// Those of calls and of work.
    records: bool,
    /// Those of calls. They outlast the records.
    callbacks: Option<Callbacks>,
    has_paused: bool,
    whole_graphs: bool,
    is_over: bool,
}

impl Tracer {
    pub(super) fn start_recording(&self) -> Result<(), String> {
        self.calls.iter().try_for_each(|it| it.set_ready(&self.cupti, true))?;
        self.follow_pauses()
    }

    pub(super) fn stop_recording(&self) {
        lock(&self.enabled).is_over = true;
        let _ = self.follow_pauses();
        let _ = self.calls.iter().try_for_each(|it| it.set_ready(&self.cupti, false));
        if mem::take(&mut lock(&self.enabled).whole_graphs) {
            let _ = self.cupti.set_kind(kind::GRAPH, false);
        }
        self.paging.end(&self.cupti);
    }

    /// Has each run of a graph recorded as a whole, for good. That slows every single launch, so it waits
    /// for the first graph. It can't wait longer: to enable it after a graph was made crashed CUPTI 13.0.
    pub(super) fn follow_graphs(&self) {
        let mut enabled = lock(&self.enabled);
        if !enabled.is_over
            && !mem::replace(&mut enabled.whole_graphs, true)
            && let Err(why) = self.cupti.set_kind(kind::GRAPH, true)
        {
            thread::warn(format!("Graphs are recorded only in the windows: {why}."));
        }
    }

    /// The pause is read under the lock, so that one thread can't undo another's newer change.
    pub(super) fn follow_pauses(&self) -> Result<(), String> {
        let mut enabled = lock(&self.enabled);
        let on = !enabled.is_over && !pause::is_process_paused();
        enabled.has_paused |= !on;
        let set_callbacks =
            |some, on| self.subscription.set_calls(&self.cupti, self.calls, some, on);
        if on && enabled.callbacks.is_none() {
            let may_pause = enabled.has_paused || pause::is_planned();
            let callbacks = if may_pause { Callbacks::Driver } else { Callbacks::Watched };
            set_callbacks(*enabled.callbacks.insert(callbacks), true);
        }
        let turns_off = !on && enabled.records;
        if turns_off && !enabled.is_over && enabled.callbacks != Some(Callbacks::All) {
            let had_no_gate = enabled.callbacks == Some(Callbacks::Watched);
            set_callbacks(*enabled.callbacks.insert(Callbacks::All), true);
            // With no context yet, no thread can be in a call that matters.
            if had_no_gate && self.subscription.is_live() && !lock(&self.default_streams).is_empty()
            {
                self.first_pause.note_gate();
            }
        }
        self.paging.set_recording(on);
        if on {
            self.late_pauses.end();
        }
        let is_unsure = !enabled.is_over && self.first_pause.may_have_uncounted_calls();
        let closed = (turns_off && !is_unsure).then(|| self.gate.close());
        let is_safe = !turns_off
            || closed.is_some() && (!self.subscription.is_live() || self.gate.is_empty());
        if !is_safe && !enabled.is_over {
            self.late_pauses.begin();
            return Ok(());
        }
        if mem::replace(&mut enabled.records, on) != on {
            self.set_records(on)?;
        }
        let is_unwanted = !on && enabled.callbacks.is_some();
        let may_go = self.gate.await_lone_thread(is_unwanted) || is_unwanted && enabled.is_over;
        if let Some(callbacks) = enabled.callbacks.filter(|_| may_go) {
            let _closed = closed.unwrap_or_else(|| self.gate.close());
            if self.gate.is_empty() {
                set_callbacks(callbacks, false);
                // A call that has come to the gate meanwhile needs its exit.
                match self.gate.is_empty() {
                    true => enabled.callbacks = None,
                    false => set_callbacks(callbacks, true),
                }
            }
        }
        Ok(())
    }

    /// So that no work lacks its call, calls are the first on and the last off.
    fn set_records(&self, on: bool) -> Result<(), String> {
        let calls = || self.calls.iter().try_for_each(|it| it.set_recording(&self.cupti, on));
        let work = || self.set_work(on);
        if on { calls().and_then(|()| work()) } else { work().and_then(|()| calls()) }
    }

    fn set_work(&self, on: bool) -> Result<(), String> {
        // Only its work says which executable a launch was of.
        let graphs = TraceDomain::GraphLaunches;
        let kinds = [
            (TraceDomain::Kernels | graphs, kind::KERNEL),
            (TraceDomain::Copies | graphs, kind::COPY),
            (TraceDomain::Copies | graphs, kind::PEER_COPY),
            (TraceDomain::Copies | graphs, kind::FILL),
            (TraceDomain::Allocations.into(), kind::MEMORY),
        ];
        for (_, kind) in
            kinds.into_iter().filter(|&(users, _)| !self.trace_domains.is_disjoint(users))
        {
            self.cupti.set_kind(kind, on)?;
        }
        Ok(())
    }
}
