//! Recording that begins and ends while the program runs: the far side of `wavetap attach`.
//!
//! One thread of ours starts the back ends, watches the attacher's leash, and takes all down again.
//! So a detach needs nothing of the program's threads, which may be idle.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use wavetap_wire::attach::{Leash, Order, Reply};
use wavetap_wire::{Api, Subject, Subjects, handoff};

use crate::amd::hip;
use crate::state::image::{self, Image};
use crate::state::thread;
use crate::tracing::collector;
use crate::{guard, libraries, markers, nvidia};

const LEASH_PERIOD: Duration = Duration::from_millis(20);
/// How often a process that has no GPU runtime yet is looked over for one.
const SEARCH_PERIOD: Duration = Duration::from_millis(250);
/// How often it makes sure that the leash is the attacher's. Anyone can take a dead one's name.
const OWNER_PERIOD: Duration = Duration::from_secs(1);
/// How long an attach waits for the one before it to finish detaching.
const TIMEOUT: Duration = Duration::from_secs(3);

static IS_ATTACHED: AtomicBool = AtomicBool::new(false);

/// # Safety
/// `buffer` has `capacity` bytes, of which the first `length` are an [`Order`].
#[unsafe(no_mangle)]
unsafe extern "C" fn wavetap_attach(buffer: *mut u8, length: usize, capacity: usize) -> usize {
    // SAFETY: the caller's promise.
    let buffer = unsafe { std::slice::from_raw_parts_mut(buffer, capacity) };
    let answer = || {
        let reply = match begin(Order::from_bytes(&buffer[..length])) {
            Ok(limits) => Reply::Recording { limits },
            Err(why) => Reply::Refused(why),
        };
        let bytes = reply.to_bytes();
        buffer[..bytes.len()].copy_from_slice(&bytes);
        bytes.len()
    };
    guard(answer).unwrap_or(0)
}

/// The child has neither the thread nor a recorder.
pub fn after_fork() {
    if IS_ATTACHED.swap(false, Release) {
        hip::activity::after_fork();
    }
}

type Started = Result<Vec<String>, String>;

fn begin(order: Option<Order>) -> Started {
    let order =
        order.ok_or("it has the library of another version of wavetap. Attach with that one")?;
    if !image::is_late() {
        return Err("wavetap started it, and is recording it. Use that recording".into());
    }
    let since = Instant::now();
    while IS_ATTACHED.swap(true, Acquire) {
        if since.elapsed() > TIMEOUT {
            return Err("another attach is recording it. End that one first".into());
        }
        std::thread::sleep(LEASH_PERIOD);
    }
    let (tell, told) = mpsc::channel();
    let spawned = collector::spawn_without_signals(move || {
        let result = guard(|| record(&order, &tell));
        Image::current().detach();
        IS_ATTACHED.store(false, Release);
        if let Some(Err(why)) = result {
            let _ = tell.send(Err(why));
        }
    });
    if let Err(error) = spawned {
        IS_ATTACHED.store(false, Release);
        return Err(format!("it can't start a thread ({error}). Raise its limit"));
    }
    told.recv().unwrap_or_else(|_| Err("wavetap's library failed in it".into()))
}

/// Fails only before it has told of its start.
fn record(order: &Order, tell: &Sender<Started>) -> Result<(), String> {
    let Order { recorder, subjects, user } = order;
    if let Err(error) = handoff::trust_listener(recorder, *user) {
        let remedy = "If it has a network namespace of its own, attach with sudo, or from inside";
        return Err(format!("it can't reach the recorder ({error}). {remedy}"));
    }
    Image::current().attach(recorder, *subjects);
    if thread::with(|thread| thread.writer().is_some()) != Some(true) {
        let why = "it can't make a ring. See whether it is at its limit of files or memory";
        return Err(why.into());
    }
    let mut hooks = Hooks { subjects: *subjects, has_runtime: false };
    let _ = tell.send(Ok(hooks.place()?));

    let (mut is_search_due, mut is_check_due) = (every(SEARCH_PERIOD), every(OWNER_PERIOD));
    while Leash::is_held(recorder) && !(is_check_due() && handoff::is_deserted(recorder)) {
        std::thread::sleep(LEASH_PERIOD);
        if !hooks.has_runtime && is_search_due() {
            hooks.place_in_runtimes().err().into_iter().for_each(warn_of_runtime);
        }
    }
    Ok(())
}

fn warn_of_runtime(why: String) {
    thread::warn(format!("A GPU runtime was not recorded: {why}."));
}

/// Gives true once in each period.
fn every(period: Duration) -> impl FnMut() -> bool {
    let mut last = Instant::now();
    move || (last.elapsed() >= period).then(|| last = Instant::now()).is_some()
}

/// They are taken out as this is dropped.
struct Hooks {
    subjects: Subjects,
    has_runtime: bool,
}

impl Hooks {
    /// Gives what was asked for and can't be reached.
    fn place(&mut self) -> Started {
        use Subject::*;
        if self.subjects.contains(Markers) {
            markers::attach::hook();
        }
        let (has_hip, has_cuda) = self.place_in_runtimes()?;
        let hsa = HsaCoreCalls | HsaAmdCalls | HsaImageCalls | HsaFinalizerCalls;
        let paging = PageMigrations | PageMappings | QueueEvictions | DroppedPaging;
        let has_collectives = libraries::is_any_loaded(&[Api::Rccl, Api::Nccl]);
        let has_decoders = libraries::is_any_loaded(&[Api::RocDecode, Api::RocJpeg]);
        let limits = [
            (has_cuda, Markers.into(), "NVTX ranges"),
            (has_hip, Allocations.into(), "allocations (but for the calls that make them)"),
            (has_hip, GraphLaunches.into(), "graph launches (but for their calls and kernels)"),
            (has_hip, EventBarriers.into(), "the barriers that record HIP's events"),
            (has_hip, hsa, "HSA's calls"),
            (has_hip, Scratch.into(), "scratch memory"),
            (has_hip, paging, "paging"),
            (has_collectives, Collectives.into(), "calls to RCCL and NCCL"),
            (has_decoders, VideoDecodeCalls | JpegDecodeCalls, "calls to rocDecode and rocJPEG"),
            (true, Kokkos.into(), "Kokkos"),
            (true, Subject::OPENMP, "OpenMP"),
        ];
        let met = limits.into_iter().filter(|it| it.0 && !self.subjects.is_disjoint(it.1));
        Ok(met.map(|(.., what)| what.into()).collect())
    }

    /// Gives whether HIP and CUDA are in use. Fails if only CUDA is, and it can't be recorded.
    fn place_in_runtimes(&mut self) -> Result<(bool, bool), String> {
        let found = [hip::activity::attach(self.subjects), nvidia::attach(self.subjects)];
        let [has_hip, has_cuda] = found.each_ref().map(|found| *found != Ok(false));
        self.has_runtime = has_hip || has_cuda;
        let is_any_recorded = found.contains(&Ok(true));
        for why in found.into_iter().filter_map(Result::err) {
            if !is_any_recorded {
                return Err(why);
            }
            warn_of_runtime(why);
        }
        Ok((has_hip, has_cuda))
    }
}

impl Drop for Hooks {
    fn drop(&mut self) {
        guard(markers::attach::unhook);
        nvidia::detach();
        Image::current().collector.stop();
    }
}
