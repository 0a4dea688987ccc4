//! The traces of PyTorch's profiler.

use std::collections::HashSet;
use std::fs;
use std::process::Command;

use serde_json::json;
use wavetap_formats::{Trace, open};
use wavetap_harness::corpus;
use wavetap_model::*;

use crate::json::{assert_refused, events, file, python, totals};

const B200: &str = "b200-eager/eager_trace.json.gz";
const COMPILED: &str = "mi300x-torch-compile/trace.json.gz";
const DECODE: &str = "mi300x-sglang-decode/sglang_Qwen3-8B_decode.json.gz";

const SMALL: &str = r#"{"traceEvents": [
  {"ph": "X", "cat": "kernel", "name": "k", "pid": 1, "tid": 7, "ts": 12.003, "dur": 2.08,
    "args": {"device": 1, "stream": 7, "correlation": 1, "graph id": 2, "graph node id": 3}},
  {"ph": "X", "cat": "cuda_runtime", "name": "cudaGraphLaunch", "pid": 5, "tid": -6, "ts": 10, "dur": 1,
    "args": {"correlation": 1}},
  {"ph": "X", "cat": "user_annotation", "name": "step", "pid": 5, "tid": "5", "ts": 1, "dur": 90,
    "args": {"External id": 1, "finished": false}},
  {"ph": "X", "cat": "gpu_user_annotation", "name": "step", "pid": 1, "tid": 7, "ts": 2, "dur": 9},
  {"ph": "X", "cat": "gpu_memset", "name": "Memset (Device)", "pid": 1, "tid": 7, "ts": 20, "dur": 1,
    "args": {"device": 1, "bytes": 8}},
  {"ph": "X", "cat": "gpu_memcpy", "name": "Memcpy PtoP (Device -> Device)", "pid": 1, "ts": 30, "dur": 1,
    "args": {"fromDevice": 1, "inDevice": 1, "toDevice": 0}},
  {"ph": "i", "cat": "cpu_instant_event", "name": "[memory]", "pid": 5, "tid": 5, "ts": 40,
    "args": {"Device Type": 1, "Device Id": 1, "Addr": 4096, "Bytes": 512}},
  {"ph": "i", "cat": "cpu_instant_event", "name": "[memory]", "pid": 5, "tid": 5, "ts": 50,
    "args": {"Device Type": 0, "Device Id": -1, "Addr": 64, "Bytes": -16}}
], "schemaVersion": 1}"#;

fn real(name: &str) -> Option<Trace> {
    Some(open(&[corpus()?.join("pytorch").join(name)]).unwrap())
}

fn kernels(trace: &Trace) -> Vec<Kernel> {
    let kernel = |event| if let Event::Kernel(kernel) = event { kernel } else { panic!() };
    events(trace, Kind::Kernel).into_iter().map(kernel).collect()
}

#[test]
fn real_traces_have_their_counts_durations_and_starts() {
    const TOTALS: &str = "[{
        kind: [len(all), int(1000 * sum(one['dur'] for one in all))]
        for kind, cats in dict(
            markers=['user_annotation'], kernels=['kernel'], copies=['gpu_memcpy', 'gpu_memset'],
            slices=['overhead'],
            calls=['cpu_op', 'python_function', 'cuda_runtime', 'cuda_driver']).items()
        for all in [[one for one in trace['traceEvents'] if one.get('cat') in cats]] if all},
        sorted(int(1000 * one['ts']) for one in trace['traceEvents'] if one.get('cat') == 'kernel')]";
    let Some(corpus) = corpus() else { return };
    for name in [B200, COMPILED, DECODE] {
        let trace = real(name).unwrap();
        let starts = Vec::from_iter(kernels(&trace).iter().map(|kernel| kernel.span.start.0));
        let expected = python(&corpus.join("pytorch").join(name), TOTALS);
        assert_eq!(json!([totals(&trace), starts]), expected, "{name}");

        let mut taken = HashSet::new();
        for event in events(&trace, Kind::Marker | Kind::Call) {
            let (Event::Marker(Marker { correlation, .. }) | Event::Call(Call { correlation, .. })) =
                event
            else {
                panic!("{event:?}")
            };
            assert!(taken.insert(correlation), "{correlation} twice in {name}");
        }
        let process = &trace.catalog().processes[0];
        for kernel in kernels(&trace) {
            assert!(taken.contains(&kernel.origin.correlation.unwrap()));
            assert_eq!(kernel.origin.thread, Some(Tid(process.pid)));
            assert_eq!(process.device(kernel.device).unwrap().kind, DeviceKind::Gpu);
        }
    }
}

