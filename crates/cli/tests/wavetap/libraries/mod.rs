//! The libraries above the GPU runtimes: real Kokkos and OpenMP, and stand-ins for the others.

mod guest;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use wavetap_harness::amd::{Sim, Stack};
use wavetap_harness::nvidia::{library_flags, with_openmp};
use wavetap_harness::{Build, testing_dir};
use wavetap_model::{Api, Call, Collective, MarkerShape};
use wavetap_record::{TraceDomain, TraceDomains};

use crate::support::*;

fn record(folder: &Folder, trace_domains: TraceDomains, program: impl AsRef<OsStr>) -> Command {
    let mut command = folder.record("-t markers", "env");
    command.arg(only_these(trace_domains)).arg(program);
    command
}

fn trace(trace_domains: TraceDomains, program: &Path) -> Trace {
    let folder = Folder::new();
    succeed(&mut record(&folder, trace_domains, program));
    folder.trace()
}

pub fn workload(name: &str) -> Build {
    Build::new(format!("workloads/libraries/{name}"))
}

fn collectives_library(name: &str) -> PathBuf {
    let build = Build::new("standins/libraries/collectives.cpp").args(library_flags());
    build.arg(format!("-DNAME={name:?}")).library_named(name)
}

fn ranks() -> Build {
    workload("collectives.cpp").args(library_flags())
}

pub fn launcher() -> PathBuf {
    let build = Stack::current().hip(workload("launch.hip")).arg("-rdynamic");
    build.arg(collectives_library("librccl.so.1")).program()
}

pub fn decoder() -> PathBuf {
    let library = |name| Build::new("standins/libraries/media.cpp").arg(name);
    let (video, jpeg) = (library("-DVIDEO"), library("-DJPEG"));
    let libraries =
        [video.library_named("librocdecode.so.1"), jpeg.library_named("librocjpeg.so.0")];
    workload("media.cpp").args(libraries).program()
}

pub fn kokkos() -> PathBuf {
    let flags = ["-O0", "-g0", "-isystem/usr/include/trilinos", "-ltrilinos_kokkoscore"];
    workload("kokkos.cpp").args(flags).program()
}

fn collective(call: &Call) -> Option<&Collective> {
    call.detail.as_ref()?.collective.as_ref()
}

fn names<'a>(calls: impl IntoIterator<Item = &'a Call>) -> Vec<&'a str> {
    calls.into_iter().map(|call| call.name.as_str()).collect()
}

fn parent<'a>(trace: &'a Trace, call: &Call) -> Option<&'a str> {
    let parent = trace.calls.iter().find(|other| Some(other.correlation) == call.parent);
    parent.map(|parent| parent.name.as_str())
}

fn assert_ranks_agree(trace: &Trace, api: Api) {
    trace.assert_whole();
    assert!(trace.calls.iter().all(|call| call.api == api));
    let mut communicators = BTreeMap::<u64, BTreeSet<String>>::new();
    for it in trace.calls.iter().filter_map(collective) {
        let [sequence, bytes] = [it.sequence, it.bytes].map(Option::unwrap);
        let [rank, ranks] = [it.rank, it.ranks].map(Option::unwrap);
        let line = format!("{rank}/{ranks} {} #{sequence} {bytes}", it.operation);
        assert!(communicators.entry(it.communicator).or_default().insert(line));
    }
    let on_all = |ranks, what: &str| -> BTreeSet<_> {
        (0..ranks).map(|rank| format!("{rank}/{ranks} {what}")).collect()
    };
    let mut world = vec!["AllReduce #0 4000", "AllToAllv #1 20", "Reduce #2 28"];
    // The arguments of `ncclAlltoAllv` are known only for RCCL.
    world.extend(match api {
        Api::Rccl => &["AllToAllv #3 10", "Broadcast #4 16"][..],
        _ => &["Broadcast #3 16"],
    });
    let pairwise = ["0/4 Send #0 24".into(), "1/4 Recv #0 24".into()];
    let halves = [5, 5, 6, 6].map(|bytes| on_all(2, &format!("AllGather #0 {bytes}")));
    let mut expected = Vec::from(halves);
    expected.push(world.iter().flat_map(|it| on_all(4, it)).chain(pairwise).collect());
    let mut found: Vec<_> = communicators.into_values().collect();
    found.sort();
    assert_eq!(found, expected);

    let last = only(trace.calls.iter().filter(|call| call.name.as_str() == "ncclRecv")).thread;
    let expected = "CommInitRank AllReduce Recv AllToAllv ReduceConfig CommSplit AllGather \
        CommDestroy GroupStart CommSplit GroupEnd AllGather CommDestroy AllReduce AlltoAllv Bcast";
    let found = names(trace.calls.iter().filter(|call| call.thread == last));
    assert_eq!(found.join(" ").replace("nccl", ""), expected);
    assert!(trace.calls.iter().all(|call| call.finished != (call.name.as_str() == "ncclBcast")));
}

