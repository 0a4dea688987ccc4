//! Holds `docs/compatibility.md` to the command.

use std::collections::BTreeMap;

use wavetap_harness::amd::Sim;

use super::*;

const PAGE: &str = include_str!("../../../../../docs/compatibility.md");

const RANK_VARIABLES: &str = "--mpi-world-rank-variable A --mpi-world-size-variable B";
const PC_SAMPLING: &str = "--pc-sampling-beta-enabled --pc-sampling-method host_trap \
    --pc-sampling-unit time --pc-sampling-interval 1";
const SPM: &str = "--spm A --spm-beta-enabled";
const REPLAY: &str = "--replay-mode kernel --kernel-replay-beta-enabled --pmc A";

/// What a flag does nothing without, by the start of its name.
const COMPANY: [(&str, &str); 13] = [
    ("--att-", "--att"),
    ("--spm", SPM),
    ("--pc-sampling-", PC_SAMPLING),
    ("--replay-mode", REPLAY),
    ("--kernel-replay-", REPLAY),
    ("--kernel-include-", "--pmc SQ_WAVES"),
    ("--kernel-exclude-", "--pmc SQ_WAVES"),
    ("--kernel-iteration-", "--pmc SQ_WAVES"),
    ("--extra-counters", "--pmc SQ_WAVES"),
    ("--mpi-world-", RANK_VARIABLES),
    ("--selected-regions-", "--selected-regions"),
    ("--summary-", "-S"),
    ("--collection-period-", "-P 0:1:1"),
];

/// A flag as help describes it.
struct Flag {
    names: BTreeSet<String>,
    heading: String,
    /// The flag, and a value that it takes.
    example: String,
}

/// By long name.
fn flags_in_help() -> BTreeMap<String, Flag> {
    let help = stdout(&succeed(&mut rocprofv3(&Folder::new(), "--help")));
    let start = regex_lite::Regex::new(r"^ {2,6}(?:(-\w), )?(--[\w-]+)(?: \[?<(\S+?)>)?").unwrap();
    let mut entries: Vec<(&str, String)> = Vec::new();
    let mut heading = "";
    for line in help.lines() {
        match entries.last_mut() {
            _ if line.starts_with(char::is_alphabetic) => heading = line,
            Some((_, entry)) if !start.is_match(line) => *entry += line,
            _ if start.is_match(line) => entries.push((heading, line.into())),
            _ => {}
        }
    }
    let flag = |(heading, entry): (&str, String)| {
        let parts = start.captures(&entry).unwrap();
        let aliases =
            entry.split_once("[alias").map_or("", |(_, rest)| rest).split([' ', ',', ']']);
        let names = parts.get(1).map(|short| short.as_str()).into_iter().chain([&parts[2]]);
        let names = names.chain(aliases.filter(|word| word.starts_with("--")));
        let value = match parts.get(3).map_or("", |name| name.as_str()) {
            "" | "BOOL" => "",
            "CHOICE" | "FORMAT" | "GROUP" => entry
                .split(" [")
                .skip(1)
                .find(|text| !text.contains([':', '<']))
                .unwrap()
                .split([',', ']'])
                .next()
                .unwrap(),
            "N" | "RANGE" | "RANKS" => "1",
            "FILE" if &parts[2] == "--input" => "job.yaml",
            "FILE" => "empty.yaml",
            _ if &parts[2] == "--pmc" => "SQ_WAVES",
            "LIBRARY" => "libm.so.6",
            "DELAY:DURATION:REPEAT" => "0:1:1",
            _ => "A",
        };
        let (names, example) =
            (names.map(String::from).collect(), format!("{} {value}", &parts[2]));
        (parts[2].to_owned(), Flag { names, heading: heading.into(), example })
    };
    entries.into_iter().map(flag).collect()
}

/// What became of a run with the flag.
fn behaviour(name: &str, flag: &Flag) -> &'static str {
    let folder = Folder::new();
    if name == "--pid" || name.starts_with("--attach-") {
        // No process has this id, and the last that is given counts.
        let flags = format!("--marker-trace {} --pid 8388608", flag.example);
        assert_fails(&mut rocprofv3(&folder, &flags), 1, "can't attach to process 8388608");
        return "works";
    }
    fs::write(folder.join("job.yaml"), "jobs: [{}]").unwrap();
    fs::write(folder.join("empty.yaml"), "").unwrap();
    script(&folder.join("bin/rocprofv3"), "exit 7");
    let company =
        COMPANY.iter().find(|(start, _)| name.starts_with(start)).map_or("", |(_, flags)| flags);
    let traced = if name == "--doctor" { "" } else { "--marker-trace" };
    let flags = format!("{traced} {company} {} -- /bin/sh -c >ran", flag.example);
    let (mut command, gpus) = (rocprofv3(&folder, &flags), flags.contains("--pmc").then(Sim::new));
    gpus.iter().for_each(|sim| _ = sim.apply(&mut command));
    let output = command.output().unwrap();
    let (said, has_run) = (stderr(&output), folder.join("ran").exists());
    assert!(!said.contains("no effect"), "{flags}: {said}");
    let refusal =
        format!("Fatal error: {} asks ", company.split_whitespace().next().unwrap_or(name));
    match output.status.code() {
        Some(0) if has_run && flag.heading.starts_with("Accepted") => "accepted",
        Some(0) if has_run => "works",
        Some(7) if !has_run => "handed over",
        Some(1) if !has_run && said.contains(&refusal) => "refused",
        _ if ["--help", "--version", "--echo", "--doctor"].contains(&name)
            && !has_run
            && !output.stdout.is_empty() =>
        {
            "works"
        }
        _ => panic!("{flags}: {}: {said}", output.status),
    }
}

#[test]
fn the_table_has_a_true_row_for_every_flag() {
    let mut flags = flags_in_help();
    for row in PAGE.lines().filter(|line| line.starts_with("| `-")) {
        let cells = Vec::from_iter(row.split('|').map(str::trim));
        let names =
            Vec::from_iter(cells[1].split(", ").map(|name| name.trim_matches('`').to_owned()));
        let name = names.iter().find(|name| name.starts_with("--")).unwrap();
        let flag =
            flags.remove(name).unwrap_or_else(|| panic!("{name} is no flag, or has two rows"));
        assert_eq!(BTreeSet::from_iter(names.clone()), flag.names);
        assert_eq!(behaviour(name, &flag), cells[2], "{name}");
        for (status, heading) in [("refused", "Checked, and"), ("handed over", "Handed over")] {
            assert_eq!(flag.heading.starts_with(heading), cells[2] == status, "{name} in help");
        }
        for evidence in cells[3].split(", ") {
            assert!(
                PAGE.contains(&format!("\n| {evidence} | ")),
                "{name}: {evidence} is not explained"
            );
        }
    }
    assert_eq!(Vec::from_iter(flags.keys()), [""; 0], "these have no row");
}

#[test]
fn accepted_flags_change_no_result() {
    let accepted =
        flags_in_help().into_values().filter(|flag| flag.heading.starts_with("Accepted"));
    let results = |flags: String| {
        let (folder, flags) =
            (Folder::new(), format!("--marker-trace -f csv pftrace -o a {flags} --"));
        succeed(rocprofv3(&folder, &flags).arg(marker_program("ranges.c")));
        let names = column(&folder, "a_marker_api_trace.csv", "Function");
        (listing(folder.path()), BTreeSet::from_iter(names))
    };
    assert_eq!(results(accepted.map(|flag| flag.example + " ").collect()), results(String::new()));
}
