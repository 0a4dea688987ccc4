//! The three routes by which the GPU's work can be had, and the choice among them.
//!
//! | Route | From | Taken |
//! |---|---|---|
//! | Queues | Our own [`hooks`] in HSA's table | On the runtimes that our tests run. It costs least |
//! | SDK | AMD's [rocprofiler-sdk](sdk) | On later ones, whose tables may be used in ways that we don't know |
//! | Activity | HIP's own [records](activity) | Where neither can be had |

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use wavetap_wire::{AmdRoute, Class, TraceDomain, TraceDomains};

use super::agents::Agents;
use super::hip::{self, activity};
use super::hsa::{Queries, Root, Tables};
use super::observer::Observer;
use super::{hooks, hsa_calls, paging, sdk, times};
use crate::amd::state::SessionState;
use crate::backends::HsaObserver;
use crate::state::{session, thread};
use crate::tracing::collector::{self, ActivitySource};
use crate::{guard, lock, settings};

/// How often finished work is collected.
pub const PERIOD: Duration = Duration::from_millis(10);

/// What can be recorded only by watching the packets of queues.
pub const ON_QUEUES: TraceDomains = enumset::enum_set!(
    TraceDomain::Kernels
        | TraceDomain::GraphLaunches
        | TraceDomain::Scratch
        | TraceDomain::EventBarriers
);

/// A source of kernels, copies and the rest of the GPU's work.
pub trait Route: ActivitySource {
    /// What it reads from, with the version.
    fn describe(&self) -> String;

    /// HIP has been loaded, or may have been.
    fn follow_hip(&self) {}

    /// A call to HIP has returned after [`ActivitySource::finish`], as those of destructors do.
    fn after_exit(&self, has_launched: bool);
}

/// The route that is in use.
#[derive(Clone, Copy)]
pub struct ActiveRoute {
    kind: AmdRoute,
    route: &'static dyn Route,
}

fn active() -> Option<ActiveRoute> {
    *lock(&SessionState::get().route)
}

pub fn is_chosen() -> bool {
    active().is_some()
}

/// Whether the recorder has asked for anything that needs a route.
pub fn is_wanted() -> bool {
    !settings::is_attach_mode() && TraceDomain::any_needs_gpu(session::trace_domains())
}

/// HSA is starting, for the first time or again.
///
/// # Safety
/// `root` is the runtime's root table, and no other thread is using the runtime yet.
pub unsafe fn begin(root: *mut Root) {
    // SAFETY: the caller's promise.
    let mut tables = unsafe { Tables::check(root) };
    if !is_wanted() {
        if let Ok(tables) = &mut tables
            && !HsaObserver::needs().is_empty()
        {
            hooks::install(tables, discover(Some(tables.queries())), TraceDomains::empty());
        }
        return;
    }
    // Without hooks there is no telling a new life from another offer in the same one.
    if tables.is_err() && is_chosen() {
        return;
    }
    let trace_domains = session::trace_domains();
    let agents = discover(tables.as_ref().ok().map(Tables::queries).or_else(Queries::exported));
    let mut kind = preferred(tables.as_ref().ok());
    let hooked = if kind == AmdRoute::Queues { trace_domains } else { TraceDomains::empty() };
    let runtime = tables.as_mut().ok().map(|tables| hooks::install(tables, agents, hooked));
    hip::tracer::register();

    let route = match kind {
        AmdRoute::Queues => runtime.map(|runtime| runtime as &dyn Route).ok_or_else(String::new),
        // SAFETY: the caller's promise.
        AmdRoute::Sdk => unsafe { sdk::start(root, agents) },
        AmdRoute::Activity => Err(format!("{} asks for that", AmdRoute::VARIABLE)),
    };
    let route = route.unwrap_or_else(|why| {
        kind = AmdRoute::Activity;
        if !is_chosen() {
            tables.as_ref().err().inspect(|&error| thread::warn(error));
            warn_of_activity(&why, trace_domains);
        }
        activity::as_route()
    });
    if kind != AmdRoute::Sdk
        && let Ok(tables) = &mut tables
    {
        hsa_calls::hook(tables, trace_domains);
    }
    let active = ActiveRoute { kind, route };
    let earlier = lock(&SessionState::get().route).replace(active);
    if earlier.is_none_or(|earlier| !std::ptr::addr_eq(earlier.route, route)) {
        collector::start(title(kind, &route.describe()), Box::leak(Box::new(active)));
    }
    route.follow_hip();
    paging::start(agents, trace_domains);
}

