//! What is recorded on AMD only when it is asked for, held to the simulated driver's log and to
//! what the programs did.

mod reference;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Seek;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use wavetap_harness::amd::{Sim, Stack};
use wavetap_model::{
    Api, Call, CallDetail, DeviceId, Kind, MemoryAction, PagingAction, QueueId, Span,
};
use wavetap_record::{TraceDomain, TraceDomains};

use crate::amd::Offer;
use crate::support::*;

fn hsa() -> TraceDomains {
    TraceDomain::HsaCoreCalls
        | TraceDomain::HsaAmdCalls
        | TraceDomain::HsaImageCalls
        | TraceDomain::HsaFinalizerCalls
}

fn recording(folder: &Folder, trace_domains: TraceDomains, program: PathBuf) -> Command {
    let mut command = folder.record("", "env");
    command.arg(only_these(trace_domains)).arg(program);
    command
}

/// Gives the trace, and what the program printed.
fn record(
    sim: &Sim,
    trace_domains: TraceDomains,
    program: PathBuf,
    arguments: &[&str],
) -> (Trace, String) {
    let folder = Folder::new();
    let output = succeed(sim.apply(recording(&folder, trace_domains, program).args(arguments)));
    (folder.trace(), stdout(&output))
}

fn program(name: &str) -> PathBuf {
    Stack::current().program(name)
}

fn calls<'a>(trace: &'a Trace, name: &str) -> Vec<&'a Call> {
    trace.calls.iter().filter(|call| &*call.name == name).collect()
}

fn parent<'a>(trace: &'a Trace, call: &Call) -> &'a Call {
    only(trace.calls.iter().filter(|outer| Some(outer.correlation) == call.parent))
}

fn is_inside(inner: Span, outer: Span) -> bool {
    outer.union(inner) == outer
}

#[test]
fn hsa_calls_are_the_programs_own_and_none_of_ours() {
    let ours = TraceDomain::Kernels
        | TraceDomain::Copies
        | TraceDomain::Allocations
        | TraceDomain::Scratch;
    for offer in Offer::BOTH {
        let calls_all = Stack::current().hsa_program("hsa_calls");
        let (trace, made) = record(&offer.sim(), hsa() | ours, calls_all.clone(), &[]);
        trace.assert_whole();
        let names: Vec<&str> = trace.calls.iter().map(|call| &*call.name).collect();
        assert_eq!(names, made.lines().collect::<Vec<_>>());
        assert!(trace.calls.iter().all(|call| call.finished));
        for call in calls(&trace, "hsa_agent_get_info") {
            assert_eq!(&*parent(&trace, call).name, "hsa_iterate_agents");
        }
        let apis: Vec<_> = trace.calls[names.len() - 5..].iter().map(|call| call.api).collect();
        assert_eq!(
            apis,
            [Api::HsaAmd, Api::HsaCore, Api::HsaCore, Api::HsaImage, Api::HsaFinalizer]
        );

        let (trace, _) = record(&offer.sim(), TraceDomain::HsaAmdCalls.into(), calls_all, &[]);
        assert_eq!(&*only(&trace.calls).name, "hsa_amd_signal_create");
    }
}

#[test]
fn hsa_calls_are_recorded_in_each_life_of_the_runtime() {
    let (trace, _) = record(&Sim::new(), hsa(), Stack::Rocm633.hsa_program("restart"), &[]);
    let count = |name| calls(&trace, name).len();
    assert_eq!(["hsa_amd_memory_async_copy", "hsa_shut_down"].map(count), [2, 2]);
}

#[test]
fn work_carries_the_innermost_call_and_kernels_their_launch() {
    let work = TraceDomain::Kernels | TraceDomain::Copies | TraceDomain::Allocations;
    for offer in Offer::BOTH {
        let (sim, trace_domains) =
            (offer.sim(), hsa() | work | TraceDomain::RuntimeCalls | TraceDomain::Queries);
        let (trace, _) = record(&sim, trace_domains, program("tour"), &[]);
        trace.assert_whole();
        let log = sim.log();
        let counts = [trace.kernels.len(), trace.transfers.len()];
        assert_eq!(counts, [log.dispatches.len(), log.transfers.len()]);
        for kernel in &trace.kernels {
            assert_eq!(trace.call_of(kernel.origin).api, Api::HipRuntime);
        }
        for copy in &trace.transfers {
            let call = trace.call_of(copy.origin);
            assert_says(&call.name, "hsa_amd_memory_async_copy");
            assert_says(&parent(&trace, call).name, "hipMemcpy");
        }
        for allocation in &trace.allocations {
            assert_says(&trace.call_of(allocation.origin).name, "memory_");
        }
        let by_id: BTreeMap<_, _> =
            trace.calls.iter().map(|call| (call.correlation, call)).collect();
        assert_eq!(by_id.len(), trace.calls.len());
        for (call, outer) in
            trace.calls.iter().filter_map(|call| Some((call, by_id[&call.parent?])))
        {
            assert!(call.thread == outer.thread && is_inside(call.span, outer.span), "{call:?}");
        }
    }
}

