//! rocprofv2's outputs.

use super::*;

const ALL: &str = "rocprofv2 --sys-trace --kernel-trace -d out";

#[test]
fn the_files_equal_the_log() {
    let run = Run::new();
    let output = run.profile(&format!("{ALL} -o run"), "system");
    const CALLS: &str = "Domain,Function,Start_Timestamp,End_Timestamp,Correlation_ID\n\n";
    for (stem, start) in [
        (
            "async_copy_trace",
            "Domain,Operation,Start_Timestamp,Stop_Timestamp,Correlation_ID\n\nHSA_OPS_DOMAIN,\"COPY\",",
        ),
        (
            "hcc_ops_trace",
            "Domain,Operation,Kernel_Name,Start_Timestamp,Stop_Timestamp,Correlation_ID\n\nHIP_OPS_DOMAIN,\"CopyHostToDevice\",,",
        ),
        ("hip_api_trace", &format!("{CALLS}HIP_API_DOMAIN,\"")),
        ("hsa_api_trace", &format!("{CALLS}HSA_API_DOMAIN,\"hsa_")),
        ("results", "Dispatch_ID,GPU_ID,"),
        ("roctx_trace", "Domain,ROCTX_ID,Message,Timestamp\n\nROCTX_DOMAIN,"),
    ] {
        let path = format!("out/{stem}_run.csv");
        assert!(run.text(&path).starts_with(start), "{path}");
        assert_says(&stdout(&output), &format!("Results File: \"{path}\"\n"));
    }
    assert_eq!(run.files("out").len(), 6);
    let [kernels, copies] = run.truth();
    let times =
        |stem, end| sorted(numbers(&run.csv(&format!("out/{stem}_*")), ["Start_Timestamp", end]));
    assert_eq!(times("results", "End_Timestamp"), kernels);
    assert_eq!(times("async_copy_trace", "Stop_Timestamp"), copies);
    assert_eq!(times("hcc_ops_trace", "Stop_Timestamp"), sorted([&kernels[..], &copies].concat()));
    let messages = run.csv("out/roctx_*");
    assert_eq!(column(&messages, "Message")[..5], ["whole run", "step", "step done", "", "step"]);

    let trace = run.read_back("out");
    assert_eq!((kernel_times(&trace), trace.processes.len()), (kernels, 1));
    assert_eq!(&*trace.call_of(trace.kernels[0].origin).name, "hipLaunchKernel");
    assert_eq!(
        (trace.transfers.len(), trace.count("step"), trace.count("step done")),
        (copies.len(), 5, 5)
    );
}

#[test]
fn the_console_gets_a_line_for_each_record() {
    let run = Run::new().with("in.txt", "kernel: empty");
    let text = stdout(
        &run.profile("rocprofv2 --hip-trace --roctx-trace --kernel-trace -i in.txt", "regions"),
    );
    let text = regex_lite::Regex::new(r"\(\d+\)").unwrap().replace_all(&text, "(N)");
    for (count, line) in [
        (
            4,
            "Domain(HIP_API_DOMAIN), Function(hipLaunchKernel), Start_Timestamp(N), End_Timestamp(N), Correlation_ID(N)",
        ),
        (
            4,
            "Domain(HIP_OPS_DOMAIN), Operation_Name(KernelExecution), Kernel_Name(empty()), Start_Timestamp(N), End_Timestamp(N), Correlation_ID(N)",
        ),
        (3, "Domain(ROCTX_DOMAIN), Timestamp(N), ROCTX_ID(N), ROCTX_Message(N)"),
        (
            4,
            "Dispatch_ID(N), GPU_ID(N), Queue_ID(N), Process_ID(N), Thread_ID(N), Grid_Size(N), Workgroup_Size(N), \
             LDS_Per_Workgroup(N), Scratch_Per_Workitem(N), Arch_VGPR(N), Accum_VGPR(N), SGPR(N), Wave_Size(N), \
             Kernel_Name(\"empty()\"), Begin_Timestamp(N), End_Timestamp(N), Correlation_ID(N)",
        ),
    ] {
        assert_eq!(text.lines().filter(|found| *found == line).count(), count, "{line}\n{text}");
    }
    assert_eq!(run.files(""), ["in.txt"]);
}

#[test]
fn perfetto_opens_both_timelines() {
    for (flags, file, flows) in [
        ("json", "out/run_*_output.json", 10),
        ("json --disable-json-data-flows", "out/run_*_output.json", 0),
        ("perfetto", "out/run_*_output.pftrace", 10),
    ] {
        let run = Run::new();
        run.profile(
            &format!("rocprofv2 --hip-trace --roctx-trace -d out -o run --plugin {flags}"),
            "system",
        );
        let query = "SELECT count(*), (SELECT count(*) FROM flow JOIN slice ON slice.id = slice_out WHERE name = 'hipLaunchKernel')
            FROM slice WHERE name GLOB 'saxpy*'";
        assert_eq!(
            perfetto(&run.file(file), query),
            json!([[run.truth()[0].len(), flows]]),
            "{flags}"
        );
        assert_eq!(run.files("out").len(), 1);
    }
}

