//! AMD's real runtimes on the simulated driver, held to the driver's log and the program's report.

mod events;
mod harm;
mod pinning;
mod routes;

use std::collections::{BTreeMap, BTreeSet};
use std::process::Output;
use std::time::Duration;

use serde_json::json;
use wavetap_harness::amd::tour::{self, Report};
use wavetap_harness::amd::{Log, Sim, Stack};
use wavetap_harness::readers;
use wavetap_model::{
    DeviceId, DeviceKind, Direction, GraphStep, Kernel, MemoryAction, StreamId, Tid,
};

use crate::support::*;

/// The two ways in which the runtimes hand over their tables.
#[derive(Clone, Copy, PartialEq)]
pub enum Offer {
    OnLoad,
    Register,
}

impl Offer {
    pub const BOTH: [Offer; 2] = [Offer::OnLoad, Offer::Register];

    pub fn sim(self) -> Sim {
        match self {
            Offer::OnLoad => Sim::new(),
            Offer::Register => Sim::new().preload(Stack::current().bridge()),
        }
    }

    fn hip(self) -> &'static str {
        match self {
            Offer::OnLoad => "HIP (tracer callback)",
            Offer::Register => "HIP (dispatch table)",
        }
    }
}

/// Records the tour, as a program or as the library given, and checks all of it.
fn check_tour(offer: Offer, library: Option<std::path::PathBuf>) -> (Trace, Output) {
    let (trace, output) = check_tour_on(&offer.sim(), offer, library);
    assert_the_programs_own_timing_is_true(&trace, &Report::parse(&output.stdout));
    (trace, output)
}

/// `offer` is how the tables are offered on `sim`. This leaves out the program's own timing, which
/// an SDK changes.
fn check_tour_on(sim: &Sim, offer: Offer, library: Option<std::path::PathBuf>) -> (Trace, Output) {
    let (stack, folder) = (Stack::current(), Folder::new());
    let program = if library.is_some() { stack.loader() } else { stack.program("tour") };
    let output = succeed(sim.apply(folder.record("", program).args(library)));
    let (trace, log, report) = (folder.trace(), sim.log(), Report::parse(&output.stdout));
    trace.assert_whole();
    assert!(only(&trace.processes).runtimes.iter().any(|runtime| runtime == offer.hip()));
    // Later versions make some copies with kernels, which on the simulator move no data.
    assert!(stack != Stack::Rocm633 || report.intact == [true; 5]);
    assert_kernels_are_the_logs(&trace, &log);
    assert_kernels_are_the_programs(&trace, &report);
    assert_graphs_are_followed(&trace);
    assert_copies(&trace, &log, &report);
    assert_allocations(&trace);
    (trace, output)
}

fn assert_kernels_are_the_logs(trace: &Trace, log: &Log) {
    let recorded = trace.kernels.iter().map(|kernel| {
        let sizes = (
            kernel.grid.unwrap(),
            kernel.workgroup.unwrap(),
            kernel.lds.unwrap(),
            kernel.scratch.unwrap(),
        );
        (
            kernel.span.start.0,
            kernel.span.end.0,
            kernel.device.0,
            sizes,
            kernel.symbol.code.descriptor.unwrap(),
        )
    });
    let logged = log.dispatches.iter().map(|run| {
        let sizes =
            (run.grid.map(u64::from), run.workgroup, run.group_segment, run.private_segment);
        (run.start, run.end, run.node, sizes, run.kernel_object)
    });
    assert_eq!(trace.kernels.len(), log.dispatches.len());
    let logged: BTreeSet<_> = logged.collect();
    recorded.for_each(|kernel| assert!(logged.contains(&kernel), "{kernel:?} is not in the log"));
    let dispatches: BTreeSet<u64> = trace.kernels.iter().map(|kernel| kernel.dispatch).collect();
    assert!(dispatches.into_iter().eq(1..=log.dispatches.len() as u64));
}

fn kernels_of<'a>(trace: &'a Trace, launch: &tour::Launch) -> Vec<&'a Kernel> {
    trace
        .kernels
        .iter()
        .filter(|kernel| kernel.grid == Some(launch.work_items().map(u64::from)))
        .collect()
}

