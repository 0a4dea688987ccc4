//! NVIDIA: device work and calls from CUPTI's activity records.
//!
//! The CUDA driver calls [`InitializeInjection`] in the library that `CUDA_INJECTION64_PATH` names,
//! as it initialises. Nothing of ours then runs on a launching thread: CUPTI fills buffers, and
//! they are turned into records on its thread or the collector's.

mod buffers;
mod calls;
mod cupti;
mod layout;
mod records;
mod resources;

use std::ffi::c_int;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use wavetap_wire::{Subject, Subjects, clock};

use crate::collector::{self, Backend};
use crate::image::{self, Image};
use crate::{guard, pause, thread};
use cupti::Cupti;
use layout::kind;

struct Tracer {
    cupti: Cupti,
    image: &'static Image,
    subjects: Subjects,
    calls: [calls::Calls; 2],
    buffers: buffers::Buffers,
    /// CUPTI's ids of each context's default stream.
    default_streams: Mutex<Vec<u32>>,
}

static TRACER: OnceLock<Tracer> = OnceLock::new();

#[unsafe(no_mangle)]
extern "C" fn InitializeInjection() -> c_int {
    let subjects = image::subjects();
    if TRACER.get().is_none()
        && !subjects.is_disjoint(Subject::of_gpus())
        && let Some(Err(why)) = guard(|| start(subjects))
    {
        thread::warn(format!("Nothing was recorded of CUDA: {why}."));
    }
    1
}

fn start(subjects: Subjects) -> Result<(), String> {
    const SYSTEM_THREAD_IDS: u32 = 1;
    extern "C" fn now() -> u64 {
        clock::boottime()
    }
    let (cupti, description) = Cupti::find()?;
    let tracer = TRACER.get_or_init(|| Tracer {
        calls: calls::Calls::of_both_apis(&cupti, subjects),
        cupti,
        image: Image::current(),
        subjects,
        buffers: Default::default(),
        default_streams: Default::default(),
    });
    let cupti = &tracer.cupti;
    resources::subscribe(cupti)?;
    // SAFETY: the callbacks have CUPTI's signatures, and the other arguments are plain numbers.
    unsafe {
        cupti.check((cupti.set_thread_id_type)(SYSTEM_THREAD_IDS))?;
        cupti.check((cupti.set_clock)(now))?;
        cupti.check((cupti.set_buffers)(buffers::give, buffers::take))?;
        cupti.check((cupti.enable)(kind::DEVICE))?;
    }
    if !pause::covers_all() {
        tracer.set_recording(true)?;
    }
    records::tell_of_host();
    collector::start(description, tracer);
    Ok(())
}

/// CUPTI records all threads or none, so it follows only pauses of the whole process.
pub fn set_paused(paused: bool) {
    if let Some(tracer) = TRACER.get().filter(|tracer| tracer.image.is_current())
        && let Err(why) = tracer.set_recording(!paused)
    {
        thread::warn(format!("A pause or resume did not reach CUDA: {why}."));
    }
}

impl Tracer {
    fn set_recording(&self, on: bool) -> Result<(), String> {
        let kinds = [
            (Subject::Kernels, kind::KERNEL),
            (Subject::Copies, kind::COPY),
            (Subject::Copies, kind::PEER_COPY),
            (Subject::Copies, kind::FILL),
            (Subject::Allocations, kind::MEMORY),
        ];
        for (_, kind) in kinds.into_iter().filter(|&(subject, _)| self.subjects.contains(subject)) {
            self.cupti.set_kind(kind, on)?;
        }
        self.calls.iter().try_for_each(|calls| calls.set_recording(&self.cupti, on))
    }

    fn flush(&self, flags: u32) {
        // SAFETY: it takes a plain number.
        unsafe { (self.cupti.flush)(flags) };
    }
}

impl Cupti {
    fn set_kind(&self, kind: u32, on: bool) -> Result<(), String> {
        // SAFETY: both take a plain number.
        self.check(unsafe { if on { (self.enable)(kind) } else { (self.disable)(kind) } })
    }
}

impl Backend for Tracer {
    fn period(&self) -> Duration {
        Duration::from_millis(100)
    }

    /// CUPTI keeps back any buffer that has an unfinished record in it.
    fn collect(&self) -> Option<u64> {
        let began = clock::boottime();
        self.flush(0);
        Some(self.buffers.oldest_lent().map_or(began, |lent| lent.min(began)))
    }

    fn finish(&self) {
        const EVEN_UNFINISHED: u32 = 1;
        self.flush(EVEN_UNFINISHED);
        let mut dropped = 0;
        // SAFETY: no context stands for all of them, and `dropped` is writable.
        unsafe { (self.cupti.dropped)(std::ptr::null_mut(), 0, &mut dropped) };
        if dropped > 0 {
            thread::warn(format!("CUPTI dropped {dropped} records for want of memory."));
        }
    }
}
