//! librocprofiler64, as C programs use it once it is installed, on the simulated driver.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, Weak};

use serde_json::{Value, json};
use wavetap_harness::amd::{Sim, Stack};
use wavetap_harness::{Build, testing_dir};

use crate::support::*;

const SOURCES: &str = "workloads/installed/rocprofiler";

type Planted = fn(u64) -> Vec<f64>;

/// The prefix `rocm`, and the programs in `build`. Tests that run at the same time share them.
fn built() -> Arc<Folder> {
    static SHARED: Mutex<Weak<Folder>> = Mutex::new(Weak::new());
    let mut shared = SHARED.lock().unwrap();
    shared.upgrade().unwrap_or_else(|| {
        let folder = Arc::new(Folder::new());
        succeed(&mut folder.wavetap("install --prefix rocm"));
        let mut configure = configure(&folder, "build");
        configure.arg(format!(
            "-DCMAKE_MODULE_PATH={}",
            folder.join("rocm/lib/cmake/rocprofiler").display()
        ));
        succeed(configure.arg(format!("-DROCM_DIR={}", folder.join("rocm").display())));
        succeed(folder.command("cmake").args(["--build", "build"]));
        *shared = Arc::downgrade(&folder);
        folder
    })
}

fn configure(folder: &Folder, into: &str) -> Command {
    let (stack, mut cmake) = (Stack::current(), folder.command("cmake"));
    let work = stack.hip(Build::new(format!("{SOURCES}/work.hip"))).library();
    cmake.arg(testing_dir().join(SOURCES)).args(["-B", into, "-DCMAKE_C_COMPILER_WORKS=ON"]);
    cmake.arg(format!("-DCMAKE_EXE_LINKER_FLAGS={}", stack.linker_flags().join(" ")));
    cmake.args(
        [("WORK", work), ("HSA", stack.hsa_runtime())]
            .map(|(name, path)| format!("-D{name}={}", path.display())),
    );
    cmake
}

fn program(folder: &Folder, name: &str) -> PathBuf {
    folder.join("build").join(name)
}

/// The lines of JSON that it prints.
fn lines(command: &mut Command) -> Vec<Value> {
    stdout(&succeed(command)).lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

fn with<'a>(lines: &'a [Value], key: &str, value: &str) -> Vec<&'a Value> {
    lines.iter().filter(|line| line[key] == value).collect()
}

/// Counters that this stack can read, and their values over kernels whose widths add up to `work`.
/// Without aqlprofile there are only the GPU's constants.
fn counters() -> (&'static [&'static str], Planted) {
    if Stack::current().aqlprofile().is_none() {
        return (&["CU_NUM"], |_| vec![32.0]);
    }
    let planted = |work: u64| {
        let [waves, vector] = [4, 26].map(|event| (4000 * work * (event + 1) + 600) as f64);
        vec![32.0, waves, (18_000 * work + 5) as f64, vector / waves, waves]
    };
    (&["CU_NUM", "SQ_WAVES", "TCC_HIT[5]", "VALUInsts", "SQ_WAVES"], planted)
}

#[track_caller]
fn assert_reads(lines: &[Value], step: &str, values: Vec<f64>) {
    assert_eq!(only(with(lines, "step", step))["values"], json!(values), "{step}");
}

/// The node, width, start and end of each kernel that it printed, in order of start.
fn printed_kernels(lines: &[Value]) -> Vec<Value> {
    let kernels = lines.iter().filter(|line| line["kernel"].is_string());
    let mut metadata = Vec::from_iter(kernels.map(|kernel| kernel["facts"].clone()));
    metadata.sort_by_key(|metadata| (metadata[2].as_u64(), metadata[3].as_u64()));
    metadata
}

/// The same of the simulator's, less those that are 1,000 wide.
fn logged_kernels(sim: &Sim) -> Vec<Value> {
    let mut all = sim.log().dispatches;
    all.retain(|it| it.grid[0] != 1000);
    all.sort_by_key(|it| (it.start, it.end));
    all.iter().map(|it| json!([it.node, it.grid[0], it.start, it.end])).collect()
}

