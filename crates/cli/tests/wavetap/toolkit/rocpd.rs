//! `rocpd convert` and `rocpd summary`.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;
use wavetap_harness::corpus;
use wavetap_harness::readers::{self, Record, listing};

use super::job::{PID, START, STEP_NANOS};
use super::*;

fn table(folder: &Folder, name: &str) -> Vec<Record> {
    readers::csv(&folder.join(format!("rocpd-output-data/out_{name}.csv")))
}

fn number(row: &Record, column: &str) -> f64 {
    row[column].as_str().unwrap().parse().unwrap()
}

#[test]
fn every_command_line_in_the_corpus_runs() {
    let Some(corpus) = corpus() else { return };
    let folder = Folder::new();
    let ranks = corpus.join("rocprofv3-reference/two-ranks");
    for (link, rank) in [
        ("outdir/shallow_results.db", 0),
        ("results/app_results.db", 0),
        ("results.db", 0),
        ("omp_output/omp_results.db", 0),
        ("omp_output/omp2_results.db", 1),
        ("mpi_output/host/1_results.db", 0),
        ("mpi_output/host/2_results.db", 1),
    ] {
        fs::create_dir_all(folder.join(link).with_file_name("")).unwrap();
        symlink(ranks.join(format!("rank{rank}_results.db")), folder.join(link)).unwrap();
    }
    let list = corpus.join("command-lines").join(only(listing(&corpus.join("command-lines"))));
    let lines = fs::read_to_string(list).unwrap();
    let lines: Vec<_> = lines.lines().filter(|line| line.starts_with("rocpd")).collect();
    assert_eq!(lines.len(), 12);
    for line in lines {
        let (tool, flags) = line.split_once(' ').unwrap();
        let _ = symlink(WAVETAP, folder.join(tool));
        let mut command = folder.command(folder.join(tool));
        command.args(flags.split(' '));
        match flags.contains("--start") {
            true => assert_fails(&mut command, 1, "the time window is outside the trace"),
            false => assert!(stdout(&succeed(&mut command)).ends_with("Done. Exiting...\n")),
        }
    }
    assert_says(
        &listing(&folder.join("combined_folder")).join(" "),
        "combined_profile_results.pftrace",
    );
    assert_says(&listing(&folder.join("reports")).join(" "), "out_kernels_summary.html");
}

#[test]
fn summaries_equal_the_same_sums_in_sql() {
    let Some(corpus) = corpus() else { return };
    let (folder, database) =
        (Folder::new(), corpus.join("rocprofv3-reference/system-trace/tour_results.db"));
    succeed(folder.wavetap("rocpd summary -f csv --domain-summary -i").arg(&database));
    let domains = table(&folder, "domain_summary");
    for (name, rows) in [
        ("kernels", "SELECT name, duration FROM kernels"),
        ("memory_copies", "SELECT name, duration FROM memory_copies"),
        ("memory_allocations", "SELECT type AS name, duration FROM memory_allocations"),
        ("hip", "SELECT name, duration FROM regions_and_samples WHERE category LIKE 'HIP%'"),
        ("hsa", "SELECT name, duration FROM regions_and_samples WHERE category LIKE 'HSA%'"),
        (
            "markers",
            "SELECT extdata ->> 'message' AS name, duration FROM regions_and_samples WHERE category LIKE 'MARKER%'",
        ),
    ] {
        let figures = "count(*), sum(duration), avg(duration), min(duration), max(duration), \
            sqrt((total(1.0 * duration * duration) - total(duration) * avg(duration)) / (count(*) - 1))";
        let by_name =
            format!("SELECT name, {figures} FROM ({rows}) GROUP BY name ORDER BY 3 DESC, 1");
        let pooled = format!("SELECT upper('{name}'), {figures} FROM ({rows})");
        let expected = [by_name, pooled].map(|sql| readers::sql(&database, &sql)).concat();
        let mut ours = table(&folder, &format!("{name}_summary"));
        ours.extend(domains.iter().filter(|row| row["Name"] == name.to_uppercase()).cloned());
        assert_eq!(ours.len(), expected.len(), "{name}");
        for (ours, expected) in ours.iter().zip(expected) {
            let mut expected = expected.into_values();
            assert_eq!(ours["Name"], expected.next().unwrap());
            let columns = [
                "Calls",
                "Duration (Nsec)",
                "Average (Nsec)",
                "Min (Nsec)",
                "Max (Nsec)",
                "Std_Dev",
            ];
            for (column, expected) in columns.into_iter().zip(expected) {
                match expected.as_f64() {
                    Some(value) => {
                        assert!((number(ours, column) - value).abs() <= value * 1e-9, "{ours:?}")
                    }
                    None => assert_eq!(ours[column], ""),
                }
            }
        }
    }
}

#[test]
fn ranks_with_one_pid_are_summarised_apart() {
    let folder = folder_of(&Job { ranks: 3, steps: 2 });
    succeed(&mut folder.wavetap("rocpd2summary -i db -f csv --summary-by-rank --truncate-kernels"));
    let rows = table(&folder, "kernels_summary_by_rank");
    let cells = |row: &Record| Value::from_iter(row.values().take(5).cloned());
    let expected = |rank| {
        json!([
            format!("{rank}"),
            format!("{PID}"),
            format!("node{rank}"),
            "vectorized_elementwise_kernel",
            "200"
        ])
    };
    assert_eq!(Vec::from_iter(rows.iter().map(cells)), [0, 1, 2].map(expected));
    assert_eq!(number(&rows[2], "Duration (Nsec)") - number(&rows[0], "Duration (Nsec)"), 400.0);
    assert_eq!(number(&rows[1], "Percent (Inc)"), 100.0);
    assert_eq!(table(&folder, "files")[1]["Filename"], "db/rank1_results.db");
}

