//! Which files appear, and where.

use std::collections::HashSet;
use std::fs;

use proptest::collection::vec;
use proptest::prelude::*;
use tempfile::TempDir;
use wavetap_formats::output::{Launch, Template, prefixes};
use wavetap_formats::{Formats, Options, convert};
use wavetap_model::{Host, Process, Rank};

use crate::trace::*;
use wavetap_harness::readers::listing;

fn ranked(pid: u32, index: u32) -> Process {
    Process { rank: Some(Rank { index, size: Some(8) }), ..process(pid) }
}

fn on(host: &str, process: Process) -> Process {
    Process { host: Host { name: host.into(), ..Host::default() }, ..process }
}

fn busy(processes: impl IntoIterator<Item = Process>) -> Trace {
    processes.into_iter().fold(Trace::default(), |trace, one| trace.with(one, [range("a", 0, 1)]))
}

fn names(trace: &Trace, prefix: &str) -> Vec<String> {
    let named = prefixes(
        &trace.catalog,
        &Options { prefix: Template::at_launch(prefix, &Launch::default()), ..Options::default() },
    );
    named.iter().map(|(_, prefix)| prefix.0.display().to_string()).collect()
}

#[test]
fn keys_expand_in_every_spelling() {
    let (job, lone) = (busy([ranked(12, 3)]), busy([process(12)]));
    let expected = ["node/12.7.3.8.3.train"];
    assert_eq!(names(&job, "%hostname%/%pid%.%ppid%.%rank%.%size%.%nid%.%tag%"), expected);
    assert_eq!(names(&job, "{hostname}/{pid}.{ppid}.{rank}.{size}.{nid}.{tag}"), expected);
    assert_eq!(names(&job, "%h/%p%r%s"), ["node/1238"]);
    assert_eq!(names(&lone, "%rank%of%size%_%nid%"), ["0of1_12"]);
    assert_eq!(names(&lone, "100%_{mine}_%x%_$HOME_{"), ["100%_{mine}_%x%_$HOME_{"]);
}

#[test]
fn arguments_are_made_fit_for_a_name() {
    let command = ["./bin/train", "../data/a.csv", "-n", "4"].map(String::from).into();
    let trace = busy([Process { command, ..process(1) }]);
    for (prefix, expected) in [
        ("%argv%", "bin_train_data_a.csv_-n_4"),
        ("{args}", "data_a.csv_-n_4"),
        ("%argt%", "traindata_a.csv_-n_4"),
        ("%arg0%/%arg3%-x", "bin_train/4-x"),
        ("a/%arg4%/_-{arg99999999999999999999}_b", "a/b"),
    ] {
        assert_eq!(names(&trace, prefix), [expected]);
    }
}

#[test]
fn a_variable_is_the_process_own_or_else_ours() {
    let environment = [("RANK", " /a b/%q{RANK}"), ("SLURM_JOB_ID", "77"), ("UP", "..")]
        .map(|(name, value)| (name.into(), value.into()));
    let trace = busy([Process { environment: environment.into(), ..process(1) }]);
    for (prefix, expected) in [
        ("%env{RANK}%", "a_b_%q{RANK}"),
        ("%ENV{CARGO_PKG_NAME}%.$env{SLURM_JOB_ID}$ENV{SLURM_JOB_ID}", "wavetap-formats.7777"),
        ("%q{SLURM_JOB_ID}%p_%j_%job%", "771_77_77"),
        ("%env{NO_SUCH_VARIABLE}%/a", "a"),
        ("%q{UP}/a", "unknown/a"),
    ] {
        assert_eq!(names(&trace, prefix), [expected]);
    }
}

#[test]
fn a_short_key_does_not_fire_inside_an_unknown_one() {
    let trace = busy([ranked(12, 3)]);
    assert_eq!(names(&trace, "%phase%run_%p_%r"), ["%phase%run_12_3"]);
}

#[test]
fn keys_of_a_launch_have_its_values() {
    let launch =
        Launch { date: "day".into(), time: "day_9.30".into(), group: 4, session: 5, siblings: 6 };
    let text = "%cwd%/%launch_date%/{launch_time}_%pgid%_%psid%_%psize%";
    let expected = std::env::current_dir().unwrap().join("day/day_9.30_4_5_6");
    assert_eq!(Template::at_launch(text, &launch).expand(&process(1)), expected);
}