#[test]
fn the_compilers_calls_are_recorded() {
    for offer in Offer::BOTH {
        let (trace, _) =
            record(&offer.sim(), TraceDomain::CompilerCalls.into(), program("arguments"), &[]);
        assert!(
            trace.calls.iter().all(|call| call.api == Api::HipCompiler && call.detail.is_none())
        );
        let names: Vec<_> = trace.calls.iter().map(|call| &call.name["__hip".len()..]).collect();
        let launch = ["PushCallConfiguration", "PopCallConfiguration"];
        let all =
            [&["RegisterFatBinary", "RegisterFunction"], &launch[..], &["UnregisterFatBinary"]];
        // HIP does not tell its tracer callback of the others.
        assert_eq!(names, if offer == Offer::OnLoad { launch.to_vec() } else { all.concat() });
    }
}

fn detail(call: &Call) -> &CallDetail {
    call.detail.as_ref().unwrap_or_else(|| panic!("{call:?}"))
}

fn values(call: &Call) -> Vec<&str> {
    detail(call).arguments.iter().map(|argument| &*argument.value).collect()
}

#[test]
fn arguments_and_results_are_those_of_the_program() {
    let hip = TraceDomain::RuntimeCalls | TraceDomain::Queries | TraceDomain::CompilerCalls;
    for offer in Offer::BOTH {
        let trace_domains = hip | TraceDomain::Arguments | TraceDomain::Kernels;
        let (trace, printed) = record(&offer.sim(), trace_domains, program("arguments"), &[]);
        let [host, device, stream] = printed.split_whitespace().collect::<Vec<_>>()[..] else {
            panic!("{printed}")
        };
        let call = |name| only(calls(&trace, name));
        assert_eq!(values(call("hipMemcpy")), [host, device, "4096", "DeviceToHost"]);
        let shape = ["{z=4, y=3, x=2}", "{z=7, y=6, x=5}", "128", stream];
        assert_eq!(values(call("__hipPushCallConfiguration")), shape);
        let launch = call("hipLaunchKernel");
        assert_eq!([1, 2, 4, 5].map(|at| values(launch)[at]), shape);
        assert_eq!(
            (detail(launch).result, detail(launch).stream),
            (Some(0), trace.kernels.iter().find(|kernel| kernel.lds == Some(128)).unwrap().stream)
        );
        assert_eq!(values(call("hipMemset3D")), ["{...}", "-1", "{depth=3, height=2, width=16}"]);

        const INVALID_DEVICE: u64 = 101;
        let failed = call("hipSetDevice");
        assert_eq!((values(failed), detail(failed).result), (vec!["-7"], Some(INVALID_DEVICE)));
        assert_eq!(detail(call("hipFree")).result, Some(0));
        let paths = calls(&trace, "hipModuleLoad").into_iter().map(|call| values(call)[1]);
        assert_eq!(paths.collect::<Vec<_>>(), ["missing.co", &"x".repeat(256), "(null)"]);
        assert!(calls(&trace, "hipPeekAtLastError").is_empty());
    }
}

#[test]
fn each_graph_launch_counts_its_kernels_even_when_the_hardwares_queue_is_full() {
    for (offer, with_kernels) in
        [(Offer::OnLoad, true), (Offer::Register, true), (Offer::OnLoad, false)]
    {
        let (folder, sim) =
            (Folder::new(), offer.sim().slow_kernel(99, Duration::from_millis(100)));
        let more = if with_kernels {
            TraceDomain::Kernels | TraceDomain::RuntimeCalls
        } else {
            TraceDomains::new()
        };
        let mut command = recording(&folder, more | TraceDomain::GraphLaunches, program("graphs"));
        succeed(sim.apply(command.arg("40").env("ROC_AQL_QUEUE_SIZE", "64")));
        let trace = folder.trace();
        trace.assert_whole();
        let counts = trace.graph_launches.iter().map(|launch| launch.kernels.unwrap());
        assert_eq!(counts.collect::<Vec<_>>(), [2, 3].repeat(40));
        assert_eq!(trace.kernels.len(), if with_kernels { 1 + 5 * 40 } else { 0 });
        let executables =
            trace.graph_launches.iter().map(|launch| (launch.executable, launch.kernels));
        assert_eq!(executables.collect::<BTreeMap<_, _>>().len(), 2);

        for launch in trace.graph_launches.iter().filter(|_| with_kernels) {
            assert_eq!(&*trace.call_of(launch.origin).name, "hipGraphLaunch");
            let kernels = trace.kernels.iter().filter(|kernel| kernel.origin == launch.origin);
            for (node, kernel) in (0..).zip(kernels.clone()) {
                let at = kernel.node.unwrap();
                assert_eq!((at.executable, at.node.0), (launch.executable, node));
                assert_eq!(kernel.grid.unwrap()[0], launch.kernels.unwrap() * 10 + node);
                assert_eq!((Some(kernel.device), kernel.queue), (launch.device, launch.queue));
            }
            assert_eq!(Some(kernels.count() as u64), launch.kernels);
        }
    }
}