fn assert_kernels_are_the_programs(trace: &Trace, report: &Report) {
    let mut streams = BTreeMap::from([("null", StreamId(0))]);
    for launch in &report.launches {
        let kernels = kernels_of(trace, launch);
        assert_eq!(kernels.len(), if launch.in_graph { 2 } else { 1 }, "{launch:?}");
        for kernel in kernels {
            let (symbol, call) = (&kernel.symbol, trace.call_of(kernel.origin));
            assert_says(&symbol.demangled, &format!("{}(float*)", launch.kernel));
            assert!(symbol.mangled.starts_with("_Z") && symbol.mangled.ends_with(".kd"));
            assert!(
                symbol.code.vector_registers > Some(0) && symbol.code.scalar_registers > Some(0)
            );
            assert_eq!(symbol.code.static_lds.unwrap() + launch.dynamic_lds, kernel.lds.unwrap());
            assert_eq!(symbol.code.static_scratch >= Some(800), launch.kernel == "with_scratch");
            assert_eq!(kernel.device, DeviceId(launch.device + 1));
            assert_eq!([kernel.origin.thread, Some(call.thread)], [Some(Tid(launch.thread)); 2]);
            assert!(call.name.contains("Launch") && call.span.start < kernel.span.start);
            assert_eq!(
                [call.name.as_str() == "hipGraphLaunch", kernel.node.is_some()],
                [launch.in_graph; 2]
            );
            assert_eq!(
                kernel.stream,
                Some(*streams.entry(&launch.stream).or_insert(kernel.stream.unwrap()))
            );
        }
    }
    assert_eq!(streams.values().collect::<BTreeSet<_>>().len(), streams.len(), "{streams:?}");
    trace.kernels.iter().for_each(|kernel| assert!(trace.call_of(kernel.origin).finished));
}

fn assert_graphs_are_followed(trace: &Trace) {
    let steps: Vec<GraphStep> = trace.graphs.iter().map(|graph| graph.step).collect();
    let [
        GraphStep::Captured { graph: captured, .. },
        GraphStep::Instantiated { graph, executable },
    ] = steps[..]
    else {
        panic!("{steps:?}");
    };
    assert_eq!(captured, graph);
    let nodes: Vec<_> = trace
        .kernels
        .iter()
        .filter_map(|kernel| kernel.node)
        .map(|at| (at.executable, at.node.0))
        .collect();
    assert_eq!(nodes, [0, 1, 2, 0, 1, 2].map(|node| (executable, node)));
}

fn assert_copies(trace: &Trace, log: &Log, report: &Report) {
    let recorded: BTreeSet<_> = trace
        .transfers
        .iter()
        .map(|copy| (copy.span.start.0, copy.span.end.0, copy.bytes.unwrap()))
        .collect();
    assert_eq!(
        recorded,
        log.transfers.iter().map(|copy| (copy.start, copy.end, copy.bytes)).collect()
    );
    assert!(recorded.len() >= 6 && recorded.len() == trace.transfers.len());
    for transfer in &trace.transfers {
        let copy = only(report.copies.iter().filter(|copy| Some(copy.bytes) == transfer.bytes));
        let (host, gpu) = (DeviceId(0), DeviceId(copy.device + 1));
        let expected = match copy.direction {
            tour::Direction::HostToDevice => (Direction::HostToDevice, host, gpu),
            tour::Direction::DeviceToHost => (Direction::DeviceToHost, gpu, host),
        };
        assert_eq!((transfer.direction, transfer.from.device, transfer.to.device), expected);
        let call = trace.call_of(transfer.origin);
        assert_eq!(
            call.name.as_str(),
            if copy.asynchronous { "hipMemcpyAsync" } else { "hipMemcpy" }
        );
        assert_eq!(call.thread, Tid(copy.thread));
        assert_eq!(transfer.stream == Some(StreamId(0)), copy.stream == "null");
    }
}

