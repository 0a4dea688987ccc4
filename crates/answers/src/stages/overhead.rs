//! What wavetap's own recording cost the host, and so how much of the GPU's idle time is its doing.
//!
//! Each cost is a multiple of the CPU's part of the trace's own median launch, which is the measure of
//! how fast that machine was just then. The multiples were fitted to two of PyTorch's training steps on
//! an H200, with launches of 4.5 to 8.7 µs.
//!
//! A host that has been slowed runs that much later, until it next waits for the GPU. Without the
//! recording, the gaps since then would have been shorter by up to that much in all.

use wavetap_analysis::attribution::{Frame, Labels, Role};
use wavetap_model::{Api, Process};

use crate::results::{add, median};

/// This much of a launch, or half of a short one, takes as long on a fast CPU as on a slow one.
const FIXED_LAUNCH_NANOS: f64 = 2000.0;
/// For a call that CUPTI records, with the queries that come with it. On AMD it is too little to count.
const CUDA_CALL: f64 = 1.1;
/// For an operator with its shapes and its tensors, and for each frame that is written.
const OPERATOR: f64 = 0.37;
const FRAME: f64 = 0.2;
/// A graph's launch takes about this many launches' time. CUPTI adds the rest, for its nodes.
const GRAPH_LAUNCH: f64 = 3.0;
/// A launch that takes this many times the median has waited for room in the GPU's queue.
const BLOCKED: f64 = 20.0;
const MOST_SAMPLES: usize = 1 << 16;

/// The durations of evenly spread launches.
#[derive(Default)]
pub struct LaunchTimes {
    samples: Vec<u64>,
    seen: u64,
    halvings: u32,
}

impl LaunchTimes {
    #[inline]
    pub fn add(&mut self, nanos: u64) {
        if self.seen.trailing_zeros() >= self.halvings {
            self.samples.push(nanos);
        }
        self.seen += 1;
        if self.samples.len() == MOST_SAMPLES {
            self.samples = self.samples.iter().copied().step_by(2).collect();
            self.halvings += 1;
        }
    }
}

/// The cost so far, as the walk passes.
#[derive(Default)]
pub struct Overhead {
    /// By label. It is empty for another tool's trace.
    costs: Vec<Cost>,
    launch_ns: f64,
    incurred_ns: u64,
    /// What had been incurred when the host last waited for the GPU.
    forgiven_ns: u64,
}

/// How recording changed a gap.
#[derive(Clone, Copy)]
pub struct Distortion {
    /// It is longer by this much.
    pub idle_ns: u64,
    /// The host's waits since the gap before it are shorter by this much.
    pub wait_ns: u64,
}

#[derive(Clone, Copy)]
enum Cost {
    Fixed(u64),
    Launch(u64),
    GraphLaunch,
    Wait,
}

impl Overhead {
    pub fn new(process: &Process, labels: &Labels, launches: LaunchTimes) -> Overhead {
        // Only wavetap says how it traced a runtime, or where it found CUPTI.
        let is_ours = process.runtimes.iter().any(|it| it.ends_with(')'));
        if !is_ours || launches.samples.is_empty() {
            return Overhead::default();
        }
        let launch_ns = median(launches.samples.into_iter()) as f64;
        let cpu_ns = launch_ns - FIXED_LAUNCH_NANOS.min(launch_ns / 2.0);
        let cost = |label| {
            let is_cuda = matches!(labels.api(label), Some(Api::CudaRuntime | Api::CudaDriver));
            let nanos = |multiple: f64| (multiple * cpu_ns) as u64;
            let call = if is_cuda { nanos(CUDA_CALL) } else { 0 };
            match (labels.role(label), labels.api(label)) {
                (Role::Wait | Role::BlockingCopy, _) => Cost::Wait,
                (Role::Launch, _) if is_cuda && labels.text(label).contains("Graph") => {
                    Cost::GraphLaunch
                }
                (Role::Launch, _) => Cost::Launch(call),
                (_, Some(Api::Operator)) => Cost::Fixed(nanos(OPERATOR)),
                (_, Some(Api::Python)) => Cost::Fixed(nanos(FRAME)),
                _ => Cost::Fixed(call),
            }
        };
        Overhead { costs: labels.all().map(cost).collect(), launch_ns, ..Overhead::default() }
    }

    /// For each frame, as it begins.
    #[inline]
    pub fn add(&mut self, frame: &Frame) {
        let nanos = (frame.end - frame.start) as f64;
        match self.costs.get(frame.label.0 as usize) {
            Some(Cost::Launch(_)) if nanos > BLOCKED * self.launch_ns => self.forgive(),
            Some(Cost::Wait) => self.forgive(),
            Some(&(Cost::Fixed(cost) | Cost::Launch(cost))) => add(&mut self.incurred_ns, cost),
            Some(Cost::GraphLaunch) => {
                add(&mut self.incurred_ns, (nanos - GRAPH_LAUNCH * self.launch_ns) as u64)
            }
            None => {}
        }
    }

    /// The host has waited for the GPU, and would only have waited longer with no recording.
    pub fn forgive(&mut self) {
        self.forgiven_ns = self.incurred_ns;
    }

    /// For a gap of `nanos`. `settled` is what earlier gaps have taken up.
    pub fn explain(&self, nanos: u64, settled: &mut u64) -> Distortion {
        let wait_ns = self.forgiven_ns.saturating_sub(*settled);
        let idle_ns = nanos.min(self.incurred_ns - *settled - wait_ns);
        *settled += wait_ns + idle_ns;
        Distortion { idle_ns, wait_ns }
    }
}
