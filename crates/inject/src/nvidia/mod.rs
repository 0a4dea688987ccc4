//! NVIDIA: device work and calls from CUPTI's activity records.
//!
//! The CUDA driver calls [`InitializeInjection`] in the library that `CUDA_INJECTION64_PATH` names,
//! as it initialises. CUPTI then fills buffers, and they are turned into records on its thread or
//! the collector's. Nothing of ours runs in a launch, unless that needs [`callbacks`].

mod attach;
mod buffers;
mod callbacks;
mod calls;
mod counters;
mod cupti;
mod driver;
mod errors;
mod exit;
mod fatal;
mod finalise;
mod first_pause;
mod gate;
mod graphs;
mod handover;
mod hold;
mod late_pauses;
pub mod layout;
mod paging;
mod records;
mod repeats;
mod sampling;
pub mod state;
mod switching;

use std::ffi::{c_int, c_void};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use wavetap_wire::{TraceDomain, TraceDomains, clock};

use crate::backend::{AttachLimit, Backend};
use crate::entry::dlsym::Lookup;
use crate::nvidia::state::INHERITED;
use crate::state::process::Process;
use crate::state::session::{self, Session};
use crate::state::thread;
use crate::sys::library::Dlsym;
use crate::tracing::collector::{self, ActivitySource, Request};
use crate::tracing::pause;
use crate::{guard, lock, lossy, settings};
use cupti::Cupti;
use layout::kind;
pub use records::gpu;

/// The back end for CUDA.
pub struct Nvidia;

impl Backend for Nvidia {
    fn intercept_dlsym(&self, lookup: &Lookup) -> Option<Dlsym> {
        handover::REGISTRATIONS.intercept_dlsym(lookup)
    }

    fn replacement(&self, name: &[u8], theirs: *mut c_void) -> Option<*mut c_void> {
        handover::REGISTRATIONS.replacement(name, theirs)
    }

    fn attach(&self, trace_domains: TraceDomains) -> Result<bool, String> {
        attach::attach(trace_domains)
    }

    fn attach_limits(&self, has_runtime: bool) -> Vec<AttachLimit> {
        Vec::from_iter(has_runtime.then_some((TraceDomain::Markers.into(), "NVTX ranges")))
    }

    fn detach(&self) {
        attach::detach();
    }

    fn pause_changed(&self) {
        follow_pauses();
    }

    /// A program that meets an error often ends by `abort`, as C++ does for an uncaught exception.
    /// CUPTI would take the last launches, and the error, with it.
    fn before_abort(&self) {
        if let Some(session) = Session::recorded().filter(|_| tracer().is_some()) {
            session.collector.ask(Request::Finish);
        }
    }

    fn at_exit(&self) {
        warn_if_passed_over();
    }
}

/// Our client of CUPTI, for one session.
pub struct Tracer {
    cupti: Cupti,
    driver: Option<&'static driver::Driver>,
    process: &'static Process,
    session: &'static Session,
    trace_domains: TraceDomains,
    /// Whether it started in a process that was already running.
    is_attach: bool,
    finaliser: finalise::Finaliser,
    enabled: Mutex<switching::Enabled>,
    /// When CUPTI was last flushed, and the watermark that this gave.
    flushed: Mutex<(u64, u64)>,
    calls: &'static [calls::Calls; 2],
    buffers: buffers::Buffers,
    subscription: callbacks::Subscription,
    gate: gate::Gate,
    first_pause: first_pause::FirstPause,
    late_pauses: late_pauses::LatePauses,
    graph_launches: Mutex<graphs::Launches>,
    repeats: Mutex<repeats::Repeats>,
    paging: paging::Counters,
    /// Once another profiler has CUPTI: the time up to which our records are complete.
    displaced_at: Mutex<Option<u64>>,
    has_left: AtomicBool,
    /// The time of CUPTI's fatal error, or 0.
    failed_at: AtomicU64,
    errors: errors::Errors,
    exit: exit::Exit,
    /// CUPTI's ids of each context's default stream.
    default_streams: Mutex<Vec<u32>>,
}

const SYSTEM_THREAD_IDS: u32 = 1;
const EVEN_UNFINISHED: u32 = 1;
const FLUSH_PERIOD: Duration = Duration::from_millis(100);
/// How often the collector looks at the recorder's switch.
const SWITCH_PERIOD: Duration = Duration::from_millis(10);