fn assert_allocations(trace: &Trace) {
    let made_by = |name: &'static str| {
        let calls = trace.calls.iter().filter(move |call| call.name.as_str() == name);
        calls.map(|call| {
            trace
                .allocations
                .iter()
                .rfind(|each| each.origin.correlation == Some(call.correlation))
                .unwrap()
        })
    };
    let on_gpus: Vec<_> = made_by("hipMalloc").collect();
    assert_eq!(
        on_gpus.iter().map(|each| each.device.unwrap().0).collect::<BTreeSet<_>>(),
        [1, 2].into()
    );
    assert!(
        on_gpus.iter().all(|each| each.action == MemoryAction::Allocate && each.bytes > Some(0))
    );
    assert_eq!(
        made_by("hipHostMalloc").map(|each| each.device).collect::<BTreeSet<_>>(),
        [Some(DeviceId(0))].into()
    );
    let freed: BTreeSet<u64> = made_by("hipFree").map(|each| each.address.unwrap()).collect();
    assert_eq!(freed, on_gpus.iter().map(|each| each.address.unwrap()).collect());
}

/// The events of `hipExtLaunchKernel` read the kernel's own signal, which wavetap replaces.
fn assert_the_programs_own_timing_is_true(trace: &Trace, report: &Report) {
    let timing = only(report.timings.iter().filter(|timing| timing.attached));
    let launch = only(report.launches.iter().filter(|launch| launch.grid == timing.grid));
    let (kernel, measured) =
        (only(kernels_of(trace, launch)).span.nanos(), (timing.milliseconds * 1e6).round() as u64);
    match Stack::current() {
        Stack::Rocm633 => assert!(measured.abs_diff(kernel) <= 10, "{measured} and {kernel}"),
        _ => assert!(measured + 10 >= kernel, "{measured} and {kernel}"),
    }
}

#[test]
fn the_tour_is_recorded_however_the_tables_are_offered() {
    for offer in Offer::BOTH {
        let (trace, _) = check_tour(offer, None);
        let devices = trace.processes[0]
            .devices
            .iter()
            .map(|device| (device.kind, device.properties["gpu_id"]));
        assert!(devices.eq([
            (DeviceKind::Cpu, 0),
            (DeviceKind::Gpu, 1000),
            (DeviceKind::Gpu, 1001)
        ]));
        let gpu = &trace.processes[0].devices[1];
        assert_eq!((gpu.name.as_str(), gpu.properties["cu_count"]), ("gfx90a", 32));
    }
}

#[test]
fn a_runtime_that_is_opened_locally_is_recorded() {
    for offer in Offer::BOTH {
        check_tour(offer, Some(Stack::current().library("tour")));
    }
}

#[test]
fn both_ways_in_see_the_same_calls() {
    let [by_callback, by_table] = Offer::BOTH.map(|offer| {
        let folder = Folder::new();
        succeed(
            offer.sim().apply(&mut folder.record("--all-calls", Stack::current().program("tour"))),
        );
        let mut counts = BTreeMap::<String, usize>::new();
        folder
            .trace()
            .calls
            .iter()
            .for_each(|call| *counts.entry(call.name.to_string()).or_default() += 1);
        counts
    });
    assert!(by_table["hipSetDevice"] > 0);
    assert_eq!(by_callback, by_table);
}

#[test]
fn a_hundred_thousand_launches_give_as_many_records() {
    for (offer, threads) in [(Offer::OnLoad, "1"), (Offer::Register, "4")] {
        let (folder, sim) = (Folder::new(), offer.sim().kernel_duration(Duration::ZERO));
        let mut record = folder.record("-f rocpd --strict", Stack::current().program("storm"));
        succeed(sim.apply(record.args(["100000", threads])));
        assert_kernels_are_the_logs(&folder.trace(), &sim.log());
        let query = "SELECT count(*), count(DISTINCT r.id) FROM kernels k JOIN regions r USING (stack_id) \
            WHERE k.name = 'empty()' AND r.name = 'hipLaunchKernel' AND r.start < k.start AND r.tid = k.tid";
        assert_eq!(
            readers::rows(&folder.join("run_results.db"), query),
            json!([[100_000, 100_000]])
        );
    }
}

