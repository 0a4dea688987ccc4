//! Runs one process through the [stages](crate::stages), and keeps what comes of them.

use std::collections::BTreeMap;
use std::mem;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use wavetap_analysis::Durations;
use wavetap_analysis::attribution::{Label, Labels, autograd_workers};
use wavetap_model::{
    DeviceId, DeviceKind, Ending, Kind, Name, Naming, Peaks, Process, Result, Source, Span,
};

use crate::caveats::{Caveats, Doubt};
use crate::findings::busy::{self, BusyFindings};
use crate::findings::gpu::GpuFindings;
use crate::findings::host::HostFindings;
use crate::findings::{self, communication, crash, memory, throttling};
use crate::job::sharing::GpuUse;
use crate::results::*;
use crate::stages::collectives::Collectives;
use crate::stages::devices::{Device, Devices};
use crate::stages::gather::Gathered;
use crate::stages::host::HostThreads;
use crate::stages::launches::LaunchLog;
use crate::stages::memory::Usage;
use crate::stages::operators::Operators;
use crate::stages::overhead::Overhead;
use crate::stages::pauses::Pauses;
use crate::stages::stalls::Stalls;
use crate::stages::steps::{FoundSteps, StepFinder};
use crate::stages::sweep::sweep;
use crate::stages::symptoms::Symptoms;
use crate::stages::unfinished::LastSeen;
use crate::stages::walk::{LaunchSite, Walk};

/// What is asked of an analysis.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Request {
    pub naming: Naming,
    /// Only the time in this counts. What lies outside is read as far as it explains that.
    pub window: Option<Span>,
    /// Whether to add up [`Stacks`] too.
    pub stacks: bool,
    /// For a table of operators other than the usual one. It has the kernels that have no operator too.
    pub operators: Option<Grouping>,
}

/// What a [`Combiner`](crate::Combiner) needs of a process. It is small, and can be sent between machines.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub process: ProcessTime,
    pub(crate) kernels: Vec<KernelTime>,
    pub operators: Vec<OperatorTime>,
    pub(crate) ranges: Vec<RangeTime>,
    pub(crate) unattributed_ns: u64,
    pub(crate) findings: Vec<Finding>,
    pub(crate) collectives: Collectives,
    pub(crate) last_seen: LastSeen,
    pub(crate) gpu_uses: Vec<GpuUse>,
    pub(crate) caveats: Caveats,
    pub(crate) stacks: Stacks,
    pub(crate) idle_stacks: Stacks,
    /// Whether the process has any event in the window.
    pub has_events: bool,
}

impl Profile {
    pub fn of(source: &dyn Source, process: &Process, request: Request) -> Result<Profile> {
        Ok(Profile::with(source, process, request, Vec::new(), None)?.0)
    }

    /// Also tells `sink` of each piece of work and where it was launched, and adds up the stacks of
    /// idle time.
    pub fn with_launches(
        source: &dyn Source,
        process: &Process,
        request: Request,
        sink: &mut dyn LaunchSink,
    ) -> Result<(Profile, Launches)> {
        Profile::with(source, process, request, Vec::new(), Some(sink))
    }