#[test]
fn scratch_is_what_the_gpu_asked_the_runtime_for() {
    use MemoryAction::{ScratchAllocate, ScratchFree};
    const USE_ONCE: u32 = 1;
    for offer in Offer::BOTH {
        let sim = offer.sim();
        let (mut trace, _) = record(&sim, TraceDomain::Scratch.into(), program("scratch"), &[]);
        trace.assert_whole();
        // ROCm 7.2 also reports that it frees the small one, as it allocates the large one.
        if Stack::current() == Stack::Newest {
            let freed = trace.allocations.remove(2);
            assert!(
                freed.action == ScratchFree && is_inside(freed.span, trace.allocations[1].span)
            );
        }
        let found = trace.allocations.iter().map(|each| (each.action, each.flags.unwrap()));
        let once = [(ScratchAllocate, USE_ONCE), (ScratchFree, USE_ONCE)];
        assert_eq!(found.collect::<Vec<_>>(), [&[(ScratchAllocate, 0)][..], &once, &once].concat());

        let log = sim.log();
        for (each, request) in trace.allocations.iter().zip(&log.scratch) {
            assert_eq!(each.action == ScratchFree, request.is_given_back);
            assert!((request.start..request.end + 10).contains(&each.span.start.0), "{each:?}");
            assert_eq!((each.device, each.queue), (Some(DeviceId(request.node)), Some(QueueId(1))));
        }
        // The runtime provides for all the GPU's 1,024 waves of 64, in steps of 16 bytes for each.
        let needed = u64::from(log.dispatches[0].private_segment).next_multiple_of(16) * 64 * 1024;
        assert_eq!(trace.allocations[0].bytes, Some(needed));
    }
}

#[test]
fn paging_is_what_the_driver_raised_and_what_it_dropped_is_lost() {
    let all = TraceDomain::PageMigrations | TraceDomain::PageMappings | TraceDomain::QueueEvictions;
    for offer in Offer::BOTH {
        let sim = offer.sim().paging_kernel(1, 5);
        let (trace, _) = record(&sim, all | TraceDomain::DroppedPaging, program("storm"), &["20"]);
        let log = sim.log().paging;
        assert_eq!((trace.paging.len(), log.len()), (80, 80));
        for (each, raised) in trace.paging.iter().zip(log) {
            let (address, bytes) = (Some(raised.address), Some(raised.bytes));
            let expected = match each.action {
                PagingAction::Migration => ("PAGEFAULT_GPU", Some(DeviceId(0)), address, bytes),
                PagingAction::Fault => ("WRITE_FAULT_MIGRATED", None, address, None),
                PagingAction::QueueEviction => ("USERPTR", None, None, None),
                PagingAction::Unmap => ("UNMAP_FROM_CPU", None, address, bytes),
            };
            assert_eq!(
                (each.cause.as_deref().unwrap(), each.from, each.address, each.bytes),
                expected
            );
            assert_eq!(format!("{:?}", each.action), raised.action);
            let place = (Span::new(raised.start, raised.end), Some(DeviceId(raised.node)));
            assert_eq!((each.span, each.device), place);
        }
        assert_eq!(only(&trace.processes).counts[&Kind::Paging].lost, 100);
    }
}

#[test]
fn only_the_paging_that_was_asked_for_is_recorded() {
    let sim = Sim::new().paging_kernel(1, 0);
    let (trace, _) = record(&sim, TraceDomain::PageMappings.into(), program("storm"), &["2"]);
    trace.assert_whole();
    let actions: BTreeSet<_> = trace.paging.iter().map(|each| each.action).collect();
    assert_eq!(actions, [PagingAction::Fault, PagingAction::Unmap].into());
}

#[test]
fn a_file_that_takes_the_number_of_a_paging_stream_is_not_read() {
    let (folder, sim) = (Folder::new(), Sim::new());
    fs::write(folder.join("input"), "the program's own").unwrap();
    let mut input = File::open(folder.join("input")).unwrap();
    let mut command = recording(&folder, TraceDomain::PageMappings.into(), program("descriptors"));
    succeed(sim.apply(command.stdin(input.try_clone().unwrap())));
    assert_eq!(input.stream_position().unwrap(), 0);
    assert_says(only(&folder.trace().missing), "until the program closed wavetap's descriptors");
}
