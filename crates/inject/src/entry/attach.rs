//! Recording that begins and ends while the program runs: the far side of `wavetap attach`.
//!
//! One thread of ours starts the back ends, watches that the attacher is still there, and takes all
//! down again. So a detach needs nothing of the program's threads, which may be idle.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use wavetap_wire::attach::{AttachLiveness, AttachRequest, Reply};
use wavetap_wire::{TraceDomain, TraceDomains, handoff};

use crate::state::process::Process;
use crate::state::session::Session;
use crate::state::thread;
use crate::sys::spawn_without_signals;
use crate::{backends, guard, markers, settings};

const POLL_PERIOD: Duration = Duration::from_millis(20);
/// How often a process that has no GPU runtime yet is looked over for one.
const SEARCH_PERIOD: Duration = Duration::from_millis(250);
/// How often it makes sure that the socket which it watches is the attacher's. Anyone can take
/// a dead one's name.
const OWNER_PERIOD: Duration = Duration::from_secs(1);
/// How long an attach waits for the one before it to finish detaching.
const TIMEOUT: Duration = Duration::from_secs(3);
const EXITING: &str = "it is exiting. Start it again with `wavetap record`";

/// # Safety
/// `buffer` has `capacity` bytes, of which the first `length` are an [`AttachRequest`].
#[unsafe(no_mangle)]
unsafe extern "C" fn wavetap_attach(buffer: *mut u8, length: usize, capacity: usize) -> usize {
    // SAFETY: the caller's promise.
    let buffer = unsafe { std::slice::from_raw_parts_mut(buffer, capacity) };
    let answer = || {
        let reply = match begin(AttachRequest::from_bytes(&buffer[..length])) {
            Ok(limits) => Reply::Recording { limits },
            Err(why) => Reply::Refused(why),
        };
        let bytes = reply.to_bytes();
        buffer[..bytes.len()].copy_from_slice(&bytes);
        bytes.len()
    };
    guard(answer).unwrap_or(0)
}

/// What was asked for and can't be recorded, or else why nothing can be.
type Started = Result<Vec<String>, String>;

fn begin(request: Option<AttachRequest>) -> Started {
    let request =
        request.ok_or("it has the library of another version of wavetap. Attach with that one")?;
    if !settings::is_attach_mode() {
        return Err("wavetap started it, and is recording it. Use that recording".into());
    }
    let process = Process::current();
    let since = Instant::now();
    while process.is_attached.swap(true, Acquire) {
        if since.elapsed() > TIMEOUT {
            return Err("another attach is recording it. End that one first".into());
        }
        std::thread::sleep(POLL_PERIOD);
    }
    let (reply, replied) = mpsc::channel();
    let spawned = spawn_without_signals(move || {
        let result = guard(|| record(&request, &reply));
        process.detach();
        process.is_attached.store(false, Release);
        if let Some(Err(why)) = result {
            let _ = reply.send(Err(why));
        }
    });
    if let Err(error) = spawned {
        process.is_attached.store(false, Release);
        return Err(format!("it can't start a thread ({error}). Raise its limit"));
    }
    replied.recv().unwrap_or_else(|_| Err("wavetap's library failed in it".into()))
}

/// Fails only before it has told of its start.
fn record(request: &AttachRequest, reply: &Sender<Started>) -> Result<(), String> {
    let AttachRequest { recorder, trace_domains, user } = request;
    if let Err(error) = handoff::trust_listener(recorder, *user) {
        let remedy = "If it has a network namespace of its own, attach with sudo, or from inside";
        return Err(format!("it can't reach the recorder ({error}). {remedy}"));
    }
    Process::current().attach(recorder, *trace_domains);
    if thread::with(|thread| thread.writer().is_some()) != Some(true) {
        let why = "it can't make a ring. See whether it is at its limit of files or memory";
        return Err(why.into());
    }
    let hold = &Process::current().exit_hold;
    hold.arm();
    let mut hooks = Hooks { trace_domains: *trace_domains, has_runtime: false };
    let _ = reply.send(Ok(hold.run(|| hooks.install()).ok_or(EXITING)??));

    let mut is_search_due = every(SEARCH_PERIOD);
    let mut is_check_due = every(OWNER_PERIOD);
    while AttachLiveness::is_held(recorder) && !(is_check_due() && handoff::is_deserted(recorder)) {
        std::thread::sleep(POLL_PERIOD);
        if !hooks.has_runtime && is_search_due() {
            hold.run(|| hooks.attach_runtimes().map_err(warn_of_runtime));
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

/// The hooks of one attach. They are taken out as this is dropped.
struct Hooks {
    trace_domains: TraceDomains,
    has_runtime: bool,
}

impl Hooks {
    /// Gives what was asked for and can't be reached.
    fn install(&mut self) -> Started {
        if self.trace_domains.contains(TraceDomain::Markers) {
            markers::attach::hook();
        }
        let found = backends::ALL.iter().zip(self.attach_runtimes()?);
        let limits = found.flat_map(|(backend, has_runtime)| backend.attach_limits(has_runtime));
        let met =
            limits.filter(|&(trace_domains, _)| !self.trace_domains.is_disjoint(trace_domains));
        Ok(met.map(|(_, what)| what.into()).collect())
    }

    /// Gives whether each back end found its runtime. Fails if some did, and none can record it.
    fn attach_runtimes(&mut self) -> Result<Vec<bool>, String> {
        let found = backends::ALL.map(|backend| backend.attach(self.trace_domains));
        let has_runtime = Vec::from_iter(found.iter().map(|found| *found != Ok(false)));
        self.has_runtime = has_runtime.contains(&true);
        let is_any_recorded = found.contains(&Ok(true));
        for why in found.into_iter().filter_map(Result::err) {
            if !is_any_recorded {
                return Err(why);
            }
            warn_of_runtime(why);
        }
        Ok(has_runtime)
    }
}

impl Drop for Hooks {
    fn drop(&mut self) {
        guard(|| Process::current().exit_hold.run(markers::attach::unhook));
        backends::ALL.iter().for_each(|backend| backend.detach());
        Session::current().collector.stop();
    }
}