#[test]
fn collectives_are_recorded_however_a_program_is_linked() {
    for flags in ["-Wl,-z,lazy", "-Wl,-z,now,-z,relro -fno-plt", "-fno-pic -no-pie"] {
        let build = ranks().args(flags.split(' ')).arg(collectives_library("librccl.so.1"));
        assert_ranks_agree(&trace(TraceDomain::Collectives.into(), &build.program()), Api::Rccl);
    }
}

/// As PyTorch's libraries are opened.
#[test]
fn collectives_are_recorded_in_a_library_that_is_opened_later() {
    let library = ranks().arg(collectives_library("libnccl.so.2")).library();
    for mode in ["RTLD_NOW", "RTLD_LAZY"] {
        let folder = Folder::new();
        let loader = workload("load.c").arg(format!("-DMODE={mode}")).program();
        succeed(record(&folder, TraceDomain::Collectives.into(), loader).arg(&library));
        assert_ranks_agree(&folder.trace(), Api::Nccl);
    }
}

#[test]
fn each_of_two_copies_gets_its_own_calls() {
    let (folder, files) = (Folder::new(), ["libnccl.so.2", "librccl.so.1"]);
    let mut command =
        record(&folder, TraceDomain::Collectives | TraceDomain::Queries, "/usr/bin/python3");
    command.arg(testing_dir().join("workloads/libraries/two_copies.py"));
    let output = succeed(command.args(files.map(collectives_library)));
    assert_eq!(stdout(&output), "libnccl.so.2 False\nlibrccl.so.1 False\n");

    let calls = folder.trace().calls;
    let all = || calls.iter().filter_map(|call| Some((call.api, collective(call)?)));
    let found =
        all().map(|(api, it)| (api, it.bytes.unwrap(), it.rank.unwrap(), it.ranks.unwrap()));
    let expected = [(Api::Nccl, 1), (Api::Rccl, 2)].map(|(api, bytes)| {
        [(5, 8), (0, 2), (1, 2)].map(|(rank, ranks)| (api, bytes, rank, ranks))
    });
    assert_eq!(found.collect::<Vec<_>>(), expected.concat());
    assert_eq!(all().map(|(_, it)| it.communicator).collect::<BTreeSet<_>>().len(), 4);
    assert_eq!(names(&calls).iter().filter(|&&name| name == "ncclGetUniqueId").count(), 3);
}

#[test]
fn a_program_finds_no_library_that_it_lacks_and_none_is_followed_unasked() {
    let all =
        TraceDomain::Collectives | TraceDomain::VideoDecodeCalls | TraceDomain::JpegDecodeCalls;
    assert!(trace(all | TraceDomain::Kokkos, &workload("probe.c").program()).processes.is_empty());
    let program = ranks().arg("-Wl,-z,lazy").arg(collectives_library("librccl.so.1")).program();
    assert!(trace(TraceDomain::Markers | TraceDomain::Queries, &program).processes.is_empty());
}

#[test]
fn a_kernel_has_the_collective_that_launched_it_as_an_ancestor() {
    let program = launcher();
    let run = |trace_domains: TraceDomains| {
        let (folder, sim) = (Folder::new(), Sim::new());
        let mut command = sim.command(WAVETAP);
        command.current_dir(folder.path()).args(["record", "-o", CAPTURE, "env"]);
        succeed(command.arg(only_these(trace_domains | TraceDomain::Kernels)).arg(&program));
        folder.trace()
    };
    let trace = run(TraceDomain::Collectives.into());
    let calls = trace.kernels.iter().map(|kernel| trace.call_of(kernel.origin));
    assert_eq!(names(calls), ["ncclAllReduce", "ncclGroupEnd"]);
    let trace = run(TraceDomain::Collectives | TraceDomain::RuntimeCalls);
    let ancestors = trace.kernels.iter().map(|kernel| parent(&trace, trace.call_of(kernel.origin)));
    assert_eq!(ancestors.collect::<Vec<_>>(), [Some("ncclAllReduce"), Some("ncclGroupEnd")]);
}