#[test]
fn an_nvidia_trace_has_its_job_its_gpus_and_its_collective() {
    let Some(trace) = real(B200) else { return };
    let process = &trace.catalog().processes[0];
    assert_eq!((process.pid, process.rank), (6583, Some(Rank { index: 0, size: Some(8) })));
    assert_eq!((process.host.wall_offset, process.devices.len()), (Some(1767189312000000000), 9));
    let all = kernels(&trace);
    let kernel = all.iter().find(|kernel| kernel.symbol.demangled.starts_with("nccl")).unwrap();
    assert_eq!((kernel.grid, kernel.workgroup), (Some([11 * 512, 1, 1]), Some([512, 1, 1])));
    let resources = (kernel.lds, kernel.symbol.code.vector_registers, kernel.stream);
    assert_eq!(resources, (Some(103808), Some(96), Some(StreamId(7))));
    let gpu = process.device(kernel.device).unwrap();
    assert_eq!((&*gpu.name, gpu.kind_index, gpu.properties["cu_count"]), ("sm_100", 0, 148));

    let collectives = events(&trace, Kind::Call | Kind::Detail).into_iter().filter_map(|event| {
        let Event::Call(call) = event else { return None };
        call.detail?.collective
    });
    let expected = Collective {
        communicator: 3,
        sequence: None,
        operation: "AllGather".into(),
        bytes: Some(25136 * 2),
        rank: Some(0),
        ranks: Some(8),
    };
    assert_eq!(Vec::from_iter(collectives), [expected]);
    let Event::Transfer(copy) = &events(&trace, Kind::Transfer)[0] else { panic!() };
    let ends = (copy.from.device, copy.from.pageable, copy.to.device);
    assert_eq!(
        (copy.direction, ends),
        (Direction::HostToDevice, (DeviceId(0), Some(false), gpu.id))
    );
}

#[test]
fn an_amd_trace_has_grids_in_work_items_whatever_launched_them() {
    let Some(trace) = real(COMPILED) else { return };
    let grid =
        |id| kernels(&trace).iter().find(|k| k.origin.correlation == Some(Correlation(id)))?.grid;
    // By `hipModuleLaunchKernel` and by `hipExtModuleLaunchKernel`.
    assert_eq!([grid(6), grid(14)], [Some([16384 * 512, 1, 1]), Some([350208, 1, 1])]);
    let process = &trace.catalog().processes[0];
    let [_, gpu] = &process.devices[..] else { panic!("{:?}", process.devices) };
    assert_eq!((gpu.id, &*gpu.product, &*gpu.vendor), (DeviceId(2), "AMD Instinct MI300X", "AMD"));
    assert_eq!(Vec::from_iter(process.thread_names.values()), ["python"]);
    let apis = events(&trace, Kind::Call).into_iter().filter_map(|event| match event {
        Event::Call(call) => Some(call.api),
        _ => None,
    });
    assert_eq!(HashSet::<_>::from_iter(apis), [Api::Operator, Api::HipRuntime].into());
}

#[test]
fn memory_peers_graphs_and_open_ranges_are_read() {
    use Event::*;
    let file = file(format!("\u{feff}{SMALL}"));
    let trace = open(&[&file]).unwrap();
    let all = events(&trace, Kinds::all());
    let [
        Marker(step),
        Call(call),
        Kernel(kernel),
        Transfer(fill),
        Transfer(peer),
        Allocation(taken),
        Allocation(freed),
    ] = &all[..]
    else {
        panic!("{all:?}")
    };
    assert_eq!((step.finished, step.thread, call.api), (false, Tid(5), Api::CudaRuntime));
    assert_eq!(kernel.span, Span::new(12_003, 14_083));
    assert_eq!((kernel.origin.thread, kernel.grid), (Some(call.thread), None));
    assert_eq!(kernel.node, Some(GraphNode { executable: GraphId(2), node: NodeId(3) }));
    assert_eq!(
        (fill.direction, fill.bytes, fill.origin),
        (Direction::Fill, Some(8), Origin::default())
    );
    assert_eq!((peer.from.device, peer.to.device), (kernel.device, DeviceId(1)));
    let memory = [taken, freed].map(|one| (one.action, one.device, one.address, one.bytes));
    assert_eq!(memory[0], (MemoryAction::Allocate, Some(kernel.device), Some(4096), Some(512)));
    assert_eq!(memory[1], (MemoryAction::Free, Some(DeviceId(0)), Some(64), Some(16)));
    assert_eq!(events(&trace, Kind::Marker), all[..1]);
}

