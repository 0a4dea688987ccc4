//! AMD: device work from the HSA runtime's table of functions, and calls from HIP's.
//!
//! AMD's own builds offer their tables through rocprofiler-register ([`register`]). Other builds
//! offer HSA's to any library that exports `OnLoad`, and HIP's calls through its tracer callback.
//! Whichever comes first is taken.
//!
//! The same hooks serve programs that profile themselves through [`rocprofiler`], recorded or not.

mod agents;
mod code;
mod copies;
pub mod counters;
mod faults;
pub mod hip;
pub mod hsa;
pub mod hsa_calls;
mod memory;
pub mod paging;
mod queues;
mod register;
mod rocprofiler;
pub mod scratch;
mod substitutes;

use std::ffi::c_char;
use std::ptr;
use std::sync::RwLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::time::{Duration, Instant};

use wavetap_wire::{Subject, Subjects, clock};

use crate::collector::{self, Backend};
use crate::image::{self, Image};
use crate::{guard, thread};
use hsa::{Functions, Status, Tables};

/// How long an exit waits for work that is still running.
const EXIT_WAIT: Duration = Duration::from_secs(1);

/// One life of the HSA runtime, from `hsa_init` to the last `hsa_shut_down`.
struct Runtime {
    /// The functions as they were before any was replaced.
    real: Functions,
    image: &'static Image,
    /// What is recorded. Nothing is, if the hooks are only for clients.
    subjects: Subjects,
    /// What there are hooks for.
    hooked: Subjects,
    /// Written only while the runtime is being shut down.
    is_open: RwLock<bool>,
    is_exiting: AtomicBool,
    has_dispatched: AtomicBool,
    agents: agents::Agents,
    symbols: code::Symbols,
    queues: queues::Queues,
    counters: counters::Counters,
    copies: copies::Relay,
    scratch: scratch::Starts,
    substitutes: substitutes::Substitutes,
    clients: rocprofiler::Clients,
}

static RUNTIME: AtomicPtr<Runtime> = AtomicPtr::new(ptr::null_mut());

fn latest_runtime() -> Option<&'static Runtime> {
    // SAFETY: the pointer is null, or to a runtime that is never freed.
    unsafe { RUNTIME.load(Acquire).as_ref() }
}

/// For the functions that replace HSA's, none of which is installed before there is one.
fn runtime() -> &'static Runtime {
    latest_runtime().expect("hooks are installed after the runtime is stored")
}

pub fn device_of_agent(agent: u64) -> Option<u32> {
    Some(latest_runtime()?.agents.get(agent)?.device)
}

#[unsafe(no_mangle)]
static HSA_AMD_TOOL_PRIORITY: u32 = 25;

#[unsafe(no_mangle)]
unsafe extern "C" fn OnLoad(root: *mut hsa::Root, _: u64, _: u64, _: *const *const c_char) -> bool {
    // SAFETY: the runtime passes its root table, from inside `hsa_init`.
    guard(|| unsafe { take_hsa_table(root) });
    true
}

/// # Safety
/// `root` is the runtime's root table, and no other thread is using the runtime yet.
unsafe fn take_hsa_table(root: *mut hsa::Root) {
    // SAFETY: the caller's promise.
    unsafe {
        if open_runtime().is_none() {
            hook(root);
        }
        open_runtime().inspect(|runtime| rocprofiler::welcome(runtime, root));
    }
}

fn open_runtime() -> Option<&'static Runtime> {
    latest_runtime().filter(|runtime| runtime.while_open(|| ()).is_some())
}

