//! Several inputs: nothing is counted twice, and nothing is passed over in silence.

use std::fs;
use std::os::unix::fs::symlink;

use wavetap_harness::corpus;
use wavetap_harness::readers::listing;

use super::*;

#[test]
fn a_conversion_under_another_name_is_known_by_its_events() {
    let (job, folder) = (Job { ranks: 2, steps: 2 }, Folder::new());
    job.write(&folder.join(CAPTURE));
    succeed(&mut folder.wavetap("convert run.wavetap -f csv pftrace --stats"));
    succeed(&mut folder.wavetap("convert run.wavetap -f csv json -d copy%rank% -o try_2"));
    for inputs in [".", "run* copy0/*", "*.csv", "copy0/*.csv ./copy1/try_2_a* copy1/*.csv ."] {
        assert_eq!(totals(&folder, inputs, "kernels"), kernel_totals(&job), "{inputs}");
    }
    assert_eq!(query(&folder, ".", "SELECT count(*) FROM kernels")[0][0], kernel_totals(&job)[0]);
    assert_eq!(folder.json("info .")["processes"][1]["host"], "node1");

    succeed(&mut folder.wavetap("convert run.wavetap -f csv -o late --start 50%"));
    assert_fails(&mut folder.wavetap("summary ."), 2, "with other events");
}

#[test]
fn runs_that_only_look_alike_are_all_read() {
    let folder = folder_of(&Job { ranks: 1, steps: 1 });
    succeed(&mut folder.wavetap("convert db -f csv -d a -o run"));
    let table = fs::read_to_string(folder.join("a/run_kernel_trace.csv")).unwrap();
    // Every kernel starts at a whole microsecond after 567 ns.
    fs::write(folder.join("run_kernel_trace.csv"), table.replace("567,", "566,")).unwrap();
    assert_eq!(totals(&folder, "a run_kernel_trace.csv", "kernels")[0], 2 * LAUNCHES);
}

#[test]
fn two_windows_with_equal_counts_are_not_taken_for_one() {
    let folder = folder_of(&Job { ranks: 1, steps: 2 });
    for command in ["convert db -f rocpd", "rocpd2csv -i db"] {
        let parts = Folder::new();
        for flags in ["--end 50% -o one", "--start 50% -o two"] {
            succeed(folder.wavetap(&format!("{command} {flags} -d")).arg(parts.path()));
        }
        assert_fails(&mut parts.wavetap("summary ."), 2, "with other events");
    }
}

#[test]
fn a_damaged_file_in_a_folder_is_named() {
    let folder = folder_of(&Job { ranks: 1, steps: 1 });
    for (name, bytes) in [
        ("rank1_results.db", &b""[..]),
        ("rank1_results.db", &[0; 4096]),
        ("rank1_results.json", b"{\"rocprof"),
        ("rank1_kernel_trace.csv", b"\"Kind\",\"Age"),
        ("rank1.pt.trace.json.gz", b""),
    ] {
        let file = folder.join("db").join(name);
        fs::write(&file, bytes).unwrap();
        for input in ["db", "db/*"] {
            let summary = folder.json(&format!("summary {input}"));
            assert_says(only(summary["missing"].as_array().unwrap()).as_str().unwrap(), name);
            assert_eq!(totals(&folder, input, "kernels")[0], LAUNCHES);
        }
        assert_fails(&mut folder.wavetap(&format!("summary db/{name}")), 2, &format!("{name}: "));
        fs::remove_file(file).unwrap();
    }
}

#[test]
fn links_and_gzip_are_read_and_hidden_files_are_not() {
    let job = Job { ranks: 2, steps: 1 };
    let folder = folder_of(&job);
    succeed(folder.command("gzip").arg("db/rank1_results.db"));
    fs::write(folder.join("db/._rank0_results.db"), "left by a Mac").unwrap();
    fs::create_dir(folder.join("links")).unwrap();
    symlink("../db", folder.join("links/job")).unwrap();
    symlink(".", folder.join("links/loop")).unwrap();
    for input in ["links", "db/*.db*"] {
        assert_eq!(totals(&folder, input, "kernels"), kernel_totals(&job), "{input}");
    }
    assert_says(&stdout(&succeed(&mut folder.wavetap("rocpd merge -i db"))), "Merged 2");
}

#[test]
fn a_csv_set_replaces_the_whole_of_an_earlier_one() {
    let folder = folder_of(&Job { ranks: 1, steps: 1 });
    for (command, more, calls) in
        [("convert db -f csv", "--stats", "hip_api"), ("rocpd2csv -i db", "", "regions")]
    {
        succeed(&mut folder.wavetap(&format!("{command} {more} -d {calls} -o x")));
        fs::write(folder.join(calls).join("x_notes.csv"), "mine").unwrap();
        succeed(&mut folder.wavetap(&format!("{command} -d {calls} -o x --end 0.06%")));
        let left = ["x_agent_info.csv", &format!("x_{calls}_trace.csv"), "x_notes.csv"];
        let mut left = left.map(String::from);
        left.sort();
        assert_eq!(listing(&folder.join(calls)), left);
    }
}

#[test]
fn no_file_of_a_set_is_written_over() {
    let folder = folder_of(&Job { ranks: 1, steps: 1 });
    succeed(&mut folder.wavetap("convert db -f csv -d set -o x"));
    succeed(folder.command("gzip").arg("set/x_agent_info.csv"));
    symlink("set/x_kernel_trace.csv", folder.join("link.csv")).unwrap();
    for input in ["set", "link.csv"] {
        let mut command = folder.wavetap(&format!("convert {input} -f csv -d set -o x"));
        assert_fails(&mut command, 2, "this is an input");
    }
}

#[test]
fn the_files_of_other_tools_count_once_when_all_are_named() {
    let Some(corpus) = corpus() else { return };
    let folder = Folder::new();
    symlink(&corpus, folder.join("corpus")).unwrap();
    for (files, kernels) in [
        ("rocprofv3-reference/system-trace/*", 18),
        ("rocprofv3-reference/counters/*", 18),
        ("rocprof-v1/laplacian-counters/results.db", 1004),
        ("rocprof-v1/laplacian-counters", 1004),
    ] {
        assert_eq!(totals(&folder, &format!("corpus/{files}"), "kernels")[0], kernels, "{files}");
    }
    let samples = "corpus/rocprofv3-csv/gfx1201-pc-sampling/pcs_100000";
    succeed(&mut folder.wavetap(&format!("convert {samples} -f json")));
    let both = folder.json(&format!("info {samples} r_results.json"));
    assert_eq!(both["processes"].as_array().unwrap().len(), 1);
}
