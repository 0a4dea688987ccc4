//! Counts one kernel at a time with CUPTI's range profiler.
//!
//! CUPTI runs the kernel within its launch, as many times as the metrics need passes, and puts the
//! GPU's memory back between the runs. In this mode alone it leaves out the instructions that it
//! adds to kernels to time them, which would otherwise be counted as the kernel's own.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::{CString, c_char};

use super::api::*;
use crate::nvidia::cupti::{Cupti, Handle};
use crate::nvidia::state::ProcessState;

/// Counted with every group, since CUPTI's own record of the kernel then has no times.
const DURATION: &str = "gpu__time_duration.sum";
/// A second is never wanted, but shows that some other launch came between.
const RANGES: usize = 2;

/// The range profiler of one GPU, which can count in one of its contexts at a time.
pub struct Profiler {
    cupti: &'static Cupti,
    ordinal: usize,
    context: Handle,
    /// Null while it is in no context.
    handle: Handle,
    /// By the request's numbers for the groups. CUPTI keeps pointers into the one in use.
    groups: HashMap<u32, Metrics>,
    in_use: Option<u32>,
}

struct Metrics {
    host: Handle,
    names: Vec<CString>,
    /// CUPTI's "configuration image" and "counter data image".
    program: Vec<u8>,
    counts: Vec<u8>,
}

/// The counters of one kernel, and how long it ran.
pub struct Reading {
    /// One for each name.
    pub values: Vec<f64>,
    pub nanos: f64,
}

impl Profiler {
    pub fn new(cupti: &'static Cupti, ordinal: usize) -> Profiler {
        let [context, handle] = Default::default();
        Profiler { cupti, ordinal, context, handle, groups: HashMap::new(), in_use: None }
    }

    /// # Safety
    /// `context` is current, and lasts until [`Profiler::leave`].
    pub unsafe fn enter(&mut self, context: Handle) -> Result<(), String> {
        let initialised = &ProcessState::get().profiler_initialised;
        // SAFETY: the caller's promise.
        unsafe {
            initialised.get_or_init(|| call!(self.cupti, Initialise {}).map(drop)).clone()?;
            self.handle = call!(self.cupti, Enable { context })?.profiler;
        }
        self.context = context;
        Ok(())
    }

    pub fn leave(&mut self) {
        self.in_use = None;
        let profiler = std::mem::take(&mut self.handle);
        if !profiler.is_null() {
            // SAFETY: the handle is live, and this had the only copy of it.
            let _ = unsafe { call!(self.cupti, Disable { profiler }) };
        }
    }

    /// Counts the next kernel of its context.
    pub fn start<'a>(
        &mut self,
        group: u32,
        names: impl Iterator<Item = &'a str>,
    ) -> Result<(), String> {
        // CUPTI accepts a second program for the counters, and goes on with the first.
        if self.in_use.is_some_and(|in_use| in_use != group) {
            self.leave();
            // SAFETY: it is the context that was entered, and the launch is in it.
            unsafe { self.enter(self.context) }?;
        }
        let cupti = self.cupti;
        let profiler = self.handle;
        let metrics = match self.groups.entry(group) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(room) => room.insert(Metrics::new(cupti, self.ordinal, names)?),
        };
        if self.in_use.replace(group).is_none() {
            metrics.introduce(cupti, profiler)?;
        }
        metrics.configure(cupti, profiler)?;
        // SAFETY: the handle is live.
        unsafe { call!(cupti, Start { profiler }) }.map(drop)
    }

    /// `None` unless exactly one kernel ran.
    pub fn stop(&mut self) -> Result<Option<Reading>, String> {
        let cupti = self.cupti;
        let profiler = self.handle;
        // SAFETY: the handle is live.
        unsafe {
            call!(cupti, Stop { profiler })?;
            call!(cupti, Decode { profiler })?;
        }
        self.in_use.map_or(Ok(None), |group| self.groups[&group].read(cupti))
    }
}

impl Metrics {
    fn new<'a>(
        cupti: &Cupti,
        ordinal: usize,
        names: impl Iterator<Item = &'a str>,
    ) -> Result<Metrics, String> {
        let owned = names.chain([DURATION]).map(|name| CString::new(name).unwrap_or_default());
        let owned: Vec<CString> = owned.collect();
        let pointers = pointers(&owned);
        let (names, count) = (pointers.as_ptr(), pointers.len());
        // SAFETY: the handles are live, there are that many names, and `program` has that room.
        unsafe {
            let chip = call!(cupti, ChipName { ordinal })?.chip;
            let host = call!(cupti, OpenHost { chip })?.host;
            call!(cupti, AddMetrics { host, names, count }).map_err(|why| {
                let is_unknown =
                    |name| call!(cupti, AddMetrics { host, names: name, count: 1 }).is_err();
                pointers.iter().position(|name| is_unknown(name)).map_or(why, |at| {
                    format!("it has no metric {:?}. See `wavetap avail --counters`", owned[at])
                })
            })?;
            let bytes = call!(cupti, ProgramSize { host })?.bytes;
            let mut program = vec![0; bytes];
            call!(cupti, Program { host, bytes, program: program.as_mut_ptr() })?;
            Ok(Metrics { host, names: owned, program, counts: Vec::new() })
        }
    }

    /// A profiler lays out counts for the metrics that it was last asked the size for, and crashes
    /// if it has not been asked.
    fn introduce(&mut self, cupti: &Cupti, profiler: Handle) -> Result<(), String> {
        let (names, count) = (pointers(&self.names), self.names.len());
        let names = names.as_ptr();
        let ranges = RANGES;
        let nodes = RANGES as u32;
        // SAFETY: the handle is live, and there are that many names.
        let size = unsafe { call!(cupti, CountsSize { profiler, names, count, ranges, nodes }) }?;
        self.counts.resize(size.bytes, 0);
        Ok(())
    }

    fn configure(&mut self, cupti: &Cupti, profiler: Handle) -> Result<(), String> {
        let counts = self.counts.as_mut_ptr();
        let bytes = self.counts.len();
        let configure = Configure {
            profiler,
            program: self.program.as_ptr(),
            program_bytes: self.program.len(),
            counts,
            bytes,
            range: EACH_KERNEL,
            replay: REPLAY_KERNELS,
            ranges: RANGES,
            levels: 1,
            first_level: 1,
            level: 1,
            ..Configure::default()
        };
        // SAFETY: the handle is live, and both images have those sizes and are never freed.
        unsafe {
            call!(cupti, ClearCounts { profiler, counts, bytes })?;
            configure.call(cupti).map(drop)
        }
    }

    fn read(&self, cupti: &Cupti) -> Result<Option<Reading>, String> {
        let host = self.host;
        let counts = self.counts.as_ptr();
        let bytes = self.counts.len();
        let (names, count) = (pointers(&self.names), self.names.len());
        let mut read = vec![f64::NAN; count];
        let names = names.as_ptr();
        let values = read.as_mut_ptr();
        // SAFETY: the image has that size, and there are that many names and values.
        unsafe {
            if call!(cupti, CountRanges { counts, bytes })?.ranges != 1 {
                return Ok(None);
            }
            call!(cupti, Evaluate { host, counts, bytes, names, count, values })?;
        }
        Ok(read.pop().map(|nanos| Reading { values: read, nanos }))
    }
}

fn pointers(names: &[CString]) -> Vec<*const c_char> {
    names.iter().map(|name| name.as_ptr()).collect()
}
