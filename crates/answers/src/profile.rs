//! All that is kept of one process.
//!
//! Events are read, and GPU work is joined to its calls ([`gather`](crate::gather)). Each device's
//! work is then gone through in order ([`sweep`](crate::sweep)), and last the host's
//! ([`walk`](crate::walk)). What passes between these stages is sorted on disk.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use wavetap_analysis::Durations;
use wavetap_model::{DeviceId, DeviceKind, Kind, Naming, Process, Result, Source};

use crate::collectives::Collectives;
use crate::findings::{Diagnosis, Finding};
use crate::gather::Gathered;
use crate::hangs::LastSeen;
use crate::idle::{Idle, Ledger};
use crate::labels::{Label, Labels};
use crate::memory::PeakMemory;
use crate::notes::Caveats;
use crate::pauses::Pauses;
use crate::ranges::RangeTime;
use crate::stacks::{StackTree, Stacks};
use crate::steps::Steps;
use crate::sweep::{Breakdown, Swept, sweep};
use crate::symptoms::Symptoms;
use crate::times::Times;
use crate::walk::{Device, Devices, Walk};

/// What [`Analysis::combine`](crate::Analysis::combine) needs of a process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub(crate) process: ProcessTime,
    pub(crate) kernels: Vec<KernelTime>,
    pub(crate) ranges: Vec<RangeTime>,
    pub(crate) unattributed_ns: u64,
    pub(crate) findings: Vec<Finding>,
    pub(crate) collectives: Collectives,
    pub(crate) last_seen: LastSeen,
    pub(crate) caveats: Caveats,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProcessTime {
    /// What sentences call it.
    pub label: String,
    pub host: Option<String>,
    pub pid: Option<u32>,
    pub rank: Option<u32>,
    pub world_size: Option<u32>,
    pub kernel_count: u64,
    /// The sum over its kernels. `None` if there are none.
    pub kernel_time: Option<Times>,
    /// Those that it gave work to.
    pub gpus: Vec<Gpu>,
    pub steps: Option<Steps>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gpu {
    /// Its position among the process's GPUs.
    pub index: u32,
    pub name: Option<String>,
    pub time: Breakdown,
    pub idle: Idle,
    /// `None` if there is no such loop, or it ran no kernel on this GPU.
    pub steady_loop: Option<SteadyLoop>,
    /// `None` if the trace has no allocation on it.
    pub peak_memory: Option<PeakMemory>,
}

/// The part of a GPU's span that is in the steps after warming up. In a short run, start-up is most
/// of all the idle time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SteadyLoop {
    pub start_ns: u64,
    pub end_ns: u64,
    pub paused_ns: u64,
    pub idle: Idle,
}

