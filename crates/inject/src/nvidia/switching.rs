//! Switches CUPTI's records and callbacks on and off, as the process is paused and resumed.

use std::mem;

use wavetap_wire::TraceDomain;

use super::Tracer;
use super::calls::{Callbacks, Calls};
use super::layout::kind;
use crate::lock;
use crate::state::thread;
use crate::tracing::pause;

/// What is switched on.
#[derive(Default)]
pub struct Enabled {
    work: bool,
    calls: bool,
    /// Whether calls were enabled while the driver initialised.
    is_primed: bool,
    /// Those of calls. They outlast the others.
    callbacks: Option<Callbacks>,
    has_paused: bool,
    whole_graphs: bool,
    is_over: bool,
}

impl Tracer {
    pub(super) fn stop_recording(&self) {
        lock(&self.enabled).is_over = true;
        let _ = self.follow_pauses(false);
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

    /// `is_early` is for while the driver initialises. The pause is read under the lock, so that
    /// one thread can't undo another's newer change.
    pub(super) fn follow_pauses(&self, is_early: bool) -> Result<(), String> {
        let mut enabled = lock(&self.enabled);
        let on = !enabled.is_over && !pause::is_process_paused();
        enabled.has_paused |= !on;
        // Windows come again and again, so they are worth priming for.
        let is_priming = self.trace_domains.contains(TraceDomain::WholeGraphs)
            && !enabled.is_over
            && lock(&self.default_streams).is_empty();
        let calls = on || is_priming && (is_early || enabled.calls);
        enabled.is_primed = (enabled.is_primed || is_early && calls) && !enabled.is_over;
        let set_callbacks =
            |some, on| self.subscription.set_calls(&self.cupti, self.calls, some, on);
        let [driver, _] = self.calls;
        let gated =
            if driver.enables_all(enabled.is_primed) { Callbacks::All } else { Callbacks::Needed };
        if calls && enabled.callbacks.is_none() {
            let may_pause = enabled.has_paused || pause::is_planned();
            let callbacks = if may_pause { gated } else { Callbacks::Watched };
            set_callbacks(*enabled.callbacks.insert(callbacks), true);
        }
        // With no context yet, no thread can be in a call that matters.
        if !on
            && !enabled.is_over
            && enabled.calls
            && enabled.callbacks == Some(Callbacks::Watched)
            && self.subscription.is_live()
            && !lock(&self.default_streams).is_empty()
        {
            set_callbacks(*enabled.callbacks.insert(gated), true);
            self.first_pause.note_gate();
        }
        self.paging.set_recording(on);
        if on {
            self.late_pauses.end();
        }
        let turns_off = !on && enabled.work || !calls && enabled.calls;
        let is_unsure = !enabled.is_over && self.first_pause.may_have_uncounted_calls();
        let closed = (turns_off && !is_unsure).then(|| self.gate.close());
        let is_safe = !turns_off
            || closed.is_some() && (!self.subscription.is_live() || self.gate.is_empty());
        if !is_safe && !enabled.is_over {
            self.late_pauses.begin();
            return Ok(());
        }
        // So that no work lacks its call, calls are the first on and the last off.
        if !on && mem::take(&mut enabled.work) {
            self.enable_work(false)?;
        }
        if mem::replace(&mut enabled.calls, calls) != calls {
            let set = |it: &Calls| it.set_recording(&self.cupti, calls, enabled.is_primed);
            self.calls.iter().try_for_each(set)?;
        }
        if on && !mem::replace(&mut enabled.work, true) {
            self.enable_work(true)?;
        }
        let is_unwanted = !calls && enabled.callbacks.is_some();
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

    fn enable_work(&self, on: bool) -> Result<(), String> {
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
