//! The routes by which the GPU's work is had: which is taken, and that each gives the same.

use std::fs;
use std::os::unix::fs::symlink;
use std::time::Duration;

use wavetap_harness::Build;
use wavetap_harness::amd::sdk::{self, Client, ClientCounts};
use wavetap_harness::amd::tour::{Direction, Report};
use wavetap_harness::amd::{Sim, Stack};
use wavetap_model::{Api, Kind};

use super::{Offer, assert_kernels_are_the_logs, check_tour_on, kernels_of};
use crate::support::*;

pub const ROUTES: [&str; 3] = ["queues", "sdk", "activity"];

/// The names of those that the trace says were taken.
pub fn taken(trace: &Trace) -> Vec<&str> {
    let runtimes = only(&trace.processes).runtimes.iter();
    runtimes.filter_map(|runtime| Some(runtime.split_once(" route (")?.0)).collect()
}

/// A machine whose runtime is newer than any that the tests have.
fn later(offer: Offer) -> Sim {
    offer.sim().preload(Stack::current().later())
}

fn record(sim: &Sim, flags: &str, workload: &str, arguments: &[&str]) -> Trace {
    let folder = Folder::new();
    succeed(sim.apply(folder.record(flags, Stack::current().program(workload)).args(arguments)));
    folder.trace()
}

#[test]
fn a_later_runtime_is_recorded_through_its_sdk() {
    for offer in Offer::BOTH {
        let (trace, _) = check_tour_on(&later(offer).with_sdk(), offer, None);
        assert_eq!(taken(&trace), ["sdk"]);
    }
}

#[test]
fn a_runtime_that_is_tested_needs_no_sdk_and_does_not_load_one() {
    let (trace, _) = check_tour_on(&Offer::Register.sim().with_sdk(), Offer::Register, None);
    assert_eq!(taken(&trace), ["queues"]);
}

#[test]
fn our_own_hooks_would_see_nothing_of_a_later_runtime() {
    let trace = record(&later(Offer::OnLoad).route("queues"), "", "storm", &["5"]);
    assert!(trace.kernels.is_empty());
    assert_says(only(&trace.missing), "that the queues route can't see");
}