    /// Only the walk shows which kernels communicate though their names do not say so. In the rare
    /// trace that has any, all the stages run again with those.
    fn with(
        source: &dyn Source,
        process: &Process,
        request: Request,
        other_communication: Vec<Name>,
        mut sink: Option<&mut dyn LaunchSink>,
    ) -> Result<(Profile, Launches)> {
        let window = request.window.unwrap_or(Span::ALL);
        let mut labels = Labels::default();
        labels.other_communication = other_communication;
        let links_nodes = request.operators.is_some_and(|by| by.module);
        let mut all = Gathered::read(source, process, request.naming, window, labels, links_nodes)?;
        let labels = &all.labels;
        let stepping_thread = all.step_ranges.thread.unwrap_or(process.pid);
        let mut finder = StepFinder::new(all.step_ranges, window);
        let pauses = Pauses(&process.pauses);
        let [mut of_work, of_steps] = all.metrics.finish()?;
        let timeline = all.launches.join()?;
        let busy = sweep(timeline, window, pauses, &mut finder, &mut of_work, &mut all.probes)?;
        let mut steps = finder.finish(labels, window, pauses)?;
        steps.measure(of_steps)?;
        let units = |id| process.device(DeviceId(id))?.properties.get("cu_count").copied();
        let devices = busy.into_iter().map(|(id, it)| (id, Device::new(it, units(id), &steps)));
        let mut usages =
            all.memory.finish(window, process.span, &steps.on_host, &mut all.probes)?;
        let overhead = Overhead::new(process, labels, all.launch_times);
        let mut devices = devices.collect();
        all.sensors.finish(process, &mut devices, &steps.turns, labels)?;
        let has_stalls = !all.has_work && !all.host.stacks.is_empty();
        let stalls =
            has_stalls.then(|| stalls(process, window, &steps, all.idle_turns, stepping_thread));
        if has_stalls {
            all.launchers.extend(autograd_workers(process).chain([stepping_thread]));
        }
        let host =
            HostThreads::new(all.host.stacks, all.launchers, request.stacks || sink.is_some());
        let devices = Devices::new(devices, overhead, host, labels);
        let mut walk = Walk::new(process, window, labels, devices, all.graphs);
        walk.stalls = stalls;
        walk.stacks = request.stacks.then(StackTree::default);
        let lists_operators = request.operators.is_some() || walk.sites.has_operators;
        walk.operators = (lists_operators || walk.sites.has_optimizer).then(Operators::default);
        let has_failed = crash::failure(process).is_some() && request.window.is_none();
        walk.last_launch = has_failed.then(LaunchSite::default);
        walk.log = sink.as_mut().map(|sink| LaunchLog::new(&mut **sink));
        walk.run(all.frames, all.probes)?;
        let communication = walk.launchers.communication(labels);
        if labels.other_communication.is_empty() && !communication.is_empty() {
            return Profile::with(source, process, request, communication, sink);
        }
        let launches = walk.log.map(|log| log.finish(&all.inputs, &walk.collectives, labels));
        let launches = Launches { steps: steps.all, ..launches.transpose()?.unwrap_or_default() };

        let has_lost = |kind| process.counts.get(&kind).is_some_and(|count| count.lost > 0);
        let mut caveats = Caveats {
            is_windowed: request.window.is_some(),
            has_ranges: all.has_ranges,
            has_operators: walk.sites.has_operators,
            has_shapes: all.inputs.has_any(),
            was_paused: walk.devices.all.values().any(|device| device.busy.was_paused()),
            has_lost_work: has_lost(Kind::Kernel) || has_lost(Kind::Transfer),
            untimed_kernels: all.untimed_kernels,
            unlaunched_kernels: walk.unlaunched,
            doubt: None,
        };
        let peaks = |id| process.device(DeviceId(id)).map(Peaks::of).unwrap_or_default();
        let mut operators = walk.operators.unwrap_or_default();
        let chains = operators.take_chains();
        let operators = operators.finish(&all.inputs, labels, peaks);
        let mut gpu_uses = Vec::new();
        let mut gpus = Vec::new();
        let mut findings = Vec::new();
        let mut kernel_count = 0;
        let host = &walk.devices.host;
        let cpu_throttled_seconds = all.cpu_throttled[1] - all.cpu_throttled[0];
        let of_gaps = |symptoms: &Symptoms, labels: &Labels| {
            let gpu = GpuFindings { symptoms, labels };
            Vec::from_iter(
                gpu.findings()
                    .chain(HostFindings { gpu, process, host, cpu_throttled_seconds }.findings()),
            )
        };
        for (id, device) in walk.devices.all {
            let time = device.busy.breakdown();
            let unique_id = process.device(DeviceId(id)).and_then(|gpu| gpu.unique_id());
            gpu_uses.extend(unique_id.map(|unique_id| GpuUse { unique_id, time }));
            let doubt = Doubt::of(process, &time, device.busy.hidden_ns);
            caveats.doubt = caveats.doubt.or(doubt);
            let busy = BusyFindings {
                calls: operators.iter().filter(|it| it.device == id && it.nanos > 0).collect(),
                chains: chains.get(&id),
                peaks: peaks(id),
                symptoms: &device.symptoms,
                labels,
            };
            let throughput = busy.throughput().filter(|_| doubt.is_none());
            if doubt.is_none() && device.busy_share() >= busy::LEAST_BUSY {
                findings.extend(busy.findings());
            }
            let mut usage = usages.remove(&id);
            if let Some(usage) = &mut usage {
                let listed = process.device(DeviceId(id));
                usage.memory.capacity_bytes = listed.and_then(|gpu| gpu.capacity());
                let kept = walk.blocks.fill_in(id, usage, labels);
                // The layers of one forward pass are a loop too, and what they keep is no leak.
                let is_inferred = steps.kinds.iter().all(|it| it.source == StepSource::Kernels);
                if !is_inferred || device.symptoms.kernels.nanos > time.compute_ns / 2 {
                    findings.extend(memory::growth(usage, kept.as_ref()));
                }
            }
            if doubt.is_none() {
                findings.extend(of_gaps(&device.symptoms, labels));
                let gpu = GpuFindings { symptoms: &device.symptoms, labels };
                findings.extend(throttling::finding(&gpu, &device));
                findings.extend(communication::finding(&time, &device.symptoms, labels));
                for (kind, symptoms) in steps.kinds.iter_mut().zip(&device.kinds) {
                    kind.findings.extend(of_gaps(symptoms, labels));
                    kind.findings = findings::rank(mem::take(&mut kind.findings));
                }
            }
            kernel_count += device.busy.kernels;
            gpus.extend(gpu(process, id, device, usage, throughput, labels));
        }
        let watched_ns = steps.steady.as_ref().map_or(process.span.nanos(), |it| it.end - it.start);
        let gpu = GpuFindings { symptoms: &Symptoms { watched_ns, ..Symptoms::default() }, labels };
        let of_host = HostFindings { gpu, process, host, cpu_throttled_seconds };
        let stalls = Vec::from_iter(
            walk.stalls
                .iter()
                .flat_map(|it| &it.all)
                .map(|it| of_host.of_stall(it, stepping_thread)),
        );
        findings.extend(stalls.iter().map(|stall| stall.finding.clone()));
        let kernels = kernel_times(all.kernels, labels);
        let kernel_time = (kernel_count > 0).then(|| kernels.iter().map(|it| &it.time).collect());
        let mut kinds = steps.kinds.into_iter();
        let steps = kinds.next();
        let other_steps = kinds.collect();
        let time = ProcessTime {
            kernel_count,
            kernel_time,
            gpus,
            steps,
            other_steps,
            stalls,
            ..ProcessTime::of(process)
        };
        if let Some(stalls) = walk.stalls.filter(|_| has_failed) {
            findings.extend(crash::without_work(process, stalls.last_line, labels));
        }
        findings
            .extend(walk.last_launch.and_then(|last| crash::finding(process, &time, last, labels)));
        let grouping = request.operators.unwrap_or(Grouping::SHAPES);
        let rows = operators.into_iter().filter(|_| lists_operators);
        let profile = Profile {
            process: time,
            kernels,
            operators: OperatorTime::merge(rows.map(|it| it.row.grouped(grouping))),
            unattributed_ns: walk.tree.unattributed_ns,
            ranges: walk.tree.finish(labels),
            findings,
            collectives: walk.collectives,
            last_seen: all.unfinished.finish(labels),
            gpu_uses,
            caveats,
            stacks: walk.stacks.unwrap_or_default().named(labels),
            idle_stacks: host.idle_stacks(process, labels),
            has_events: all.has_events,
        };
        Ok((profile, launches))
    }
}

