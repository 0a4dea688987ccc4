//! rocprof's traces.

use super::*;

#[test]
fn a_system_trace_equals_the_log_in_every_file() {
    let run = Run::new();
    run.profile("rocprof --sys-trace --roctx-trace -o out/run.csv", "system");
    let endings = "copy_stats.csv csv db hip_stats.csv hsa_stats.csv json stats.csv sysinfo.txt";
    assert_eq!(
        run.files("out"),
        Vec::from_iter(endings.split(' ').map(|end| format!("run.{end}")))
    );
    let [kernels, copies] = run.truth();
    let rows = run.csv("out/run.csv");
    assert_eq!(sorted(numbers(&rows, ["BeginNs", "EndNs"])), kernels);
    assert_eq!(numbers(&rows, ["Index"]).concat(), Vec::from_iter(0..kernels.len() as u64));
    let logged = run.sim.log().dispatches;
    let sizes = logged
        .iter()
        .map(|it| [it.start, it.node.into(), it.grid[0].into(), it.workgroup[0].into(), 64]);
    assert_eq!(
        sorted(numbers(&rows, ["BeginNs", "gpu-id", "grd", "wgr", "wave_size"])),
        sorted(sizes)
    );

    let sql = |query: &str| readers::rows(&run.file("out/run.db"), query);
    for (table, times) in [("KERN", &kernels), ("OPS", &kernels), ("COPY", &copies)] {
        assert_eq!(sql(&format!("SELECT BeginNs, EndNs FROM {table} ORDER BY 1, 2")), json!(times));
    }
    let launches = r#"SELECT HIP.Name, "roctx-range", count(*) FROM KERN JOIN HIP ON HIP.BeginNs = DispatchNs
        JOIN OPS ON OPS."Index" = HIP."Index" AND OPS.BeginNs = KERN.BeginNs
        WHERE args LIKE '%dimBlocks({z=1, y=1, x=256})%' GROUP BY 1, 2"#;
    assert_eq!(sql(launches), json!([["hipLaunchKernel", "step", 10]]));
    let marks = sql("SELECT Name, count(*) FROM rocTX WHERE EndNs = BeginNs + 1");
    assert_eq!(marks, json!([["\"step done\"", 5]]));
    for (ending, table) in
        [("stats", "KERN"), ("hip_stats", "HIP"), ("hsa_stats", "HSA"), ("copy_stats", "COPY")]
    {
        let name = if table == "KERN" { "KernelName" } else { "Name" };
        let totals = format!(
            "SELECT count(*), sum(DurationNs), sum(DurationNs) / count(*) FROM {table} GROUP BY {name} ORDER BY 2 DESC, {name}"
        );
        let stats = run.csv(&format!("out/run.{ending}.csv"));
        assert_eq!(json!(numbers(&stats, ["Calls", "TotalDurationNs", "AverageNs"])), sql(&totals));
    }

    let drawn = "SELECT ts / 1000 FROM slice JOIN thread_track t ON t.id = track_id JOIN thread USING (utid)
        JOIN process USING (upid) WHERE process.name = 'GPU2' ORDER BY 1";
    let starts = Vec::from_iter(kernels.iter().map(|[start, _]| [start / 1000]));
    assert_eq!(perfetto(&run.file("out/run.json"), drawn), json!(starts));
    let arrows =
        "SELECT count(*) FROM flow JOIN slice ON slice.id = slice_in WHERE name GLOB 'saxpy*'";
    assert_eq!(perfetto(&run.file("out/run.json"), arrows), json!([[kernels.len()]]));
    assert_says(&run.text("out/run.json"), r#""Agent2.Name": "gfx90a""#);
    assert_says(&run.text("out/run.sysinfo.txt"), "  Wavefront Size:          64(0x40)\n");

    assert_eq!(kernel_times(&run.read_back("out/run.csv")), kernels);
    let trace = run.read_back("out/run.db");
    assert_eq!((kernel_times(&trace), trace.transfers.len()), (kernels, copies.len()));
    let launch = trace.call_of(trace.kernels[0].origin);
    assert_eq!((&*launch.name, trace.count("step done")), ("hipLaunchKernel", 5));
    assert_eq!(&*launch.detail.as_ref().unwrap().arguments[2].name, "dimBlocks");
}

#[test]
fn each_flag_gives_its_files_and_columns() {
    for (flags, endings, last) in [
        ("", "csv", "obj"),
        ("--timestamp on", "csv", "CompleteNs"),
        ("--stats", "csv db json stats.csv sysinfo.txt", "DurationNs"),
        (
            "--hsa-trace",
            "copy_stats.csv csv db hsa_stats.csv json stats.csv sysinfo.txt",
            "DurationNs",
        ),
    ] {
        let run = Run::new();
        run.profile(&format!("rocprof {flags}"), "system");
        assert_eq!(run.files("").join(" ").replace("results.", ""), endings);
        assert_eq!(run.csv("results.csv")[0].keys().next_back().unwrap(), last);
    }
}

#[test]
fn kernels_are_named_and_chosen() {
    let run =
        Run::new().with("rpl_rc.xml", "<defaults\n basenames=on\n timestamp=off\n></defaults>");
    for (flags, names) in [
        ("", "empty empty empty empty"),
        ("--basenames off --stats", "empty() empty() empty() empty()"),
        ("--roctx-rename", "1 2 3 empty"),
        ("--roctx-rename --trace-start off", "2 3 empty"),
        ("--trace-period 60m:1s:2s", ""),
    ] {
        let output = run.profile(&format!("rocprof {flags}"), "regions");
        assert_eq!(column(&run.csv("results.csv"), "KernelName").join(" "), names, "{flags}");
        assert_eq!(stderr(&output).contains("Nothing was recorded"), names.is_empty());
    }
}

#[test]
fn kept_captures_are_merged() {
    let run = Run::new();
    for flags in ["-d one", "-d two", "-d gone -t gone"] {
        run.profile(&format!("rocprof --hip-trace {flags}"), "regions");
    }
    assert_eq!(run.files("gone"), [""; 0]);
    succeed(&mut run.command("rocprof --merge-traces -o both one two"));
    let kernels =
        readers::rows(&run.file("both/results.db"), "SELECT count(*) FROM KERN GROUP BY pid");
    assert_eq!(kernels, json!([[4], [4]]));
    let output = run.command("rocprof --merge-traces -o both both/results.db").output().unwrap();
    assert_says(&stderr(&output), "this is an input");
}

#[test]
fn the_program_keeps_its_words_streams_and_status() {
    for tool in ["rocprof --stats", "rocprofv2 -fi 5 -o a", "rocprof --tool-version 2 --basenames"]
    {
        let script = r#"printf '%s|' "$@"; echo apart >&2; exit 7"#;
        let words = ["sh", "-c", script, "sh", "$(touch x) *", "-ns", "--stats", "--", ""];
        let output = Run::new().command(tool).args(words).output().unwrap();
        assert_eq!(
            (stdout(&output), output.status.code()),
            ("$(touch x) *|-ns|--stats|--||".into(), Some(7))
        );
        assert_says(&stderr(&output), "apart");
    }
}

#[test]
fn ranks_do_not_overwrite_one_another() {
    let run = Run::new();
    let wait = r#"touch "here$PMI_RANK"; until [ -e here0 ] && [ -e here1 ]; do sleep 0.02; done; exec "$0""#;
    let rank = |rank| {
        let mut command = run.command("rocprof -o out/run.csv sh -c");
        Job::start(
            command.arg(wait).arg(program("regions")).envs([("PMI_RANK", rank), ("PMI_SIZE", "2")]),
        )
    };
    ["0", "1"].map(rank).iter_mut().for_each(|job| assert!(job.0.wait().unwrap().success()));
    assert_eq!(run.files("out"), ["run_rank0.csv", "run_rank1.csv"]);
}

#[test]
fn a_line_in_double_quotes_is_split_and_no_shell_reads_it() {
    let run = Run::new();
    let output = succeed(run.command("rocprof").arg(r#""printf [%s] 'a b' $HOME;""#));
    assert_eq!(stdout(&output), "[a b][$HOME;]");
}