#[test]
fn likwid_rdc_and_papi_read_the_planted_values_alone_and_while_recorded() {
    let (built, (names, planted)) = (built(), counters());
    for flags in [None, Some("--strict"), Some("--strict -t copies")] {
        let (folder, sim, program) = (Folder::new(), Sim::new(), program(&built, "counters"));
        let mut command = flags.map_or(folder.command(&program), |it| folder.record(it, &program));
        let lines = lines(sim.apply(command.args(names)));
        let steps =
            [("likwid", 3), ("likwid later", 7), ("rdc", 5), ("papi", 6), ("papi reset", 8)];
        steps.into_iter().for_each(|(step, work)| assert_reads(&lines, step, planted(work)));
        for width in (1..=40).chain([100, 200]) {
            assert_reads(&lines, &format!("kernel {width}"), planted(width));
        }
        assert!(with(&lines, "step", "kernel 1000").is_empty());
        if names.len() > 1 {
            let totals = planted(100).into_iter().zip(planted(200)).map(|(a, b)| a + b);
            assert_reads(&lines, "papi totals", totals.collect());
        }
        assert_eq!(only(with(&lines, "listed", "TCC_HIT"))["facts"], json!([1, "TCC", 32, 4]));
        assert_eq!(only(with(&lines, "listed", "VALUInsts"))["facts"], json!([1, "", 1, 0]));
        if let Some(flags) = flags {
            let kernels = if flags.contains("copies") { 0 } else { sim.log().dispatches.len() };
            assert_eq!(folder.trace().kernels.len(), kernels);
        }
    }
}

#[test]
fn a_counter_that_cannot_be_had_is_refused_with_the_cause() {
    let (built, folder, sim) = (built(), Folder::new(), Sim::new());
    let refusal =
        |command: &mut Command| stderr(&sim.apply(command).arg("SQ_WAVES").output().unwrap());
    let counters = program(&built, "counters");
    assert_says(
        &refusal(&mut folder.record("--pmc GRBM_COUNT", &counters)),
        "Record without that flag",
    );
    if Stack::current().library_dir().join("libhsa-amd-aqlprofile64.so.1").exists() {
        let unpermitted = succeed(Sim::new().without_perfmon().command(&counters).arg("SQ_WAVES"));
        assert_says(&stderr(&unpermitted), "CAP_PERFMON");
    } else {
        assert_says(&refusal(&mut folder.command(&counters)), "hsa-amd-aqlprofile");
    }

    let alone = folder.join("librocprofiler64.so.1");
    fs::copy(built.join("rocm/lib/librocprofiler64.so.1"), &alone).unwrap();
    let output = Sim::new().preload(alone).command(&counters).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_says(&stderr(&output), "Lay the library out with `wavetap install`");
}

#[test]
fn a_file_of_metrics_adds_counters_and_a_bad_one_is_named() {
    let (built, folder, sim) = (built(), Folder::new(), Sim::new());
    let mut command = sim.command(program(&built, "device"));
    command.arg("TWICE").env("ROCP_METRICS", folder.join("own.xml"));
    assert_says(&stderr(&command.output().unwrap()), "own.xml");

    let example = built.join("rocm/lib/rocprofiler/metrics.xml");
    let metric = "<global><metric name=TWICE expr=2*CU_NUM></metric></global>";
    fs::write(folder.join("own.xml"), fs::read_to_string(example).unwrap() + metric).unwrap();
    let lines = lines(&mut command);
    assert_reads(&lines, "poll 3", vec![64.0]);
    assert_eq!(with(&lines, "listed", "WavesPerCU").len(), 2);
}

#[test]
fn a_tool_that_the_environment_names_sees_every_kernel_and_is_unloaded() {
    let (built, folder, stack) = (built(), Folder::new(), Stack::current());
    let library = built.join("rocm/lib/librocprofiler64.so.1");
    let run = |sim: &Sim, command: &mut Command| {
        command.env("HSA_TOOLS_LIB", &library).env("ROCP_TOOL_LIB", program(&built, "libtool.so"));
        lines(sim.apply(command))
    };
    let tour = stack.program("tour");
    for mut command in [folder.command(&tour), folder.record("--strict", &tour)] {
        let sim = Sim::new();
        let lines = run(&sim, &mut command);
        let printed = printed_kernels(&lines);
        assert_eq!(printed.len(), sim.log().dispatches.len());
        assert!(logged_kernels(&sim).iter().all(|kernel| printed.contains(kernel)));
        assert!(lines.iter().any(|line| line["queue"].is_u64()));
    }

    // On the simulator ROCm 7.2 can't be started again.
    if stack == Stack::Rocm633 {
        let lines = run(&Sim::new(), &mut folder.command(stack.hsa_program("restart")));
        assert_eq!(lines.iter().filter(|line| line["unloaded"] == true).count(), 2);
    }
}