#[test]
fn decoders_calls_nest_and_end_when_an_exception_passes() {
    let program = decoder();
    let both = trace(TraceDomain::VideoDecodeCalls | TraceDomain::JpegDecodeCalls, &program);
    let found =
        both.calls.iter().map(|it| (it.api, it.name.as_str(), parent(&both, it), it.finished));
    let expected = [
        (Api::RocDecode, "rocDecParseVideoData", None, true),
        (Api::RocDecode, "rocDecDecodeFrame", Some("rocDecParseVideoData"), true),
        (Api::RocJpeg, "rocJpegDecodeBatched", None, true),
    ];
    assert_eq!(found.collect::<Vec<_>>(), expected);
    let jpeg = trace(TraceDomain::JpegDecodeCalls.into(), &program);
    assert_eq!(names(&jpeg.calls), ["rocJpegDecodeBatched"]);
}

#[test]
fn kokkos_gives_ranges_with_its_labels() {
    let (folder, program) = (Folder::new(), kokkos());
    let mut command = record(&folder, TraceDomain::Kokkos | TraceDomain::Markers, "sh");
    succeed(command.args(["-c", "KOKKOS_TOOLS_LIBS=$NVTX_INJECTION64_PATH exec $0"]).arg(program));
    let trace = folder.trace();
    assert!(trace.markers.iter().all(|marker| marker.finished));
    let (region, section) = (trace.marker("region"), trace.marker("section"));
    for kernel in ["fill", "sum", "scan"].map(|name| trace.marker(name)) {
        assert_eq!(
            (kernel.shape, kernel.parent),
            (MarkerShape::ThreadRange, Some(region.correlation))
        );
    }
    let copy = trace.marker("Kokkos::deep_copy first to second");
    assert!(region.span.end <= copy.span.start && copy.span.end <= section.span.end);
    assert_eq!(
        (section.shape, trace.marker("mark").shape),
        (MarkerShape::ProcessRange, MarkerShape::Mark)
    );
    let names = trace.marker_names();
    let ends = ["Kokkos::Initialization Complete", "Kokkos::Finalization Complete"];
    assert_eq!([names[0], names[names.len() - 1]], ends);
}

#[test]
fn constructs_with_no_end_do_not_pile_up() {
    let program = with_openmp(workload("openmp_single.c")).program();
    let calls = trace(TraceDomain::OpenMpParallel.into(), &program).calls;
    assert_eq!(calls.iter().filter(|call| call.name.as_str() == "omp_work").count(), 300);
}

#[test]
fn openmps_events_are_recorded_by_group() {
    let program = with_openmp(workload("openmp.c")).program();
    let groups =
        TraceDomain::OpenMpThreads | TraceDomain::OpenMpParallel | TraceDomain::OpenMpTasks;
    let others = TraceDomain::OpenMpSync | TraceDomain::OpenMpMutexes;
    let all = trace(groups | others, &program);
    assert!(all.calls.iter().all(|call| call.api == Api::OpenMp && call.finished));
    let counts = [
        ("thread_begin", 2),
        ("parallel_begin", 1),
        ("parallel_end", 1),
        ("implicit_task", 3),
        ("work", 2),
        ("masked", 1),
        ("task_create", 3),
        ("sync_region", 4),
        ("mutex_acquired", 2),
    ];
    let named = |name: &str| {
        let name = format!("omp_{name}");
        all.calls.iter().filter(move |call| call.name.as_str() == name)
    };
    assert_eq!(counts.map(|(name, _)| (name, named(name).count())), counts);
    for (inner, outer) in [
        ("work", "omp_implicit_task"),
        ("task_create", "omp_masked"),
        ("sync_region_wait", "omp_sync_region"),
    ] {
        assert!(named(inner).all(|call| parent(&all, call) == Some(outer)), "{inner}");
    }
    let locks = trace(TraceDomain::OpenMpMutexes.into(), &program);
    let expected = ["omp_mutex_acquire", "omp_mutex_acquired", "omp_mutex_released"];
    assert_eq!(BTreeSet::from_iter(names(&locks.calls)), expected.into());
}

#[test]
fn another_openmp_tool_loads_unless_ours_was_asked_for() {
    let tool = workload("openmp_tool.c").library();
    let build = || with_openmp(workload("openmp.c"));
    let (plain, linked) = (build().program(), build().arg(&tool).program());
    let run = |trace_domain: TraceDomain, program: &Path, tools: &Path| {
        let folder = Folder::new();
        let mut command = record(&folder, trace_domain.into(), program);
        (stdout(&succeed(command.env("OMP_TOOL_LIBRARIES", tools))), folder.trace())
    };
    for (program, tools) in [(&plain, &*tool), (&linked, Path::new(""))] {
        let (said, trace) = run(TraceDomain::Markers, program, tools);
        assert_eq!((&*said, trace.calls.len()), ("asked\n", 0));
    }
    let (said, trace) = run(TraceDomain::OpenMpThreads, &plain, &tool);
    assert_eq!(said, "");
    assert_says(only(&trace.missing), "The tools in OMP_TOOL_LIBRARIES were not loaded");
}
