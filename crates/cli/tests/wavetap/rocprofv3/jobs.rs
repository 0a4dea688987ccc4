//! Job files, and the passes that they make.

use std::os::unix::process::ExitStatusExt;

use super::*;

fn with_file(name: &str, text: impl AsRef<[u8]>, flags: &str) -> (Folder, Command) {
    let folder = Folder::new();
    fs::write(folder.join(name), text).unwrap();
    let command = echo(&folder, &format!("-i {name} {flags}"));
    (folder, command)
}

fn understood(name: &str, text: &str, flags: &str) -> (Vec<Config>, String) {
    let (_folder, mut command) = with_file(name, text, flags);
    let output = succeed(&mut command);
    let mut passes = configs(&output);
    passes.iter_mut().for_each(|pass| drop(pass.remove("input")));
    (passes, stderr(&output))
}

const YAML: &str =
    "jobs:\n  - pmc: [A, B]\n    kernel_trace: true\n    output_file: 007\n  - pmc:\n      - C\n";

#[test]
fn files_are_read_as_people_save_them() {
    let (clean, _) = understood("a.yaml", YAML, "");
    assert_eq!((&clean[0]["output_file"], &clean[1]["pmc"]), (&json!("007"), &json!(["C"])));
    let json = "{\n\t\"jobs\": [\n\t\t{\"pmc\": [\"A\", \"B\",], \"kernel_trace\": true,\n\t\t\"output_file\": \"007\",},\n\t\t{\"pmc\":\t[\"C\"]},\n\t],\n}";
    for (name, text) in [
        ("a.yml", format!("\u{feff}{}", YAML.replace('\n', "\r\n"))),
        ("a.YAML", YAML.replace("  ", "\t")),
        ("a.yaml", YAML.replace("    ", "\t")),
        (
            "a.yaml",
            YAML.replace("  - ", "\t-\t").replace("\n    ", "\n\t\t").replace("\t  \t", "\t\t"),
        ),
        (
            "a.yaml",
            YAML.replace("true", "Yes,").replace("[A, B]", "A, B,").replace("kernel_", "Kernel-"),
        ),
        ("a.json", format!("\u{feff}{}", json.replace('\n', "\r\n"))),
    ] {
        assert_eq!(understood(name, &text, "").0, clean, "{text}");
    }

    let (clean, _) = understood("a.txt", "pmc: A B\npmc: C", "");
    assert_eq!(clean[1]["output_directory"], "pmc_2");
    for text in ["\u{feff}pmc : A, B,\r\n\r\n\tPMC:\tC # D\r\n", "#pmc: X\rpmc:A;B\rgpu:\rpmc: C\r"]
    {
        assert_eq!(understood("a.text", text, "").0, clean, "{text}");
    }
}

#[test]
fn what_is_ignored_is_named_with_its_line() {
    let (_, said) = understood("a.txt", "pmc: A\n\nkernel: gemm\npcm: B\n", "");
    assert_says(&said, "a.txt:3: `kernel: gemm` is ignored. Use --kernel-include-regex");
    assert_says(&said, "a.txt:4: `pcm: B` is ignored");
    let text = "stats: true\njobs:\n- hsa_finalize_trace: true\n  kernel_trce: true\n";
    let (passes, said) = understood("a.yaml", text, "");
    assert_says(&said, "a.yaml:1: `stats` is ignored");
    assert_says(
        &said,
        "a.yaml:4: `kernel_trce` is not a key of a job, and is ignored. Did you mean kernel_trace?",
    );
    assert_eq!(only(passes)["hsa_finalizer_trace"], true);
}