#[test]
fn categories_choose_the_tables() {
    let folder = folder_of(&Job { ranks: 1, steps: 1 });
    for (words, expected) in [
        ("KERNEL", "FILES: KERNELS_SUMMARY:"),
        ("hip Marker", "FILES: HIP_SUMMARY: MARKERS_SUMMARY:"),
        ("NONE", "FILES: KERNELS_SUMMARY: MEMORY_COPIES_SUMMARY:"),
    ] {
        let output = stdout(&succeed(
            &mut folder.wavetap(&format!("rocpd summary -i db --region-categories {words}")),
        ));
        assert_eq!(
            Vec::from_iter(output.lines().filter(|line| line.ends_with(':'))).join(" "),
            expected
        );
    }
}

#[test]
fn windows_are_placed_to_the_nanosecond() {
    let folder = folder_of(&Job { ranks: 1, steps: 4 });
    let second = START + STEP_NANOS;
    let kept = |flags: &[&str]| {
        let output = stdout(&succeed(folder.wavetap("rocpd2csv -i db").args(flags)));
        let is_step = |row: &&Record| row["Function"].as_str().unwrap().starts_with("step");
        (table(&folder, "regions_trace").iter().filter(is_step).count(), output)
    };
    let (steps, output) = kept(&["--start", "25%", "--end-marker", "step 2"]);
    assert_eq!((steps, table(&folder, "kernel_trace").len()), (2, 200));
    let end = second + 2 * STEP_NANOS;
    assert_says(
        &output,
        &format!("# Windowed time bounds: {second} : {end} nsec (delta=20000000 nsec)"),
    );
    assert_says(&output, "# Time windowing reduced the duration by  50.00%");
    let just_after = (second + 1).to_string();
    assert_eq!(kept(&["--start", &second.to_string()]).0, 3);
    assert_eq!(kept(&["--start", &just_after]).0, 2);
    assert_eq!(kept(&["--start", &just_after, "--inclusive", "False"]).0, 3);
    assert_eq!(kept(&["--start-marker", "step 3", "--end", "150%"]).0, 1);
}

#[test]
fn mistaken_windows_are_refused() {
    let folder = folder_of(&Job { ranks: 2, steps: 1 });
    let cases: [(&[&str], i32, &str); 6] = [
        (&["--start", "60%", "--end", "40%"], 1, "before it starts"),
        (&["--end", "1000"], 1, "A number is a timestamp, not an offset"),
        (&["--start-marker", "nowhere"], 1, "no marker has the text \"nowhere\""),
        (&["--end-marker", "step 0"], 1, "2 markers have the text"),
        (&["--start", "1.2345678E+16"], 2, "all the digits"),
        (&["--start", "1%", "--start-marker", "step 0"], 2, "cannot be used with"),
    ];
    for (flags, status, cause) in cases {
        assert_fails(folder.wavetap("rocpd convert -f csv -i db").args(flags), status, cause);
    }
    assert_fails(&mut folder.wavetap("rocpd2csv -i absent.db"), 2, "absent.db: No such file");
    assert_eq!(listing(folder.path()), ["db", CAPTURE]);
}

#[test]
fn kernels_take_the_names_of_ranges_that_the_window_leaves_out() {
    let folder = folder_of(&Job { ranks: 1, steps: 2 });
    let flags = "--kernel-rename --start 25% --end 75% --agent-index-value type-relative";
    succeed(&mut folder.wavetap(&format!("rocpd convert -i db -f CSV {flags}")));
    let rows = table(&folder, "kernel_trace");
    let mut names: Vec<_> =
        rows.iter().map(|row| [&row["Kernel_Name"], &row["Agent_Id"]]).collect();
    names.dedup();
    assert_eq!(names, [["step 0", "GPU 0"], ["step 1", "GPU 0"]]);
}

#[test]
fn the_innermost_range_of_the_launching_thread_names_a_kernel() {
    let Some(corpus) = corpus() else { return };
    let folder = Folder::new();
    let database = corpus.join("rocprofv3-reference/system-trace/tour_results.db");
    symlink(&database, folder.join("tour.db")).unwrap();
    let sql = "SELECT name, count(*) FROM (SELECT coalesce((
            SELECT range.extdata ->> 'message' FROM regions range
            WHERE range.name = 'roctxThreadRangeA' AND range.tid = call.tid
                AND call.start BETWEEN range.start AND range.end ORDER BY range.start DESC
        ), kernels.name) AS name FROM kernels JOIN regions call USING (stack_id))
        GROUP BY name ORDER BY name";
    let summary = folder.json("summary tour.db --kernel-rename");
    let mut ours: Vec<_> = summary["kernels"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| json!([row["name"], row["count"]]))
        .collect();
    ours.sort_by_key(|row| row[0].as_str().unwrap().to_owned());
    assert_eq!(json!(ours), readers::rows(&database, sql));
}