#[test]
fn streams_are_told_apart_even_when_the_hardwares_queue_is_full() {
    for offer in Offer::BOTH {
        let (folder, sim) =
            (Folder::new(), offer.sim().slow_kernel(99, Duration::from_millis(200)));
        let mut record = folder.record("", Stack::current().program("streams"));
        succeed(sim.apply(record.arg("500").env("ROC_AQL_QUEUE_SIZE", "64")));
        let trace = folder.trace();
        trace.assert_whole();
        let kernel =
            |blocks| only(trace.kernels.iter().filter(|kernel| kernel.grid.unwrap()[0] == blocks));
        assert_eq!(
            [1, 2, 3, 4, 5, 6, 7].map(|blocks| kernel(blocks).stream.unwrap().0),
            [0, 1, 1, 2, 3, 4, 7]
        );

        let launches: Vec<_> =
            trace.calls.iter().filter(|call| call.name.as_str() == "hipLaunchKernel").collect();
        for (index, call) in (0..500).zip(&launches[8..]) {
            let kernel = kernel(100 + index);
            assert_eq!(kernel.origin.correlation, Some(call.correlation));
            assert_eq!(kernel.stream, Some(StreamId(5 + index as u32 % 2)));
        }
    }
}

#[test]
fn a_runtime_that_cannot_be_read_is_named() {
    let (folder, sim) = (Folder::new(), Sim::new());
    let output =
        succeed(sim.apply(folder.record("", Stack::debian12().program("storm")).arg("10")));
    assert_says(&stderr(&output), "tables have versions [1, 1, 1]");
    assert_says(&stderr(&output), "Use ROCm 6.3 or later");
    assert_eq!(sim.log().dispatches.len(), 10);
}

#[test]
fn the_demo_uses_an_amd_gpu() {
    let stack = Stack::Rocm633;
    let (folder, sim) = (Folder::new(), Sim::new());
    let output =
        succeed(sim.apply(folder.wavetap("demo").env("LD_LIBRARY_PATH", stack.library_dir())));
    assert_says(&stderr(&output), "over 10 steps. The GPU was busy for");
    let summary = folder.json("summary demo.wavetap");
    assert_eq!(
        [&summary["kernels"][0]["name"], &summary["copies"][0]["bytes"]],
        [&json!("scale"), &json!(160 << 20)]
    );
}

#[test]
fn copies_keep_their_timing_and_do_not_wait_for_callbacks() {
    for flags in ["", "-t copies", "-t kernels"] {
        let (folder, sim) = (Folder::new(), Sim::new());
        succeed(sim.apply(
            &mut folder.record(&format!("--strict {flags}"), Stack::current().program("copies")),
        ));
        let expected = if flags == "-t kernels" { 0 } else { sim.log().transfers.len() };
        assert_eq!(folder.trace().transfers.len(), expected);
    }
}

#[test]
fn a_host_that_runs_far_ahead_of_its_gpu_is_recorded() {
    let (folder, sim) = (Folder::new(), Sim::new().kernel_duration(Duration::from_micros(20)));
    succeed(sim.apply(folder.record("--strict", Stack::current().program("storm")).arg("50000")));
    assert_kernels_are_the_logs(&folder.trace(), &sim.log());
}

#[test]
fn hsa_can_be_shut_down_and_started_again() {
    // On the simulator ROCm 7.2 can't be started again, profiled or not.
    let (stack, folder, sim) = (Stack::Rocm633, Folder::new(), Sim::new());
    succeed(sim.apply(&mut folder.record("--strict", stack.hsa_program("restart"))));
    let trace = folder.trace();
    assert_eq!(
        trace.transfers.iter().map(|copy| copy.bytes.unwrap()).collect::<Vec<_>>(),
        [1 << 20, 2 << 20]
    );
    assert!(
        trace
            .transfers
            .iter()
            .all(|copy| copy.origin.correlation.is_some() && copy.stream.is_none())
    );
}

#[test]
fn launches_that_give_no_dispatches_are_not_taken_for_success() {
    let output = succeed(
        Sim::new().apply(&mut Folder::new().record("", Stack::current().program("bad_launch"))),
    );
    assert_says(&stderr(&output), "Kernels were launched, and none reached a queue");
}