/// As in PyTorch's wheels, where no library has a number in its name.
#[test]
fn the_sdk_is_found_beside_the_runtime() {
    let (stack, folder, sim) = (Stack::current(), Folder::new(), later(Offer::Register));
    fs::create_dir(folder.join("wheel")).unwrap();
    let hsa = folder.join("wheel/libhsa-runtime64.so");
    symlink(stack.hsa_runtime(), &hsa).unwrap();
    symlink(sdk::library(), folder.join("wheel/librocprofiler-sdk.so")).unwrap();
    let mut record = folder.record("--strict", "sh");
    record.args(["-c", r#"LD_PRELOAD=$LD_PRELOAD:$0 exec "$1" 5"#]).arg(hsa);
    succeed(sim.apply(record.arg(stack.program("storm"))));
    assert_eq!(taken(&folder.trace()), ["sdk"]);
    assert_kernels_are_the_logs(&folder.trace(), &sim.log());
}

/// Every kernel of the tour has the simulator's times, and its own call, thread and stream.
fn check_tour_by_activity(sim: &Sim) -> Trace {
    let folder = Folder::new();
    let output = succeed(sim.apply(&mut folder.record("", Stack::current().program("tour"))));
    let (trace, log, report) = (folder.trace(), sim.log(), Report::parse(&output.stdout));
    assert_eq!(trace.kernels.len(), report.launches.len());
    for kernel in &trace.kernels {
        let span = (kernel.span.start.0, kernel.span.end.0);
        assert!(log.dispatches.iter().any(|run| (run.start, run.end) == span), "{kernel:?}");
        assert!(trace.call_of(kernel.origin).name.contains("Launch") && kernel.stream.is_some());
    }
    for launch in report.launches.iter().filter(|launch| !launch.in_graph) {
        let kernel = only(kernels_of(&trace, launch));
        assert_says(&kernel.symbol.demangled, &launch.kernel);
        assert_eq!(
            (kernel.device.0, kernel.origin.thread.unwrap().0),
            (launch.device + 1, launch.thread)
        );
    }
    // HIP 7.2 makes downloads with kernels, which an SDK that is too old does not see.
    let lacks_downloads = Stack::current() == Stack::Newest && taken(&trace).len() > 1;
    let is_seen = |direction| !lacks_downloads || direction == Direction::HostToDevice;
    for copy in report.copies.iter().filter(|copy| is_seen(copy.direction)) {
        assert!(
            trace.transfers.iter().any(|transfer| transfer.bytes == Some(copy.bytes)),
            "{copy:?}"
        );
    }
    trace
}

#[test]
fn without_an_sdk_hips_own_records_are_taken_and_what_they_lack_is_said() {
    for offer in Offer::BOTH {
        let trace = check_tour_by_activity(&later(offer));
        assert_eq!(taken(&trace), ["activity"]);
        let missing = only(trace.missing_beyond_hips_faults());
        assert_says(missing, "rocprofiler-sdk is not installed");
        assert_says(missing, "graphs; allocations.");
    }
}

#[test]
fn an_sdk_that_is_older_than_its_runtime_loses_no_kernel() {
    for offer in Offer::BOTH {
        let trace = check_tour_by_activity(&later(offer).with_sdk().sdk_version(1));
        assert_eq!(taken(&trace), ["sdk", "activity"]);
        assert_says(
            only(&trace.missing),
            "rocprofiler-sdk did not see its kernels, nor any copies",
        );
    }
}

#[test]
fn another_client_of_the_sdk_and_wavetap_both_see_everything() {
    let on_tested = |minor| (Offer::Register.sim().sdk_version(minor), "queues");
    for (client, (sim, route)) in [
        (Client::Forces, on_tested(1)),
        (Client::Forces, (later(Offer::Register), "sdk")),
        (Client::Exports, (later(Offer::Register), "sdk")),
    ] {
        let library = client.with_workload(Stack::current(), "tour");
        let (trace, output) = check_tour_on(&sim, Offer::Register, Some(library));
        assert_eq!(taken(&trace), [route]);
        let launches = trace.calls.iter().filter(|call| &*call.name == "hipLaunchKernel").count();
        let counts = ClientCounts { launches, dispatches: trace.kernels.len() };
        assert_eq!(ClientCounts::parse(&output.stderr), Some(counts), "{client:?} {route}");
    }
}

/// Each runtime's table is then offered a second time.
#[test]
fn a_client_may_join_the_sdk_while_the_program_runs() {
    let (folder, sim) = (Folder::new(), later(Offer::Register).with_sdk());
    let mut record = folder.record("--strict", Stack::current().program("joined"));
    let output = succeed(sim.apply(record.arg(Client::Forces.library())));
    assert_eq!(
        ClientCounts::parse(&output.stderr),
        Some(ClientCounts { launches: 1, dispatches: 1 })
    );
    assert_kernels_are_the_logs(&folder.trace(), &sim.log());
    assert_eq!(folder.trace().kernels.len(), 2);
}

#[test]
fn the_tools_that_the_environment_names_are_loaded() {
    let hsa_tool = Build::new("standins/amd/tool.c").library();
    for (sim, route) in
        [(Offer::Register.sim().sdk_version(1), "queues"), (later(Offer::Register), "sdk")]
    {
        let (folder, sim) = (Folder::new(), sim.with_sdk());
        let mut record = folder.record("--strict", Stack::current().program("storm"));
        record.arg("7").env("HSA_TOOLS_LIB", &hsa_tool);
        let output =
            succeed(sim.apply(record.env("ROCP_TOOL_LIBRARIES", Client::Exports.library())));
        assert_says(&stderr(&output), "tool: OnLoad");
        assert_says(&stderr(&output), "client: launches=7 dispatches=7");
        assert_eq!((taken(&folder.trace()), folder.trace().kernels.len()), (vec![route], 7));
    }
}

#[test]
fn the_sdk_reports_hsas_calls_and_hips_newer_ones_and_none_of_ours() {
    let asked_of_hsa = |trace: &Trace| {
        trace.calls.iter().filter(|call| &*call.name == "hsa_amd_pointer_info").count()
    };
    let (folder, sim) = (Folder::new(), later(Offer::Register).with_sdk());
    let mut command = folder.record("--strict -t default,hsa", Stack::current().program("tour"));
    succeed(sim.apply(command.env("WAVETAP_SIM_SDK_RENAMES", "1")));
    let trace = folder.trace();
    let by_queues = record(&Offer::Register.sim(), "-t default,hsa", "tour", &[]);
    assert_eq!(asked_of_hsa(&trace), asked_of_hsa(&by_queues));
    for copy in &trace.transfers {
        assert_eq!(trace.call_of(copy.origin).api, Api::HsaAmd);
    }
    let launched_by = |trace: &Trace, name: &str| {
        trace.kernels.iter().filter(|kernel| &*trace.call_of(kernel.origin).name == name).count()
    };
    assert_eq!(
        launched_by(&trace, "hipLaunchKernelLater"),
        launched_by(&by_queues, "hipLaunchKernel")
    );
}

#[test]
fn times_that_cannot_be_true_are_kept_as_untimed_and_counted_by_every_route() {
    for route in ROUTES {
        let sim = Sim::new().route(route).preload(Stack::current().bad_times());
        let trace = record(&sim, "", "tour", &[]);
        let log = sim.log();
        let life = only(&trace.processes).span;
        assert!(life.nanos() < Duration::from_secs(600).as_nanos() as u64, "{route}");
        let (timed, untimed): (Vec<_>, Vec<_>) = trace.kernels.iter().partition(|it| it.timed);
        assert!(!timed.is_empty() && !untimed.is_empty(), "{route}");
        // HIP puts some of those right, or puts the host's times in their place.
        for kernel in timed.iter().filter(|_| route != "activity") {
            let span = (kernel.span.start.0, kernel.span.end.0);
            assert!(log.dispatches.iter().any(|run| (run.start, run.end) == span), "{route}");
        }
        for kernel in &untimed {
            let call = trace.call_of(kernel.origin).span;
            assert!(kernel.span.nanos() == 0 && kernel.span.start >= call.start, "{route}");
        }
        let copies = trace.transfers.iter().filter(|copy| copy.span.nanos() == 0).count();
        let counted = format!("can't be true to {} kernels", untimed.len() + copies);
        assert!(
            copies > 0 && trace.missing.concat().contains(&counted),
            "{route}: {:?}",
            trace.missing
        );
        assert!(route == "activity" || trace.kernels.len() == log.dispatches.len());
    }
}

#[test]
fn a_storm_of_launches_is_whole_by_every_route() {
    for route in ROUTES {
        let sim = Offer::Register.sim().route(route).kernel_duration(Duration::ZERO);
        let trace = record(&sim, "", "storm", &["20000", "2"]);
        assert_eq!(
            (trace.kernels.len(), trace.missing.len()),
            (20000, (route == "activity").into())
        );
        let launches = trace.calls.iter().filter(|call| &*call.name == "hipLaunchKernel");
        let launches = launches.map(|call| (Some(call.correlation), Some(call.thread)));
        let origins = trace.kernels.iter().map(|it| (it.origin.correlation, it.origin.thread));
        assert!(sorted(launches) == sorted(origins), "{route}");
    }
}

#[test]
fn what_an_exit_handler_launches_is_recorded_or_counted_by_every_route() {
    for route in ROUTES {
        let sim = Sim::new().route(route);
        let count = only(&record(&sim, "", "streams", &["2"]).processes).counts[&Kind::Kernel];
        assert_eq!(count.kept + count.lost, sim.log().dispatches.len() as u64, "{route}");
        assert!(count.lost <= u64::from(route != "queues"), "{route}");
    }
}

#[test]
fn the_error_that_ends_a_program_is_stored_and_one_that_it_handles_is_not() {
    for offer in Offer::BOTH {
        let error_of = |arguments: &[&str]| {
            let folder = Folder::new();
            let mut record = folder.record("", Stack::current().program("failing"));
            let status = offer.sim().apply(record.args(arguments)).output().unwrap().status;
            assert_eq!(status.code(), Some(3));
            folder.trace().processes.remove(0).error
        };
        let error = error_of(&[]).unwrap();
        assert_eq!(
            (&*error.name, error.call.as_deref()),
            ("hipErrorOutOfMemory", Some("hipMalloc"))
        );
        assert_eq!(error_of(&["recovers"]), None);
    }
}

#[test]
fn info_names_the_route_and_a_route_that_does_not_exist_is_refused() {
    let folder = Folder::new();
    succeed(
        Sim::new()
            .route("SDK")
            .with_sdk()
            .apply(folder.record("", Stack::current().program("storm")).arg("1")),
    );
    assert_says(
        &stdout(&succeed(&mut folder.wavetap("info run.wavetap"))),
        "sdk route (rocprofiler-sdk 1.",
    );
    let mut record = folder.record("--force", "true");
    assert_fails(record.env("WAVETAP_AMD_ROUTE", "fast"), 2, "Set it to queues, sdk or activity");
}