#[test]
fn only_a_second_real_pid_is_told_of() {
    let read = |pid| {
        let file = file(SMALL.replacen("\"pid\": 5", &format!("\"pid\": {pid}"), 1));
        let trace = open(&[&file]).unwrap();
        (trace.catalog().processes[0].pid, trace.catalog().missing().len())
    };
    assert_eq!([read(0), read(6)], [(5, 0), (5, 1)]);
}

#[test]
fn the_json_of_other_tools_is_refused_by_name() {
    for foreign in
        ["{}", "[1, 2]", r#"{"jobs": []}"#, r#"{"traceEvents": [{"ph": "X", "cat": "v8"}]}"#]
    {
        assert_refused(foreign, "not a trace of rocprofv3 or of PyTorch");
    }
    let Some(corpus) = corpus() else { return };
    assert_refused(
        fs::read(corpus.join("rpd/matmul/matmul_result.json")).unwrap(),
        "Give the .rpd",
    );
    let script = "import lzma, sys; sys.stdout.buffer.write(lzma.open(sys.argv[1]).read())";
    let packed = corpus.join("rocprof-v1/matmul-trace/result.json.xz");
    let unpacked = Command::new("python3").args(["-c", script]).arg(packed).output().unwrap();
    assert_refused(unpacked.stdout, "Give the .db");
}

#[test]
fn times_keep_their_nanoseconds_however_late_they_are() {
    let file = file(SMALL.replace("\"ts\": ", "\"ts\": 17671893120000"));
    let span = kernels(&open(&[&file]).unwrap())[0].span;
    assert_eq!(span, Span::new(1767189312000012003, 1767189312000014083));
}

#[test]
fn an_event_that_the_profiler_wrote_wrongly_costs_only_itself() {
    let whole = events(&open(&[&file(SMALL)]).unwrap(), Kinds::all()).len();
    let deep = format!("\"x\": {}{}, \"device\"", "[".repeat(100_000), "]".repeat(100_000));
    for (old, new, cause) in [
        ("2.08", "-2.08", "`dur` is -2.08, which is no time"),
        ("2.08", "1e300", "`dur` is 1e300, which is no time"),
        ("2.08", "9e16", "`dur` is 9e16, which is no time"),
        ("\"ts\"", "\"when\"", "`ts` is absent"),
        ("2.08", "NaN", "bad JSON"),
        ("2.08", "inf", "bad JSON"),
        ("2.08", "", "bad JSON"),
        ("\"k\"", r#""say "k"""#, "bad JSON"),
        ("\"k\"", r#""a " b""#, "bad JSON"),
        ("\"k\"", r#""C:\k""#, "bad JSON"),
        ("\"correlation\": 1", "\"correlation\": 281474976710657", "too great"),
        ("\"device\"", &deep, "recursion limit"),
    ] {
        let file = file(SMALL.replacen(old, new, 1));
        let trace = open(&[&file]).unwrap_or_else(|error| panic!("{cause}: {error}"));
        assert_eq!(events(&trace, Kinds::all()).len(), whole - 1, "{cause}");
        let [Diagnostic { code, text, .. }] = &trace.catalog().diagnostics[..] else { panic!() };
        assert!(*code == DiagnosticCode::BadRecords && text.contains(cause), "{text}");
    }
}

#[test]
fn a_trace_that_is_cut_short_keeps_its_whole_events() {
    let first_end = SMALL.find("}},").unwrap() + 2;
    for end in 1..SMALL.len() {
        if end < first_end {
            assert_refused(&SMALL[..end], "ends in the middle");
        } else {
            let trace = open(&[&file(&SMALL[..end])]).unwrap();
            assert_eq!(kernels(&trace).len(), 1, "{end}");
            assert!(trace.catalog().missing().concat().contains("is cut short"), "{end}");
        }
    }
}