#[test]
fn errors_give_the_file_and_the_line() {
    for (name, text, flags, cause) in [
        ("a.txt", "pmc: A\npmc:\n", "", "a.txt:2: no counter follows"),
        ("a.txt", "pmc: A\n\npmc: 1B\n", "", "pmc at a.txt:3: \"1B\" is not a counter"),
        ("a.txt", "", "", "a.txt has no job"),
        ("a.yaml", "", "", "a.yaml has no job"),
        ("a.yaml", "jobs:\n", "", "a.yaml has no job"),
        (
            "a.yaml",
            "jobs:\n- output_file: %pid%\n",
            "",
            "a.yaml:2: unexpected character: `%'. Check",
        ),
        ("a.yaml", "jobs:\n- output_file: {pid}\n", "", "quote any output key"),
        ("a.yaml", "jobs:\n- stats:\u{a0}true\n", "", r#"Check "- stats:\u{a0}true""#),
        ("a.yaml", "job:\n- pmc: [A]\n", "", "a.yaml has no job"),
        (
            "a.yaml",
            "jobs:\n- pmc: [A]\n  stats: maybe\n",
            "",
            "stats at a.yaml:3: \"maybe\" is neither",
        ),
        ("a.yaml", "jobs:\n- pmc: [A]\n  output_file: [a]\n", "", "a.yaml:3: "),
        ("a.yaml", "jobs:\n- pmc: [A]\n  pmc: [B]\n", "", "a.yaml:3: "),
        (
            "a.yaml",
            "jobs:\n- att: true\n  advanced_thread_trace: no\n",
            "",
            "a.yaml:3 repeats att at a.yaml:2",
        ),
        ("a.yaml", "jobs:\n- pmc: [[A], [B]]\n", "", "pmc at a.yaml:2: it holds several groups"),
        (
            "a.yaml",
            "jobs:\n\n- output_file: a\n",
            "-o b",
            "--output-file and output_file at a.yaml:3 differ",
        ),
        (
            "a.yaml",
            "jobs:\n- pmc_groups: [[A]]\n",
            "--pmc B",
            "--pmc can't be used with pmc_groups at a.yaml:2",
        ),
        ("a.json", "{\"jobs\": [\n{\"pmc\": [\"A\"]\n\"stats\": true}]}", "", "a.json:3: "),
    ] {
        let (_folder, mut command) = with_file(name, text, flags);
        assert_fails(&mut command, 1, cause);
    }
    let (_folder, mut command) = with_file("a.txt", b"pmc: A\n# caf\xe9\n", "");
    assert_fails(&mut command, 1, "a.txt:2: this is not UTF-8 text");
}

#[test]
fn nothing_is_expanded_without_limit() {
    let level = |n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    let bomb = format!(
        "a0: &a0 [A]\n{}jobs:\n- pmc_groups: *a20\n",
        String::from_iter((1..=20).map(level))
    );
    let deep = format!("jobs:\n- pmc_groups: {}", "[".repeat(100_000));
    let (large, many) = ("#".repeat(2 << 20), format!("jobs: [{}]", "{},".repeat(1001)));
    for (text, cause) in
        [(bomb, "a.yaml:"), (deep, "a.yaml:2"), (large, "over 1 MiB"), (many, "over 1000 jobs")]
    {
        let (_folder, mut command) = with_file("a.yaml", text, "");
        assert_fails(&mut command, 1, cause);
    }
    let text = "jobs:\n- pmc: [A]\n  kernel_iteration_range: [7, [1-1000000000000], 2000000000000]";
    let (passes, _) = understood("a.yaml", text, "");
    assert_eq!(only(passes)["counters"]["iterations"], "1-1000000000000,2000000000000");
}

#[test]
fn passes_get_their_folders() {
    let folders = |name, text, flags| {
        let (passes, _) = understood(name, text, flags);
        Value::from_iter(
            passes.iter().map(|pass| json!([pass.get("output_directory"), pass.get("pmc")])),
        )
    };
    let (counting, tracing) = ("jobs: [{pmc: [A]}]", "jobs: [{kernel_trace: true}]");
    assert_eq!(folders("a.yaml", counting, ""), json!([["pass_1", ["A"]]]));
    assert_eq!(folders("a.yaml", tracing, ""), json!([[null, null]]));
    assert_eq!(folders("a.yaml", tracing, "--pmc B"), json!([[null, ["B"]]]));
    assert_eq!(folders("a.txt", "pmc: A", "--pmc B"), json!([["pass_1", ["B"]], ["pmc_2", ["A"]]]));
    let shared = "jobs:\n- &a {kernel_trace: true, output_directory: x}\n- {<<: *a, pmc: A}";
    assert_eq!(folders("a.yaml", shared, ""), json!([["x/pass_1", null], ["x/pass_2", ["A"]]]));
}

const TWO_JOBS: &str = "jobs:\n- output_format: [csv]\n- output_format: [rocpd]\n";

fn two_passes(body: &str) -> (Folder, Output) {
    let folder = Folder::new();
    fs::write(folder.join("jobs.yaml"), TWO_JOBS).unwrap();
    let mut command = folder.wavetap("rocprofv3 --marker-trace -i jobs.yaml -d out -o a -- sh -c");
    let output = command.arg(body).arg(marker_program("ranges.c")).output().unwrap();
    (folder, output)
}

#[test]
fn jobs_without_counters_run_in_turn_and_start_alike() {
    let (folder, output) =
        two_passes(r#""$0" > /dev/null; ulimit -n; exec grep SigBlk /proc/self/status"#);
    assert!(output.status.success(), "{}", stderr(&output));
    assert_eq!(listing(&folder.join("out")), ["pass_1", "pass_2"]);
    assert_eq!(column(&folder, "out/pass_1/a_marker_api_trace.csv", "Function").len(), 11);
    assert_eq!(listing(&folder.join("out/pass_2")), ["a_results.db"]);
    let printed = stdout(&output);
    let (first, second) = printed.split_at(printed.len() / 2);
    assert_eq!((first.lines().count(), first), (2, second));
}

#[test]
fn a_pass_that_fails_or_is_stopped_is_the_last() {
    let told_to_stop = r#""$0"; trap 'exit 0' TERM; kill $PPID; while sleep 0.01; do :; done"#;
    for (body, ending) in [
        (r#""$0"; exit 9"#, (Some(9), None)),
        (r#""$0"; kill $$"#, (None, Some(libc::SIGTERM))),
        (told_to_stop, (Some(1), None)),
    ] {
        let (folder, output) = two_passes(body);
        assert_eq!((output.status.code(), output.status.signal()), ending);
        assert_says(&stderr(&output), "Stopped after pass 1 of 2");
        assert_eq!(listing(&folder.join("out")), ["pass_1"]);
    }
}
