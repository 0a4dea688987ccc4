//! Samples of the program counter, with the reasons why warps were stalled.
//!
//! A launch only fetches its samples. The collector finds their lines of source, and writes them.

pub(super) mod api;
mod lines;
mod sampler;

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use wavetap_wire::Class;
use wavetap_wire::activity::Kernel;
use wavetap_wire::counters::{Launch, Measure, Sample};

use super::cupti::Cupti;
use crate::lock;
use crate::nvidia::state::SessionState;
use crate::state::thread;
use crate::tracing::counters;
use lines::Lines;
pub use lines::keep as keep_lines;
pub use sampler::Sampler;
use sampler::{InstructionSamples, LaunchSamples};

/// The one "reason" that is no stall.
const ISSUED: &str = "selected";
/// How long the collector spends on finding lines. The end of a process waits only so long for it.
const ROUND: Duration = Duration::from_millis(200);
const LAST_ROUND: Duration = Duration::from_secs(2);

/// The samples that have been fetched and not yet written.
pub struct Sampling {
    cupti: &'static Cupti,
    /// Oldest first.
    batches: Mutex<Vec<Batch>>,
    /// By the correlation of each graph launch that has a batch.
    graphs: Mutex<BTreeMap<u64, Dispatches>>,
    /// The highest correlation of any kernel's record.
    latest: AtomicU64,
    lines: Mutex<Lines>,
}

/// The first dispatch of each symbol, since samples say no more than their function.
type Dispatches = BTreeMap<Box<[u8]>, u64>;

/// The samples of one launch.
struct Batch {
    hits: Vec<InstructionSamples>,
    correlation: u64,
    /// The kernel's, or `None` for a graph.
    symbol: Option<Box<[u8]>>,
    time: u64,
}

pub fn begin(cupti: &'static Cupti) {
    SessionState::get().sampling.get_or_init(|| Sampling {
        cupti,
        batches: Default::default(),
        graphs: Default::default(),
        latest: Default::default(),
        lines: Default::default(),
    });
}

pub fn submit(samples: LaunchSamples, correlation: u64, symbol: Option<Box<[u8]>>, time: u64) {
    if samples.dropped > 0 {
        thread::count_lost(Class::Sample, samples.dropped);
    }
    if let Some(sampling) = SessionState::get().sampling.get() {
        lock(&sampling.batches).push(Batch { hits: samples.hits, correlation, symbol, time });
    }
}

/// The kernels of a graph share their launch's correlation, so their samples go by dispatch.
pub fn note_kernel(correlation: u64, kernel: &Kernel, symbol: &[u8]) {
    let Some(sampling) = SessionState::get().sampling.get() else { return };
    if kernel.node.is_some() {
        let mut graphs = lock(&sampling.graphs);
        graphs.entry(correlation).or_default().entry(symbol.into()).or_insert(kernel.dispatch);
    }
    sampling.latest.fetch_max(correlation, Relaxed);
}

pub fn collect() {
    let Some(sampling) = SessionState::get().sampling.get() else { return };
    let mut batches = take(&mut *lock(&sampling.batches));
    let deadline = Instant::now() + ROUND;
    let is_ready =
        |batch: &mut Batch| sampling.has_kernels(batch) && sampling.learn(batch, deadline);
    batches.extract_if(.., is_ready).for_each(|batch| sampling.write(batch));
    lock(&sampling.batches).splice(..0, batches);
}

pub fn finish() {
    let Some(sampling) = SessionState::get().sampling.get() else { return };
    let batches = take(&mut *lock(&sampling.batches));
    let deadline = Instant::now() + LAST_ROUND;
    if !batches.iter().all(|batch| sampling.learn(batch, deadline)) {
        thread::warn("The program ended before all samples had their lines of source.");
    }
    batches.into_iter().for_each(|batch| sampling.write(batch));
}

impl Sampling {
    /// A graph's waits for the records of its kernels, unless later ones have passed them by.
    fn has_kernels(&self, batch: &Batch) -> bool {
        let has_all = |known: &Dispatches| {
            batch.hits.iter().all(|hit| known.contains_key(hit.function.to_bytes()))
        };
        batch.symbol.is_some()
            || lock(&self.graphs).get(&batch.correlation).is_some_and(|known| {
                has_all(known) || self.latest.load(Relaxed) > batch.correlation
            })
    }

    /// Whether all its lines were looked up in time.
    fn learn(&self, batch: &Batch, deadline: Instant) -> bool {
        let mut lines = lock(&self.lines);
        batch.hits.iter().all(|hit| lines.learn(self.cupti, hit, deadline))
    }

    fn write(&self, Batch { hits, correlation, symbol, time }: Batch) {
        let dispatches = lock(&self.graphs).remove(&correlation).unwrap_or_default();
        let lines = lock(&self.lines);
        for hit in hits {
            let function = hit.function.to_bytes();
            let dispatch = dispatches.get(function).copied();
            let is_kernel = dispatch.is_some() || symbol.as_deref() == Some(function);
            let common = Sample {
                time,
                launch: Some(dispatch.map_or(Launch::Call(correlation), Launch::Dispatch)),
                offset: is_kernel.then_some(hit.offset),
                // The offset is then in a function that the kernel called.
                instruction: (!is_kernel)
                    .then(|| format!("{}+{:#x}", hit.function.to_string_lossy(), hit.offset)),
                source: lines.get(&hit),
                ..Sample::default()
            };
            for (reason, count) in hit.stalls.iter().filter(|&&(_, count)| count > 0) {
                let is_issued = &**reason == ISSUED;
                counters::report(&Measure::Sample(Sample {
                    count: (*count).into(),
                    issued: Some(is_issued),
                    stall_reason: (!is_issued).then(|| reason.to_string()),
                    ..common.clone()
                }));
            }
        }
    }
}