/// # Safety
/// As for [`take_hsa_table`].
unsafe fn hook(root: *mut hsa::Root) {
    let is_recorded = !image::is_late() && Subject::any_needs_gpu(image::subjects());
    let subjects = if is_recorded { image::subjects() } else { Subjects::empty() };
    let hooked = subjects | rocprofiler::needs();
    if hooked.is_empty() {
        return;
    }
    // SAFETY: the caller's promise.
    let mut tables = match unsafe { Tables::check(root) } {
        Ok(tables) => tables,
        Err(why) => return thread::warn(why),
    };
    let real = tables.functions();
    let runtime: &Runtime = Box::leak(Box::new(Runtime {
        real,
        image: Image::current(),
        subjects,
        hooked,
        is_open: RwLock::new(true),
        is_exiting: AtomicBool::new(false),
        has_dispatched: AtomicBool::new(false),
        agents: agents::Agents::discover(&real),
        symbols: Default::default(),
        queues: Default::default(),
        counters: Default::default(),
        copies: Default::default(),
        scratch: Default::default(),
        substitutes: Default::default(),
        clients: Default::default(),
    }));
    RUNTIME.store(ptr::from_ref(runtime).cast_mut(), Release);

    let mut hooks = Functions { init, shut_down, ..real };
    if hooked.contains(Subject::Kernels) {
        code::hook(&mut hooks);
    }
    if !hooked.is_disjoint(Subject::Kernels | Subject::GraphLaunches | Subject::Scratch) {
        queues::hook(&mut hooks);
    }
    if hooked.contains(Subject::Copies) {
        copies::hook(&mut hooks);
    }
    if subjects.contains(Subject::Allocations) {
        memory::hook(&mut hooks);
    }
    substitutes::hook(&mut hooks);
    tables.replace(&hooks);
    if !is_recorded {
        return;
    }
    if subjects.contains(Subject::Scratch) {
        scratch::hook(&mut tables);
    }
    hsa_calls::hook(&mut tables, subjects);
    collector::start(tables.describe(), runtime);
    paging::start(&runtime.agents, subjects);
    hip::tracer::register();
}

/// HIP initialises HSA again if something else, such as OpenMP, did so before HIP was loaded.
unsafe extern "C" fn init() -> Status {
    let runtime = runtime();
    if !runtime.subjects.is_empty() {
        guard(hip::tracer::register);
    }
    guard(|| runtime.clients.note_init());
    // SAFETY: the program's own call.
    unsafe { (runtime.real.init)() }
}

unsafe extern "C" fn shut_down() -> Status {
    let runtime = runtime();
    guard(|| runtime.clients.note_shut_down());
    let is_open = (runtime.is_traced() && runtime.while_open(|| ()).is_some()).then(|| {
        guard(|| runtime.collect());
        guard(|| runtime.counters.read_early(&runtime.real));
        runtime.copies.stand_aside(runtime, || runtime.is_open.write())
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

/// Work that destructors launch comes after the last collection, so it is collected as they go.
#[inline]
fn collect_if_exiting() {
    if let Some(runtime) = latest_runtime()
        && runtime.is_exiting.load(Relaxed)
        && runtime.is_traced()
    {
        guard(|| runtime.collect());
    }
}

impl Runtime {
    /// False in a forked child, which has neither the queues nor the collector.
    fn is_traced(&self) -> bool {
        self.image.is_current()
    }

    fn while_open<T>(&self, body: impl FnOnce() -> T) -> Option<T> {
        self.is_open.read().ok().filter(|is_open| **is_open).map(|_held| body())
    }

    fn give_up_on_work(&self) {
        self.queues.give_up();
        self.copies.give_up();
    }
}

impl Backend for Runtime {
    fn period(&self) -> Duration {
        Duration::from_millis(10)
    }

    fn collect(&self) -> Option<u64> {
        let began = clock::boottime();
        self.while_open(|| self.queues.collect(self).map_or(began, |time| time.min(began)))
    }

    fn finish(&self) -> Option<u64> {
        let deadline = Instant::now() + EXIT_WAIT;
        let is_busy = || self.queues.is_busy() || self.copies.is_busy();
        while self.collect().is_some() && is_busy() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_micros(200));
        }
        self.while_open(|| self.counters.give_up(&self.real));
        self.give_up_on_work();
        self.is_exiting.store(true, Relaxed);
        let wants_kernels = image::subjects().contains(Subject::Kernels);
        if wants_kernels && hip::has_launched() && !self.has_dispatched.load(Relaxed) {
            thread::warn(
                "Kernels were launched, and none reached a queue that wavetap watches. Either every \
                 launch failed, or this runtime submits them in a way that wavetap does not know.",
            );
        }
        None
    }
}