fn discover(hsa: Option<Queries>) -> &'static Agents {
    Box::leak(Box::new(Agents::discover(hsa)))
}

/// The route to try. If it can't be had, the activity route is taken.
fn preferred(tables: Option<&Tables>) -> AmdRoute {
    match (AmdRoute::forced().unwrap_or(None), tables) {
        (Some(AmdRoute::Queues), None) => AmdRoute::Sdk,
        (Some(forced), _) => forced,
        (None, Some(tables)) if tables.is_tested() && !sdk::has_joined() => AmdRoute::Queues,
        (None, _) => AmdRoute::Sdk,
    }
}

/// As `info` and `doctor` show it.
pub fn title(kind: AmdRoute, description: &str) -> String {
    format!("{} route ({description})", kind.name())
}

pub fn warn_of_activity(why: &str, trace_domains: TraceDomains) {
    let lacking = [
        (TraceDomain::Kernels, "kernels' registers and LDS, and the grids of kernels in graphs"),
        (TraceDomain::Allocations, "allocations"),
        (TraceDomain::Scratch, "scratch memory"),
        (TraceDomain::GraphLaunches, "graph launches"),
        (TraceDomain::EventBarriers, "the barriers that record events"),
    ];
    let lacking =
        lacking.into_iter().filter(|(trace_domain, _)| trace_domains.contains(*trace_domain));
    let counters = super::counters::request().map(|_| "counters");
    let all = ["work that does not go through HIP"].into_iter().chain(counters);
    let all = Vec::from_iter(all.chain(lacking.map(|(_, what)| what)));
    thread::warn(format!(
        "The GPU's work was taken from HIP's activity records, because {why}. The records lack: {}.",
        all.join("; ")
    ));
}

/// For when HIP may have been loaded after HSA started.
pub fn follow_hip() {
    if let Some(active) = active() {
        hip::tracer::register();
        active.route.follow_hip();
    }
}

/// A route has seen a kernel, whether that is recorded or not.
#[inline]
pub fn note_dispatch() {
    let has_dispatched = &SessionState::get().has_dispatched;
    if !has_dispatched.load(Relaxed) {
        has_dispatched.store(true, Relaxed);
    }
}

pub fn has_dispatched() -> bool {
    SessionState::get().has_dispatched.load(Relaxed)
}

/// For the end of each call to HIP. `has_launched` says whether it was to launch a kernel.
#[inline]
pub fn after_call(has_launched: bool) {
    if SessionState::get().is_exiting.load(Relaxed) {
        guard(|| {
            active().inspect(|active| active.route.after_exit(has_launched));
            times::report_untimed();
        });
    }
}

/// Counts a launch that came too late for the route to see its kernel.
pub fn count_unseen(has_launched: bool) {
    if has_launched
        && session::trace_domains().contains(TraceDomain::Kernels)
        && hip::origin().is_some()
    {
        thread::count_lost(Class::Kernel, 1);
    }
}

/// Gives work that is still running a little time to finish.
pub fn wait_at_exit(mut is_busy: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(1);
    while is_busy() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_micros(200));
    }
}

impl ActivitySource for ActiveRoute {
    fn period(&self) -> Duration {
        self.route.period()
    }

    fn collect(&self) -> Option<u64> {
        let watermark = self.route.collect();
        times::report_untimed();
        watermark
    }

    fn finish(&self) -> Option<u64> {
        let watermark = self.route.finish();
        times::report_untimed();
        SessionState::get().is_exiting.store(true, Relaxed);
        let wants_kernels = session::trace_domains().contains(TraceDomain::Kernels);
        if wants_kernels && SessionState::get().has_launched.load(Relaxed) && !has_dispatched() {
            thread::warn(format!(
                "Kernels were launched, and none reached a queue that wavetap watches. Either every \
                 launch failed, or this runtime submits them in a way that the {} route can't see.",
                self.kind.name()
            ));
        }
        watermark
    }
}