#[test]
fn a_session_traces_what_the_simulator_logged_alone_and_while_recorded() {
    let (built, stack) = (built(), Stack::current());
    for (mode, flags, has_tables) in [
        ("buffered", None, false),
        ("told", None, false),
        ("told", Some("--strict"), false),
        ("buffered", Some("--strict"), true),
    ] {
        let (folder, program) = (Folder::new(), program(&built, "session"));
        let sim = if has_tables { Sim::new().preload(stack.bridge()) } else { Sim::new() };
        let mut command = flags.map_or(folder.command(&program), |it| folder.record(it, &program));
        let roctx = stack.roctx().filter(|_| flags.is_none());
        let all = lines(sim.apply(command.arg(mode).args(&roctx)));
        let (lines, ready) = all.split_at(all.iter().position(|it| it["ready"] == true).unwrap());
        assert_eq!(only(&ready[1..])["operation"], "hipFree");
        assert_eq!(printed_kernels(lines), logged_kernels(&sim), "{mode} {flags:?}");
        assert_calls(lines, mode == "told");

        let copy = sim.log().transfers.into_iter().find(|copy| copy.bytes == 1 << 20).unwrap();
        for operation in ["CopyHostToDevice", "COPY"] {
            let times = json!([copy.start, copy.end]);
            assert!(with(lines, "operation", operation).iter().any(|it| it["times"] == times));
        }
        assert_eq!(with(lines, "name", "a mark").len(), roctx.iter().len());
        if flags.is_some() {
            let trace = folder.trace();
            assert_eq!(trace.kernels.len(), sim.log().dispatches.len());
            let last = trace.call_of(trace.kernels.last().unwrap().origin);
            assert_eq!(last.name.as_str(), "hipLaunchKernel");
        }
    }
}

/// Each of the first 51 kernels has its launch and its operation, by their correlation.
fn assert_calls(lines: &[Value], is_told: bool) {
    let kernels = with(lines, "kernel", "_Z6markedv.kd");
    assert_eq!(kernels.len(), 52);
    for kernel in kernels.into_iter().filter(|kernel| kernel["facts"][1] != 52) {
        let [_, width, start, end] = [0, 1, 2, 3].map(|at| &kernel["facts"][at]);
        let own = |operation| {
            let all = with(lines, "operation", operation).into_iter();
            Vec::from_iter(all.filter(|line| line["correlation"] == kernel["correlation"]))
        };
        assert_eq!(only(own("KernelExecution"))["times"], json!([start, end]));
        let launch = own("hipLaunchKernel");
        let phases = Value::from_iter(launch.iter().map(|it| json!([it["phase"], it["grid"]])));
        assert_eq!(phases, if is_told { json!([[1, width], [2, width]]) } else { json!([[0, 0]]) });
        assert!(launch[0]["times"][0].as_u64() < end.as_u64());
    }
    assert!(!with(lines, "operation", "hsa_queue_create").is_empty());
}

#[test]
fn a_slow_callback_holds_the_program_back_and_gets_the_last_records_at_exit() {
    let (built, sim) = (built(), Sim::new());
    for calls in [3, 200_003] {
        let counts = only(lines(sim.command(program(&built, "backlog")).arg(calls.to_string())));
        assert_eq!(counts["delivered"], calls);
        assert!(counts["piled_up"].as_u64().unwrap() < 100_000, "{counts}");
    }
}

#[test]
fn a_device_session_reads_the_planted_values() {
    let (built, sim, (names, planted)) = (built(), Sim::new(), counters());
    let lines = lines(sim.command(program(&built, "device")).args(names));
    assert_reads(&lines, "poll 3", planted(3));
    assert_reads(&lines, "poll 4", planted(7));
    let listed =
        Value::from_iter(with(&lines, "listed", "SQ_WAVES").iter().map(|it| it["facts"].clone()));
    assert_eq!(listed, json!([["gfx90a", 0, "SQ", 1, 8], ["gfx90a", 1, "SQ", 1, 8]]));
}

#[test]
fn every_misuse_gets_its_error() {
    let (built, sim) = (built(), Sim::new());
    succeed(
        sim.command(program(&built, "misuse"))
            .args(Stack::current().aqlprofile().map(|_| "counted")),
    );
    let output = succeed(&mut sim.command(program(&built, "misuse_v2")));
    assert_says(&stderr(&output), "Near matches: SQ_WAVES");
}

#[test]
fn they_have_amds_names_and_cmake_finds_them_only_where_it_is_told() {
    let built = built();
    let needs = |name| {
        stdout(&succeed(
            built.command("readelf").args(["-dW", "--dyn-syms"]).arg(program(&built, name)),
        ))
    };
    assert_says(&needs("counters"), "[librocprofiler64.so.1]");
    assert_says(&needs("session"), "[librocprofiler64.so.2]");
    assert_says(&needs("session"), "rocprofiler_initialize@ROCPROFILER_9.0");

    succeed(configure(&built, "by-package").env("CMAKE_PREFIX_PATH", built.join("rocm")));
    let mut elsewhere = configure(&built, "elsewhere");
    elsewhere
        .arg(format!("-DCMAKE_MODULE_PATH={}", built.join("rocm/lib/cmake/rocprofiler").display()));
    let refusal = elsewhere.env("ROCM_DIR", built.join("absent")).output().unwrap();
    assert_says(&stderr(&refusal), "Could NOT find rocprofiler");
}