/// The time, name and fields of each event, as Babeltrace prints them.
pub fn babeltrace(folder: &Path) -> Vec<(u64, String, String)> {
    let output = succeed(
        Command::new("babeltrace2")
            .args(["--clock-cycles", "--no-delta", "--fields=loglevel"])
            .arg(folder),
    );
    assert_eq!(stderr(&output), "");
    let event = |line: &str| {
        let (time, rest) = line[1..].split_once("] ").unwrap();
        let (name, fields) = rest.split_once(": ").unwrap();
        (time.parse().unwrap(), name.into(), fields.into())
    };
    stdout(&output).lines().map(event).collect()
}

#[test]
fn babeltrace_prints_the_log() {
    let run = Run::new();
    run.profile(&format!("{ALL} --plugin ctf"), "system");
    let events = babeltrace(&run.file("out/trace-*"));
    let named = |name: &'static str| events.iter().filter(move |event| event.1 == name);
    let times = |name| Vec::from_iter(named(name).map(|event| event.0));
    let [kernels, copies] = run.truth();
    for (pair, truth) in
        [(["hip_op_begin", "hip_op_end"], kernels), (["hsa_op_begin", "hsa_op_end"], copies)]
    {
        assert_eq!(pair.map(times), [0, 1].map(|end| sorted(truth.iter().map(|span| span[end]))));
    }
    let records = Vec::from_iter(named("profiler_record_with_kernel_properties"));
    let logged = run.sim.log().dispatches;
    assert_eq!(records.len(), logged.len());
    for dispatch in logged {
        let (end, grid, group) = (dispatch.end, dispatch.grid[0], dispatch.workgroup[0]);
        let sizes = format!("end_timestamp = {end}, grid_size = {grid}, workgroup_size = {group},");
        let (_, _, fields) =
            only(records.iter().filter(|it| it.0 == dispatch.start && it.2.contains(&sizes)));
        assert_says(fields, &format!("gpu_id = {},", dispatch.node));
        assert_says(fields, "kernel_name = \"saxpy(float, float const*, float*)\"");
    }
    assert_eq!(
        ["hipDeviceSynchronizeBegin", "hsa_queue_create_end"].map(|name| times(name).is_empty()),
        [false; 2]
    );
    assert_eq!(
        named("roctx").filter(|event| event.2.contains("id = 0, msg = \"step done\"")).count(),
        5
    );
}

#[test]
fn a_period_leaves_out_the_steps_between() {
    let run = Run::new();
    succeed(
        run.command("rocprofv2 --roctx-trace -tp 0:10:40 -fi 10 -o a")
            .arg(program("paced"))
            .arg("200"),
    );
    let rows = run.csv("roctx_trace_a.csv");
    let times = numbers(&rows, ["Timestamp"]).concat();
    // However slow the machine is, all lie in the same quarter of the cycle.
    let fits = |start: &u64| {
        times.iter().all(|time| (time - start % 40_000_000) % 40_000_000 < 12_000_000)
    };
    assert!((1..200).contains(&times.len()) && times.iter().any(fits), "{times:?}");
}

#[test]
fn flushed_files_grow_while_it_runs_and_outlive_a_kill() {
    let (run, turns) = (Run::new(), turns());
    let job = Job::start(run.command("rocprofv2 -fi 1 -o a").arg(turns));
    for turn in 1..=2 {
        fs::write(run.folder.join(format!("go-{turn}")), "").unwrap();
        let text = || fs::read_to_string(run.folder.join("results_a.csv")).unwrap_or_default();
        wait_until(|| text().matches("empty()").count() == turn);
    }
    drop(job);
    assert_eq!(column(&run.csv("results_a.csv"), "Grid_Size"), ["1", "2"]);
    assert_says(&run.text("results_a_missing.txt"), "its recorder is still running");
}

#[test]
fn a_flushed_file_goes_when_a_second_process_renames_it() {
    let run = Run::new();
    let script = r#""$0" 1; timeout 60 sh -c 'until [ -e out/results_a.csv ]; do sleep 0.02; done' && "$0" 2"#;
    let mut command = run.command("rocprofv2 -fi 1 -d out -o a sh -c");
    let output = stdout(&succeed(command.arg(script).arg(program("paced"))));
    let rows = run.files("out").into_iter().map(|name| run.csv(&format!("out/{name}")).len());
    assert_eq!((sorted(rows), output.matches("Results File").count()), (vec![1, 2], 2));
}

fn turns() -> PathBuf {
    Stack::current().hip(Build::new("workloads/control/turns.hip")).program()
}

#[test]
fn rocsys_steers_it() {
    let turns = turns();
    for line in
        ["rocsys --session NAME launch WAVETAP rocprofv2 -o a", "rocprofv2 --roc-sys NAME -o a"]
    {
        let run = Run::new();
        let name = run.folder.path().file_name().unwrap().to_str().unwrap().trim_start_matches('.');
        let line = line.replace("NAME", name).replace("WAVETAP", WAVETAP);
        let mut job = Job::start(run.command(&line).arg(&turns));
        for (turn, verb) in (1..).zip(["start", "stop", "exit"]) {
            fs::write(run.folder.join(format!("go-{turn}")), "").unwrap();
            wait_until(|| run.folder.join(format!("done-{turn}-0")).exists());
            succeed(&mut run.folder.wavetap(&format!("rocsys --session {name} {verb}")));
        }
        fs::write(run.folder.join("end"), "").unwrap();
        assert!(job.0.wait().unwrap().success());
        assert_eq!(column(&run.csv("results_a.csv"), "Grid_Size"), ["2"]);
    }
}