#[test]
fn text_from_a_trace_cannot_leave_the_folder() {
    for (host, expected) in [("../up", ".._up/1"), ("..", "unknown/1"), ("", "unknown/1")] {
        assert_eq!(names(&busy([on(host, process(1))]), "%h/%p"), [expected]);
    }
}

#[test]
fn a_process_alone_in_having_events_keeps_the_plain_name() {
    assert_eq!(names(&busy([ranked(2, 0)]).with(process(1), []), "out"), ["out"]);
}

#[test]
fn a_shared_prefix_gains_only_what_tells_processes_apart() {
    let of = |processes: &[Process], prefix| names(&busy(processes.to_vec()), prefix);
    assert_eq!(of(&[process(1), process(2)], "out"), ["out_1", "out_2"]);
    assert_eq!(
        of(&[ranked(1, 0), ranked(2, 1), ranked(3, 1), process(4)], "out"),
        ["out_rank0", "out_rank1_2", "out_rank1_3", "out_4"]
    );
    assert_eq!(of(&[on("a", process(1)), on("b", process(1))], "%p"), ["1_a", "1_b"]);
    let again = Process { exec_count: 1, ..process(1) };
    assert_eq!(of(&[process(1), again, process(2)], "%p"), ["1_exec0", "1_exec1", "2"]);
    assert_eq!(of(&[process(1), process(1)], "%p"), ["1", "1_process1"]);
    assert_eq!(
        of(&[on("a", process(1)), on("a", process(2)), on("a_1", process(3))], "%h"),
        ["a_1_process0", "a_2", "a_1"]
    );
}

#[test]
fn by_default_each_process_gets_an_ordinary_file_under_its_host() {
    let folder = TempDir::new().unwrap();
    let directory = Template::literal(folder.path().join("{pid}"));
    let written =
        convert(&busy([process(1), process(2)]), &Options { directory, ..Options::default() });
    let host = folder.path().join("{pid}/node");
    assert_eq!(written.unwrap(), [host.join("1_results.db"), host.join("2_results.db")]);
    assert_eq!(listing(&host), ["1_results.db", "2_results.db"]);

    fs::write(host.join("ordinary"), "").unwrap();
    let permissions = |name| fs::metadata(host.join(name)).unwrap().permissions();
    assert_eq!(permissions("1_results.db"), permissions("ordinary"));
}

#[test]
fn a_failed_conversion_leaves_the_last_one_as_it_was() {
    for format in Formats::all() {
        let options = Options { formats: format.into(), ..csv_with_stats() };
        let output = Trace::of([range("old", 0, 1)]).write(options.clone());
        let contents = || {
            let read = |name: String| (fs::read(output.0.path().join(&name)).ok(), name);
            Vec::from_iter(listing(output.0.path()).into_iter().map(read))
        };
        let before = contents();
        let error = convert(&Trace { damaged: true, ..tour() }, &output.aim(options)).unwrap_err();
        assert_eq!(error.to_string(), "trace: damaged");
        assert!(contents() == before);
    }
}

#[test]
fn a_folder_that_cannot_be_made_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let options = Options { directory: Template::literal(file.path()), ..Options::default() };
    assert_eq!(convert(&tour(), &options).unwrap_err().path, file.path().join("node"));
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn no_two_processes_share_a_prefix(
        processes in vec(("(a|a_1|b)", 1..3_u32, proptest::option::of(0..2_u32), 0..2_u32), 0..12),
        prefix in "(out|%h|%p|%r|%nid%|_){1,3}",
    ) {
        let trace = busy(processes.iter().map(|(host, pid, rank, exec_count)| Process {
            exec_count: *exec_count,
            ..on(host, rank.map_or(process(*pid), |rank| ranked(*pid, rank)))
        }));
        let distinct: HashSet<_> = names(&trace, &prefix).into_iter().collect();
        prop_assert_eq!(distinct.len(), processes.len());
    }
}