/// CUPTI's clock can't be given back. Another profiler that sets none expects the default, the time
/// of day.
extern "C" fn now() -> u64 {
    match INHERITED.tracer.get().is_some_and(Tracer::has_left) {
        false => clock::boottime(),
        true => SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as u64),
    }
}

#[unsafe(no_mangle)]
extern "C" fn InitializeInjection() -> c_int {
    let trace_domains = session::trace_domains();
    if !INHERITED.was_injected.swap(true, Relaxed)
        && TraceDomain::any_needs_gpu(trace_domains)
        && let Some(Err(why)) = guard(|| start(trace_domains, false))
    {
        thread::warn(format!("Nothing was recorded of CUDA: {why}."));
    }
    1
}

/// The driver does not call us under cuda-gdb, or if something has changed the variable. That shows
/// only afterwards, so this is for when the process exits. An attach does without that call.
fn warn_if_passed_over() {
    if INHERITED.was_injected.load(Relaxed)
        || settings::is_attach_mode()
        || !TraceDomain::any_needs_gpu(session::trace_domains())
    {
        return;
    }
    // Not the loader's list of libraries, whose lock a forked child may have inherited.
    let maps = lossy(&std::fs::read("/proc/self/maps").unwrap_or_default());
    // Loading the driver maps nothing of the device, and nor does NVML. Initialising it does.
    if maps.contains("/libcuda.so") && maps.contains("/dev/nvidiactl") {
        let cause = if maps.contains("/libcudadebugger") {
            "a debugger has CUPTI. Run the program without it"
        } else {
            "its driver did not load wavetap. Check that nothing changes CUDA_INJECTION64_PATH"
        };
        thread::warn(format!("Nothing was recorded of CUDA: {cause}."));
    }
}

fn start(trace_domains: TraceDomains, is_attach: bool) -> Result<(), String> {
    handover::check_that_no_other_profiler_was_first()?;
    let (mut cupti, description) = Cupti::find()?;
    let driver = driver::Driver::find().map(|driver| &*Box::leak(Box::new(driver)));
    let subscribe = || callbacks::Subscription::new(&cupti);
    let subscription =
        if is_attach { hold::with_others_held(&cupti, subscribe) } else { subscribe() };
    if is_attach {
        handover::check_that_records_are_free(&cupti, driver, subscription.is_live())
            .inspect_err(|_| hold::with_others_held(&cupti, || subscription.end(&cupti)))?;
        // After `cuptiFinalize`, these two corrupt the heap.
        cupti.enable_runtime_call = None;
        cupti.enable_driver_call = None;
    }
    let tracer: &Tracer = Box::leak(Box::new(Tracer {
        calls: calls::Calls::of_both_apis(&cupti, trace_domains),
        cupti,
        driver,
        process: Process::current(),
        session: Session::current(),
        trace_domains,
        is_attach,
        finaliser: Default::default(),
        enabled: Default::default(),
        flushed: Default::default(),
        buffers: Default::default(),
        subscription,
        gate: Default::default(),
        first_pause: Default::default(),
        late_pauses: Default::default(),
        graph_launches: Default::default(),
        repeats: Default::default(),
        paging: Default::default(),
        displaced_at: Default::default(),
        has_left: Default::default(),
        failed_at: Default::default(),
        errors: Default::default(),
        exit: Default::default(),
        default_streams: Default::default(),
    }));
    INHERITED.tracer.set(tracer);
    let cupti = &tracer.cupti;
    tracer.subscription.begin(cupti, tracer.calls);
    // SAFETY: the callbacks have CUPTI's signatures, and the other arguments are plain numbers.
    unsafe {
        cupti.check((cupti.set_thread_id_type)(SYSTEM_THREAD_IDS))?;
        cupti.check((cupti.set_clock)(now))?;
        cupti.check((cupti.set_buffers)(buffers::give, buffers::take))?;
    }
    records::report_host();
    tracer.buffers.open_ring(&tracer.session.rings);
    if is_attach {
        tracer.discard_earlier_records();
        tracer.list_what_exists()?;
    } else {
        cupti.set_kind(kind::DEVICE, true)?;
    }
    // Otherwise a callback tells when the first graph is about to be made.
    let is_untold = is_attach || !tracer.subscription.is_live();
    if trace_domains.contains(TraceDomain::WholeGraphs) && is_untold {
        tracer.follow_graphs();
    }
    tracer.start_recording()?;
    if is_untold {
        tracer.paging.begin_or_warn(tracer);
    }
    if !is_attach {
        counters::begin(tracer);
    }
    collector::start(description, tracer);
    Ok(())
}