/// Among the steps, or where there are none, among the idle times of the first GPU that has had work.
fn stalls(
    process: &Process,
    window: Span,
    steps: &FoundSteps,
    idle_turns: BTreeMap<u32, Vec<(u64, bool)>>,
    thread: u32,
) -> Stalls {
    let is_open = matches!(process.ending, Ending::NotSeen | Ending::Signalled(_));
    let open_until = is_open.then_some(process.span.end.min(window.end).0);
    if !steps.kinds.is_empty() {
        let steps = Vec::from_iter(steps.turns.iter().map(|turn| turn.0.clone()));
        return Stalls::among_steps(&steps, open_until, thread);
    }
    let mut turns =
        idle_turns.into_values().find(|all| all.iter().any(|it| !it.1)).unwrap_or_default();
    turns.sort_unstable();
    turns.dedup_by_key(|turn| turn.1);
    Stalls::among_idle_times(&turns, open_until, thread)
}

/// Adds up each kernel's runs over its grids.
fn kernel_times(
    runs: HashMap<(Label, Option<[u64; 3]>), Durations>,
    labels: &Labels,
) -> Vec<KernelTime> {
    let mut runs = Vec::from_iter(runs);
    runs.sort_by_key(|&((label, grid), _)| (labels.text(label), label, grid));
    let kernels = runs.chunk_by(|a, b| a.0.0 == b.0.0).map(|grids| {
        let times: Vec<Times> = grids.iter().map(|(_, all)| all.into()).collect();
        KernelTime { name: labels.text(grids[0].0.0).into(), time: times.iter().collect() }
    });
    kernels.collect()
}

impl ProcessTime {
    /// What is known without reading its events.
    pub fn of(process: &Process) -> ProcessTime {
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
            other_steps: Vec::new(),
            stalls: Vec::new(),
        }
    }
}

/// `None` for a CPU, where a copy of unknown direction may have started.
fn gpu(
    process: &Process,
    id: u32,
    device: Device,
    usage: Option<Usage>,
    throughput: Option<Throughput>,
    labels: &Labels,
) -> Option<Gpu> {
    let listed = process.device(DeviceId(id));
    if listed.is_some_and(|it| it.kind == DeviceKind::Cpu) && device.busy.kernels == 0 {
        return None;
    }
    let described = listed.filter(|it| !it.vendor.is_empty() || !it.properties.is_empty());
    let names = described.into_iter().flat_map(|it| [&it.product, &it.name]);
    let Symptoms { window, steps, kernels, .. } = device.symptoms;
    let steady_loop = (steps.is_some() && kernels.count > 0).then(|| SteadyLoop {
        start_ns: window.start,
        end_ns: window.end,
        paused_ns: device.busy.paused_in(&window),
        idle: device.steady_gaps.finish(labels),
    });
    Some(Gpu {
        index: listed.map_or(id, |it| it.kind_index),
        name: names.into_iter().find(|name| !name.is_empty()).cloned(),
        time: device.busy.breakdown(),
        with_pauses: device.busy.with_pauses(),
        idle: device.gaps.finish(labels),
        steady_loop,
        peak_memory: usage.as_ref().map(|it| it.peak),
        memory: usage.map(|it| it.memory),
        throughput,
        sensors: device.sensors,
        utilisation: device.utilisation,
    })
}