impl SteadyLoop {
    pub fn span_ns(&self) -> u64 {
        self.end_ns - self.start_ns - self.paused_ns
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KernelTime {
    pub name: String,
    pub time: Times,
}

impl KernelTime {
    fn of_grids(
        runs: HashMap<(Label, Option<[u64; 3]>), Durations>,
        labels: &Labels,
    ) -> Vec<KernelTime> {
        let mut runs = Vec::from_iter(runs);
        runs.sort_by_key(|&(key, _)| key);
        let kernels = runs.chunk_by(|a, b| a.0.0 == b.0.0).map(|grids| {
            let times: Vec<Times> = grids.iter().map(|(_, all)| all.into()).collect();
            KernelTime { name: labels.text(grids[0].0.0).into(), time: times.iter().collect() }
        });
        kernels.collect()
    }

    /// Adds up equal names. The longest come first.
    pub(crate) fn merge(kernels: impl IntoIterator<Item = KernelTime>) -> Vec<KernelTime> {
        let mut names = BTreeMap::<String, Times>::new();
        kernels.into_iter().for_each(|it| names.entry(it.name).or_default().merge(&it.time));
        let mut all =
            Vec::from_iter(names.into_iter().map(|(name, time)| KernelTime { name, time }));
        all.sort_by_key(|kernel| Reverse(kernel.time.total_ns));
        all
    }
}

impl Profile {
    pub fn of(source: &dyn Source, process: &Process, naming: Naming) -> Result<Profile> {
        Ok(Profile::read(source, process, naming, false)?.0)
    }

    pub fn with_stacks(
        source: &dyn Source,
        process: &Process,
        naming: Naming,
    ) -> Result<(Profile, Stacks)> {
        Profile::read(source, process, naming, true)
    }

    fn read(
        source: &dyn Source,
        process: &Process,
        naming: Naming,
        wants_stacks: bool,
    ) -> Result<(Profile, Stacks)> {
        let mut all = Gathered::read(source, process.id, naming)?;
        let labels = &all.labels;
        let mut finder = all.step_ranges.into_finder();
        let pauses = Pauses(&process.pauses);
        let swept = sweep(all.correlated.join()?, pauses, &mut finder, &mut all.probes)?;
        let (steps, steady) = finder.finish(labels, pauses)?;
        let devices = swept.into_iter().map(|(id, it)| (id, device(process, id, it, &steady)));
        let mut walk = Walk::new(process, labels, Devices(devices.collect()), all.graphs);
        walk.stacks = wants_stacks.then(StackTree::default);
        walk.run(all.frames, all.probes)?;

        let has_lost = |kind| process.counts.get(&kind).is_some_and(|count| count.lost > 0);
        let caveats = Caveats {
            has_ranges: all.has_ranges,
            was_paused: walk.devices.0.values().any(|device| device.swept.was_paused()),
            has_lost_work: has_lost(Kind::Kernel) || has_lost(Kind::Transfer),
            untimed_kernels: all.untimed_kernels,
            unlaunched_kernels: walk.unlaunched,
        };
        let peaks = all.allocations.peaks()?;
        let (mut gpus, mut findings, mut kernel_count) = (Vec::new(), Vec::new(), 0);
        for (id, device) in walk.devices.0 {
            findings.extend(Diagnosis { symptoms: &device.symptoms, labels }.findings());
            kernel_count += device.swept.kernels;
            gpus.extend(gpu(process, id, device, peaks.get(&id).copied(), labels));
        }
        let kernels = KernelTime::of_grids(all.kernels, labels);
        let kernel_time = (kernel_count > 0).then(|| kernels.iter().map(|it| &it.time).collect());
        let whole = ProcessTime::of(process);
        let profile = Profile {
            process: ProcessTime { kernel_count, kernel_time, gpus, steps, ..whole },
            kernels,
            unattributed_ns: walk.tree.unattributed_ns,
            ranges: walk.tree.finish(labels),
            findings,
            collectives: walk.collectives,
            last_seen: all.unfinished.finish(labels),
            caveats,
        };
        Ok((profile, walk.stacks.unwrap_or_default().named(labels)))
    }
}

impl ProcessTime {
    fn of(process: &Process) -> ProcessTime {
        ProcessTime {
            label: match (process.rank, process.pid) {
                (Some(rank), _) => format!("Rank {}", rank.index),
                (None, 0) => process.file.file_name().unwrap_or_default().display().to_string(),
                (None, pid) => format!("Process {pid}"),
            },
            host: Some(process.host.name.clone()).filter(|name| !name.is_empty()),
            pid: Some(process.pid).filter(|&pid| pid != 0),
            rank: process.rank.map(|rank| rank.index),
            world_size: process.rank.and_then(|rank| rank.size),
            kernel_count: 0,
            kernel_time: None,
            gpus: Vec::new(),
            steps: None,
        }
    }
}

fn device(process: &Process, id: u32, swept: Swept, steady: &Option<Range<u64>>) -> Device {
    let Breakdown { start_ns, end_ns, .. } = swept.breakdown();
    let within = |time: u64| time.clamp(start_ns, end_ns);
    let window = steady.as_ref().map_or(start_ns..end_ns, |it| within(it.start)..within(it.end));
    let units = process.device(DeviceId(id)).and_then(|it| it.properties.get("cu_count").copied());
    let (paused_ns, is_loop) = (swept.paused_in(&window), steady.is_some());
    let symptoms =
        Symptoms { window, paused_ns, is_loop, compute_units: units, ..Symptoms::default() };
    Device { swept, ledger: Ledger::default(), steady_ledger: Ledger::default(), symptoms }
}

/// `None` for a CPU, where a copy of unknown direction may have started.
fn gpu(
    process: &Process,
    id: u32,
    device: Device,
    peak_memory: Option<PeakMemory>,
    labels: &Labels,
) -> Option<Gpu> {
    let listed = process.device(DeviceId(id));
    if listed.is_some_and(|it| it.kind == DeviceKind::Cpu) && device.swept.kernels == 0 {
        return None;
    }
    let described = listed.filter(|it| !it.vendor.is_empty() || !it.properties.is_empty());
    let names = described.into_iter().flat_map(|it| [&it.product, &it.name]);
    let Symptoms { window, paused_ns, is_loop, kernels, .. } = device.symptoms;
    let steady_loop = (is_loop && kernels.count > 0).then(|| SteadyLoop {
        start_ns: window.start,
        end_ns: window.end,
        paused_ns,
        idle: device.steady_ledger.finish(labels),
    });
    Some(Gpu {
        index: listed.map_or(id, |it| it.kind_index),
        name: names.into_iter().find(|name| !name.is_empty()).cloned(),
        time: device.swept.breakdown(),
        idle: device.ledger.finish(labels),
        steady_loop,
        peak_memory,
    })
}
