//! AMD's real aqlprofile, on the simulated driver, which plants the values.

use super::*;

/// Only the newest stack has aqlprofile.
pub fn counting() -> Run {
    Run { stack: Stack::Newest, ..Run::new() }
}

/// An event of the SQ block, over its four shader engines, for a kernel of this width.
fn sq(event: u64, width: u64) -> u64 {
    4000 * width * (event + 1) + 600
}

/// The tour's threads launch in another order each time, and so at other sizes.
#[test]
fn passes_are_joined_by_kernel() {
    let run = counting();
    let text = "pmc: SQ_WAVES FETCH_SIZE WRITE_SIZE L2CacheHit\n#pmc: no\npmc: SQ : 26, SQ_WAVES\nkernel: plain scale<\ngpu: 0 5";
    let run = run.with("in.txt", text);
    let output = stderr(&run.profile("rocprof -i in.txt --hip-trace", "tour"));
    assert_says(&output, "Pass 3 of 3");
    let rows = run.csv("in.csv");
    assert_says(
        &run.text("in.csv"),
        r#""obj","SQ_WAVES","FETCH_SIZE","WRITE_SIZE","L2CacheHit","SQ:26","DispatchNs""#,
    );
    let logged = run.sim.log().dispatches;
    for (row, [start, gpu]) in rows.iter().zip(numbers(&rows, ["BeginNs", "gpu-id"])) {
        let width =
            only(logged.iter().filter(|it| (it.start, it.node) == (start, 1))).grid[0].into();
        for (name, event) in [("SQ_WAVES", 4), ("SQ:26", 26)] {
            let planted = sq(event, width).to_string();
            assert!(gpu == 1 && (row[name] == "None" || row[name] == planted));
        }
    }
    let partial = rows.iter().filter(|row| row.values().any(|cell| cell == "None")).count();
    let warning = format!("warning: {partial} dispatches were not in every pass");
    assert!(rows.len() - partial >= 17 && (partial == 0 || output.contains(&warning)), "{output}");
    assert_eq!(run.read_back("in.db").kernels[0].counters.len(), 5);
    let once = readers::rows(&run.file("in.db"), "SELECT count(DISTINCT pid) FROM HIP");
    assert_eq!(once, json!([[1]]));
}

#[test]
fn a_failed_pass_is_the_last_and_a_missing_value_is_none() {
    let run = counting();
    let run = run.with("in.txt", "pmc: SQ_WAVES\npmc: GRBM_COUNT\npmc: TCC_HIT");
    let script = r#"[ -e ran ] && { "$0" 1; exit 9; }; touch ran; "$0" 2"#;
    let output = run
        .command("rocprof -i in.txt sh -c")
        .arg(script)
        .arg(run.program("paced"))
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(9));
    let rows = run.csv("in.csv");
    assert_eq!(
        [column(&rows, "GRBM_COUNT"), column(&rows, "TCC_HIT")],
        [["1000", "None"], ["None"; 2]]
    );
    assert_says(&run.text("in.missing.txt"), "1 dispatches were not in every pass");
}

#[test]
fn a_file_of_metrics_means_what_it_does_to_rocprof() {
    let run = counting();
    let metrics = "#include \"basic.xml\"
        <gfx9_expr><metric name=Ratio expr=0></metric><metric name=Most expr=max(TA_TA_BUSY,16)></metric></gfx9_expr>
        <gfx90a base=\"gfx9_expr\"><metric name=Ratio expr=Mine/SQ_WAVES descr=\"A > B\"></metric></gfx90a>
        <gfx10><metric name=Ratio expr=1></metric></gfx10>
        <global><metric name=One expr=TCC_HIT[3]+1></metric></global>";
    let run = (run.with("m.xml", metrics))
        .with("basic.xml", "<gfx90a><metric name=Mine block=SQ event=26></metric></gfx90a>")
        .with("in.xml", "<metric name=Ratio,Most></metric><metric name=\"One\"/>");
    succeed(run.command("rocprof -m m.xml -i in.xml --verbose").arg(run.program("paced")).arg("1"));
    let rows = run.csv("in.csv");
    let ratio = format!("{:.10}", sq(26, 1) as f64 / sq(4, 1) as f64);
    // The last of nine instances, over four shader engines.
    let expected = [&*ratio, "64632.0000000000", "18004.0000000000", "108600"];
    assert_eq!(["Ratio", "Most", "One", "Mine"].map(|name| column(&rows, name)[0]), expected);
}

#[test]
fn rocprofv2_gives_each_pass_a_folder() {
    let run = counting();
    let run = run.with("in.txt", "pmc: SQ_WAVES SQ_WAVES\npmc: SQ_LEVEL_WAVES SQ_ACCUM_PREV_HIRES");
    succeed(run.command("rocprofv2 -i in.txt -d out -o a").arg(run.program("paced")).arg("2"));
    assert_eq!(run.files("out"), ["pmc_1", "pmc_2"]);
    assert_says(&run.text("out/pmc_1/results_a.csv"), "Correlation_ID,SQ_WAVES\n\n0,1,1,");
    let values = |pass, name| column(&run.csv(&format!("out/{pass}/*")), name).join(" ");
    assert_eq!(values("pmc_1", "SQ_WAVES"), "20600.000000 40600.000000");
    assert_eq!(
        values("pmc_2", "SQ_ACCUM_PREV_HIRES"),
        format!("{}.000000 {}.000000", sq(185, 1), sq(185, 2))
    );

    let mut command = run.command("rocprofv2 --plugin ctf -d ctf");
    succeed(
        command.env("ROCPROFILER_COUNTERS", "pmc: SQ_WAVES").arg(run.program("paced")).arg("1"),
    );
    let (_, _, fields) = only(plugins::babeltrace(&run.file("ctf/trace-*")));
    assert_says(
        &fields,
        r#"counter_names = [ [0] = "SQ_WAVES" ], counter_values = [ [0] = 20600 ]"#,
    );
}
