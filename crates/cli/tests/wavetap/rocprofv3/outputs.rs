//! Where results go, and the summaries.

use super::selection::profile;
use super::*;

fn mark(folder: &Folder, flags: &str) -> Command {
    let mut command = rocprofv3(folder, &format!("--marker-trace {flags} --"));
    command.arg(marker_program("ranges.c"));
    command
}

fn titles(summary: &str) -> Vec<&str> {
    summary.lines().filter_map(|line| line.trim().strip_prefix("ROCPROFV3 ")).collect()
}

/// The cells of each row of the last table.
fn last_table(summary: &str) -> Vec<Vec<&str>> {
    let rows = summary.rsplit("ROCPROFV3 ").next().unwrap().lines().skip(4);
    rows.filter(|row| !row.is_empty())
        .map(|row| row.split('|').skip(1).map(str::trim).collect())
        .collect()
}

#[test]
fn summaries_come_by_domain_then_by_group_then_overall() {
    let flags = "--hip-trace --kernel-trace --summary-groups KERNEL.*|H.._API HIP -D -S -u usec \
        --summary-output-file tables -o a";
    let (folder, sim, output) = profile_tour(flags);
    assert_says(&stderr(&output), r#"The summary group "HIP" matches none of"#);
    let text = fs::read_to_string(folder.join("a_tables.txt")).unwrap();
    let expected = ["HIP_API ", "KERNEL_DISPATCH ", "HIP_API + KERNEL_DISPATCH ", ""];
    assert_eq!(titles(&text), expected.map(|domains| format!("{domains}SUMMARY:")));

    let kernels = last_table(&text).into_iter().filter(|row| row[1] == "KERNEL_DISPATCH");
    let nanos = kernels.map(|row| (row[3].parse::<f64>().unwrap() * 1000.0).round() as u64);
    assert_eq!(
        nanos.sum::<u64>(),
        sim.log().dispatches.iter().map(|run| run.end - run.start).sum::<u64>()
    );
}

#[test]
fn kernels_take_the_names_of_ranges_that_are_not_themselves_written() {
    let (folder, output) = profile("regions", "--kernel-trace --kernel-rename -S --stats", &[]);
    let mut names = column(&folder, "a_kernel_trace.csv", "Kernel_Name");
    names.sort();
    assert_eq!(names, ["1", "2", "3", "4", "5", "6", "empty()"]);
    let files = ["agent_info", "domain_stats", "kernel_stats", "kernel_trace"];
    assert_eq!(listing(folder.path()), files.map(|name| format!("a_{name}.csv")));
    let said = stderr(&output);
    assert_eq!(
        BTreeSet::from_iter(last_table(&said).iter().map(|row| row[0])),
        names.iter().map(String::as_str).collect()
    );
}

#[test]
fn statistics_are_written_without_csv_too() {
    let folder = Folder::new();
    succeed(&mut mark(&folder, "--stats -o a"));
    assert_eq!(
        listing(folder.path()),
        ["a_domain_stats.csv", "a_marker_api_stats.csv", "a_results.db"]
    );
    assert_eq!(column(&folder, "a_domain_stats.csv", "Calls"), ["11"]);
}

#[test]
fn text_may_go_to_the_console() {
    let folder = Folder::new();
    let output = succeed(&mut mark(&folder, "-d stdout -f csv -S --summary-output-file x"));
    assert_says(&stdout(&output), "\"Domain\",\"Function\"");
    assert_says(&stdout(&output), "\n    ROCPROFV3 SUMMARY:");
    let output = succeed(&mut mark(&folder, "-d stderr -f csv -D --summary-output-file stdout"));
    assert_eq!(stderr(&output).matches("\"MARKER_CORE_RANGE_API\"").count(), 11);
    assert_eq!(titles(&stdout(&output)), ["MARKER_API SUMMARY:"]);
    assert_eq!(listing(folder.path()), [""; 0]);
}

#[test]
fn keys_are_those_of_the_program_as_if_nothing_stood_above_it() {
    let folder = Folder::new();
    let flags = "-d %cwd%/%launch_date%/%env{WHERE}% -o %ppid%_%pgid%_%job%_%arg1%_%arg2%_end";
    let variables = [
        ("ROCPROF_DATE_FORMAT", "day%%"),
        ("WHERE", "/in %tag%/%q{WHERE}"),
        ("SLURM_JOB_ID", "42"),
    ];
    succeed(mark(&folder, flags).arg("../x").envs(variables));
    let name = format!("{}_{}_42_x_end_results.db", std::process::id(), nix::unistd::getpgrp());
    assert_eq!(listing(&folder.join("day%/in_ranges_%q{WHERE}")), [name]);
}

#[test]
fn the_capture_waits_where_the_user_says() {
    let folder = Folder::new();
    let mut command = folder.wavetap("rocprofv3 --marker-trace -d out -- ls spill");
    assert_says(&stdout(&succeed(command.env("ROCPROF_TMPDIR", "%cwd%/spill"))), ".wavetap");
    assert_eq!(listing(&folder.join("spill")), [""; 0]);
}

#[test]
fn a_process_with_too_little_data_gets_only_its_configuration() {
    let folder = Folder::new();
    let output = succeed(
        mark(&folder, "--minimum-output-data 2 --output-config -S -o a").env("API_KEY", "hush"),
    );
    assert_says(&stderr(&output), "has only 11 events, and gets no files");
    assert_eq!(
        (listing(folder.path()), titles(&stderr(&output)).len()),
        (vec!["a_config.json".into()], 0)
    );
    let text = fs::read_to_string(folder.join("a_config.json")).unwrap();
    let document: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(document["rocprofiler-sdk-tool"][0]["metadata"]["config"]["marker_trace"], true);
    assert!(!text.contains("hush"));

    succeed(&mut mark(&folder, "--minimum-output-data 1 -o b"));
    succeed(&mut folder.wavetap("rocprofv3 --marker-trace --output-config -o %tag% -- true"));
    assert_eq!(listing(folder.path()), ["a_config.json", "b_results.db", "true_config.json"]);
}

#[test]
fn the_system_trace_has_the_files_and_the_summary_of_the_reference() {
    let Some(corpus) = wavetap_harness::corpus() else { return };
    let flags = "--sys-trace --stats -S -D --summary-output-file summary -f csv json rocpd -o tour";
    let (folder, ..) = profile_tour(flags);
    // Our tour uses scratch memory, and sets no markers.
    let files = |run: &Path, but| {
        Vec::from_iter(listing(run).into_iter().filter(|name| !name.contains(but)))
    };
    let reference = corpus.join("rocprofv3-reference/system-trace");
    assert_eq!(files(folder.path(), "scratch"), files(&reference, "marker"));

    let [ours, theirs] = [folder.path(), &reference]
        .map(|run| fs::read_to_string(run.join("tour_summary.txt")).unwrap());
    // The width of the names is the program's.
    let frame = |summary: &str| {
        let tables = summary.split("\nROCPROFV3 ").skip(1);
        let top = |table: &str| {
            let lines = Vec::from_iter(table.lines().take(4));
            let figures = |line: &str| line.splitn(3, '|').last().map(String::from);
            (lines[..2].join("\n"), figures(lines[2]), figures(lines[3]), table.ends_with("|\n\n"))
        };
        let is_shared = |table: &&str| theirs.contains(table.lines().next().unwrap());
        Vec::from_iter(
            tables.filter(is_shared).filter(|table| !table.starts_with("MARKER")).map(top),
        )
    };
    assert_eq!(frame(&ours), frame(&theirs));
}

#[test]
fn agents_and_tracks_are_as_asked() {
    let agents = |flags: &str| {
        let (folder, ..) = profile_tour(&format!("--kernel-trace -f csv pftrace -o a {flags}"));
        let timeline = fs::read(folder.join("a_results.pftrace")).unwrap();
        let has_queues = timeline.windows(5).any(|word| word == b"QUEUE");
        (column(&folder, "a_kernel_trace.csv", "Agent_Id").into_iter().min().unwrap(), has_queues)
    };
    assert_eq!(agents(""), ("Agent 1".into(), false));
    assert_eq!(agents("-A type-relative --group-by-queue"), ("GPU 0".into(), true));
}
