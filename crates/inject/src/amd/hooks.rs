//! Our own functions in the HSA runtime's table, and the state that they share.
//!
//! They are the queues route. On the other routes only `hsa_init` and `hsa_shut_down` are replaced,
//! unless the [`Observer`] needs more.

use std::sync::RwLock;
use std::time::Duration;

use wavetap_wire::{TraceDomain, TraceDomains, clock};

use super::agents::Agents;
use super::hsa::{self, Functions, Status, Tables};
use super::observer::Observer;
use super::route::{self, Route};
use super::{code, copies, counters, hip, memory, queues, scratch, substitutes};
use crate::amd::state::INHERITED;
use crate::backends::HsaObserver;
use crate::guard;
use crate::state::process::Process;
use crate::tracing::collector::ActivitySource;

/// One life of the HSA runtime, from `hsa_init` to the last `hsa_shut_down`.
pub struct Runtime {
    /// The functions as they were before any was replaced.
    pub real: Functions,
    table_version: String,
    process: &'static Process,
    /// What the hooks record. Nothing is, if they are only for the observer.
    pub trace_domains: TraceDomains,
    /// What there are hooks for.
    pub hooked: TraceDomains,
    /// Written only while the runtime is being shut down.
    is_open: RwLock<bool>,
    pub agents: &'static Agents,
    pub pools: memory::Pools,
    pub symbols: code::Symbols,
    pub queues: queues::Queues,
    pub counters: counters::Counters,
    pub copies: copies::CopyTracker,
    pub scratch: scratch::Starts,
    pub substitutes: substitutes::Substitutes,
    pub observer: HsaObserver,
}

pub(super) fn latest_runtime() -> Option<&'static Runtime> {
    INHERITED.runtime.get()
}

/// For the functions that replace HSA's, none of which is installed before there is one.
pub(super) fn runtime() -> &'static Runtime {
    latest_runtime().expect("hooks are installed after the runtime is stored")
}

pub(super) fn open_runtime() -> Option<&'static Runtime> {
    latest_runtime().filter(|runtime| runtime.while_open(|| ()).is_some())
}

/// Puts in the hooks that record `trace_domains`, and those that the observer needs.
pub(super) fn install(
    tables: &mut Tables,
    agents: &'static Agents,
    trace_domains: TraceDomains,
) -> &'static Runtime {
    let real = tables.functions();
    let hooked = trace_domains | HsaObserver::needs();
    let wants_pools = trace_domains.contains(TraceDomain::Allocations);
    let runtime: &Runtime = Box::leak(Box::new(Runtime {
        real,
        table_version: tables.version(),
        process: Process::current(),
        trace_domains,
        hooked,
        is_open: RwLock::new(true),
        agents,
        pools: if wants_pools { memory::pools(&real, agents) } else { Default::default() },
        symbols: Default::default(),
        queues: Default::default(),
        counters: Default::default(),
        copies: Default::default(),
        scratch: Default::default(),
        substitutes: Default::default(),
        observer: Default::default(),
    }));
    INHERITED.runtime.set(runtime);

    let mut hooks = Functions { init, shut_down, ..real };
    if hooked.contains(TraceDomain::Kernels) {
        code::hook(&mut hooks);
    }
    if !hooked.is_disjoint(route::ON_QUEUES) {
        queues::hook(&mut hooks);
    }
    if hooked.contains(TraceDomain::Copies) {
        copies::hook(&mut hooks);
    }
    if wants_pools {
        memory::hook(&mut hooks);
    }
    if !hooked.is_empty() {
        substitutes::hook(&mut hooks);
    }
    tables.replace(&hooks);
    if trace_domains.contains(TraceDomain::Scratch) {
        scratch::hook(tables);
    }
    runtime
}

/// HIP initialises HSA again if something else, such as OpenMP, did so before HIP was loaded.
unsafe extern "C" fn init() -> Status {
    let runtime = runtime();
    guard(route::follow_hip);
    guard(|| runtime.observer.on_init());
    // SAFETY: the program's own call.
    unsafe { (runtime.real.init)() }
}

unsafe extern "C" fn shut_down() -> Status {
    let runtime = runtime();
    guard(|| runtime.observer.on_shut_down());
    let is_open = (runtime.is_traced() && runtime.while_open(|| ()).is_some()).then(|| {
        guard(|| runtime.collect());
        guard(|| runtime.queues.release_unused(runtime));
        guard(|| runtime.counters.read_early(&runtime.real));
        runtime.is_open.write()
    });
    // SAFETY: the program's own call.
    let status = unsafe { (runtime.real.shut_down)() };
    if let Some(Ok(mut is_open)) = is_open {
        *is_open = hsa::is_initialised(runtime.real.system_get_info);
        if !*is_open {
            runtime.give_up_on_work();
        }
    }
    status
}

impl Runtime {
    /// False in a forked child, which has neither the queues nor the collector.
    pub fn is_traced(&self) -> bool {
        self.process.is_current()
    }

    pub fn while_open<T>(&self, body: impl FnOnce() -> T) -> Option<T> {
        self.is_open.read().ok().filter(|is_open| **is_open).map(|_held| body())
    }

    fn give_up_on_work(&self) {
        self.queues.give_up();
        self.copies.give_up();
    }
}

impl Route for Runtime {
    fn describe(&self) -> String {
        format!("HSA table {}", self.table_version)
    }

    fn follow_hip(&self) {
        hip::table::warn_of_newer_functions();
    }

    fn after_exit(&self, _: bool) {
        self.collect();
    }
}

impl ActivitySource for Runtime {
    fn period(&self) -> Duration {
        route::PERIOD
    }

    fn collect(&self) -> Option<u64> {
        let began = clock::boottime();
        self.while_open(|| self.queues.collect(self).map_or(began, |time| time.min(began)))
    }

    fn finish(&self) -> Option<u64> {
        route::wait_at_exit(|| {
            self.collect().is_some() && (self.queues.is_busy() || self.copies.is_busy())
        });
        self.while_open(|| self.counters.give_up(&self.real));
        self.give_up_on_work();
        None
    }
}