/// While this process is being recorded.
fn tracer() -> Option<&'static Tracer> {
    INHERITED
        .tracer
        .get()
        .filter(|it| it.process.is_current() && !it.has_left() && !it.has_failed())
}

/// CUPTI records all threads or none, so it follows only pauses of the whole process.
fn follow_pauses() {
    if let Some(Err(why)) = tracer().map(Tracer::follow_pauses) {
        thread::warn(format!("A pause or resume did not reach CUDA: {why}."));
    }
}

impl Tracer {
    fn has_left(&self) -> bool {
        self.has_left.load(Relaxed)
    }

    /// Whether that thread's calls to CUDA are ours.
    fn is_own(&self, thread: u32) -> bool {
        self.driver.is_some_and(|driver| driver.is_own_thread(thread))
    }

    /// No more of CUPTI's records are written after this.
    fn let_go(&self) {
        self.has_left.store(true, Relaxed);
        self.buffers.close(&self.session.rings);
    }

    /// Gives the watermark. CUPTI keeps back any buffer that has an unfinished record in it.
    fn write_finished(&self, began: u64) -> u64 {
        sampling::collect();
        if self.errors.take_flush_request() {
            self.write_unfinished();
        }
        self.flush(0);
        let watermark = self.buffers.oldest_lent().map_or(began, |lent| lent.min(began));
        self.report_graph_launches(watermark);
        self.first_pause.note_watermark(watermark);
        watermark
    }

    fn write_unfinished(&self) {
        self.flush(EVEN_UNFINISHED);
        self.errors.report_untimed_kernels(self);
    }

    fn write_the_rest(&self) {
        self.write_unfinished();
        self.report_graph_launches(u64::MAX);
        sampling::finish();
        if let dropped @ 1.. = self.take_count_of_dropped() {
            thread::warn(format!("CUPTI dropped {dropped} records for want of memory."));
        }
    }

    fn take_count_of_dropped(&self) -> usize {
        let mut dropped = 0;
        // SAFETY: no context stands for all of them, and `dropped` is writable.
        unsafe { (self.cupti.dropped)(std::ptr::null_mut(), 0, &mut dropped) };
        dropped
    }

    fn report_graph_launches(&self, watermark: u64) {
        let complete = lock(&self.graph_launches).take_complete(watermark);
        complete.into_iter().for_each(thread::report);
    }

    fn flush(&self, flags: u32) {
        if !self.has_failed() {
            // SAFETY: it takes a plain number.
            unsafe { (self.cupti.flush)(flags) };
        }
    }
}

impl Cupti {
    fn set_kind(&self, kind: u32, on: bool) -> Result<(), String> {
        // SAFETY: both take a plain number.
        self.check(unsafe { if on { (self.enable)(kind) } else { (self.disable)(kind) } })
    }
}

impl ActivitySource for Tracer {
    fn period(&self) -> Duration {
        if pause::is_steered() { SWITCH_PERIOD } else { FLUSH_PERIOD }
    }

    /// A watermark says too that CUPTI has followed the switch up to then.
    fn collect(&self) -> Option<u64> {
        let displaced_at = lock(&self.displaced_at);
        let began = clock::boottime();
        if self.has_left() || self.has_failed() {
            return self.watermark_of_failure().or(*displaced_at);
        }
        follow_pauses();
        let mut flushed = lock(&self.flushed);
        if !pause::is_steered()
            || began - flushed.0 >= FLUSH_PERIOD.as_nanos() as u64
            || self.errors.wants_flush()
        {
            *flushed = (began, self.write_finished(began));
        }
        self.watermark_of_failure().or(Some(flushed.1))
    }

    fn finish(&self) -> Option<u64> {
        let displaced_at = lock(&self.displaced_at);
        if self.has_left() || self.has_failed() {
            return self.watermark_of_failure().or(*displaced_at);
        }
        // Calls that come after that fail, and give the GPU nothing.
        if self.exit.has_begun() && self.driver.is_some_and(driver::Driver::has_shut_down) {
            return None;
        }
        if !self.exit.arm() {
            thread::warn(
                "Threads kept using CUDA during the exit, and their last work is missing.",
            );
        }
        self.write_the_rest();
        self.watermark_of_failure()
    }
}
