//! Command lines and files that people have published.

use regex_lite::Regex;
use wavetap_harness::corpus;

use super::counters::counting;
use super::*;

/// A file's header and first row, with each name and number as its form.
fn shape(text: &str) -> (String, String) {
    let mut lines = text.lines().filter(|line| !line.is_empty());
    let (header, row) = (lines.next().unwrap(), lines.next().unwrap());
    let forms = [
        (r"0x[0-9a-f]+", "X"),
        (r#""[^X"][^"]*""#, "TEXT"),
        (r"\.\d{10}(,|$)", ".TEN$1"),
        (r"\d+", "N"),
    ];
    let form =
        |row: String, (pattern, form)| Regex::new(pattern).unwrap().replace_all(&row, form).into();
    (header.into(), [(r#""0x[0-9a-f]+""#, "'X'")].into_iter().chain(forms).fold(row.into(), form))
}

#[test]
fn every_published_command_line_profiles_a_program() {
    let Some(corpus) = corpus() else { return };
    let real = |path: &str| fs::read_to_string(corpus.join(path)).unwrap();
    let input = real("rocprof-v1/laplacian-counters/data_movement.txt");
    let metrics = real("input-files/csc-summerschool/demos/tracedemo/metrics.txt");
    let text = real("command-lines/command-lines.txt");
    let lines = Vec::from_iter(
        text.lines().filter(|line| line.starts_with("rocprof ") || line.starts_with("rocprofv2 ")),
    );
    let outputs = [
        "results.csv results.stats.csv",
        "output.stats.csv",
        "",
        "timeline.csv timeline.hip_stats.csv timeline.json",
        "results.csv results.copy_stats.csv",
        "output.csv",
        "in.hip_stats.csv rocout/rpl_data_*",
        "results_0.csv",
        "results_v3_trace.json.csv",
        "results.csv results.db",
        "*_output.pftrace",
    ];
    assert_eq!(lines.len(), outputs.len());
    for (line, outputs) in lines.into_iter().zip(outputs) {
        let run = counting().with("input.txt", &input).with("in.txt", &input);
        let run = run.with("metrics.txt", &metrics);
        std::os::unix::fs::symlink(run.program("system"), run.folder.join("app")).unwrap();
        let output = run.command(line).output().unwrap();
        // A listing ends with 1.
        assert_eq!(output.status.code(), Some(outputs.is_empty().into()), "{}", stderr(&output));
        if outputs.is_empty() {
            assert_says(&stdout(&output), "\n  gpu-agent0 : TCC_HIT[0-31] : ");
        }
        for name in outputs.split_whitespace() {
            let model = match name {
                _ if name.ends_with("stats.csv") => "laplacian-counters/results.stats.csv",
                "results.csv" | "timeline.csv" => "laplacian-counters/results.csv",
                "output.csv" => "laplacian-counters/data_movement.csv",
                "results_v3_trace.json.csv" => "../rocprof-v2/mi300x-vcopy/timestamps.csv",
                _ => {
                    run.file(name);
                    continue;
                }
            };
            // A spreadsheet has rounded rocprofv2's times.
            let model = real(&format!("rocprof-v1/{model}")).replace("8.1097E+14", "8");
            assert_eq!(shape(&run.text(name)), shape(&model), "{name} of {line}");
        }
    }
}

#[test]
fn rocprofs_own_files_are_written_again_from_its_database() {
    let Some(corpus) = corpus() else { return };
    let (run, theirs) = (Run::new(), corpus.join("rocprof-v1/matmul-trace/result"));
    succeed(run.command("rocprof --merge-traces").arg(theirs.with_extension("db")));
    for ending in ["hip_stats.csv", "hsa_stats.csv"] {
        let lines = |text: String| sorted(text.lines().map(String::from));
        let real = fs::read_to_string(theirs.with_extension(ending)).unwrap();
        assert_eq!(lines(run.text(&format!("results.{ending}"))), lines(real));
    }
}

#[test]
fn the_database_and_the_timeline_have_rocprofs_layout() {
    let Some(corpus) = corpus() else { return };
    let (run, theirs) = (Run::new(), corpus.join("rocprof-v1"));
    run.profile("rocprof --hip-trace --hsa-trace", "system");
    fs::copy(theirs.join("wave2d-trace/wave2d_sync.db"), run.folder.join("real.db")).unwrap();
    let schema = |name| {
        readers::texts(
            &run.file(name),
            "SELECT sql FROM sqlite_schema WHERE name != 'OPS' ORDER BY name",
        )
    };
    assert_eq!(schema("results.db"), schema("real.db"));

    let real = succeed(Command::new("xzcat").arg(theirs.join("matmul-trace/result.json.xz")));
    let forms = |text: String| {
        let document: Value = serde_json::from_str(&text).unwrap();
        let form = |event: &Value| {
            let members = event
                .as_object()
                .unwrap()
                .iter()
                .map(|(key, value)| (key.clone(), value.is_string() && !key.ends_with("id")));
            // The kernels' columns were others then.
            let args = event["args"].as_object().filter(|args| !args.contains_key("grd"));
            (Vec::from_iter(members), args.map(|args| Vec::from_iter(args.keys().cloned())))
        };
        std::collections::BTreeSet::from_iter(
            document["traceEvents"].as_array().unwrap().iter().map(form),
        )
    };
    assert_eq!(forms(run.text("results.json")), forms(stdout(&real)));
}

#[test]
fn omniperfs_inputs_give_its_columns() {
    let Some(corpus) = corpus() else { return };
    let run = counting();
    for name in ["SQ_IFETCH_LEVEL", "SQ_INST_LEVEL_LDS", "SQ_LEVEL_WAVES", "timestamps"] {
        let theirs = corpus.join("rocprof-v2/mi300x-vcopy");
        let mut command = run.command(&format!("rocprofv2 -d {name} -i"));
        command.env("ROCPROFILER_METRICS_PATH", corpus.join("counter-definitions"));
        succeed(
            command.arg(theirs.join(format!("perfmon/{name}.txt"))).arg(run.program("regions")),
        );
        let start = |rows: Vec<readers::Record>| {
            (Vec::from_iter(rows[0].keys().cloned()), rows[0]["Dispatch_ID"].clone())
        };
        let real = readers::csv(&theirs.join(format!("{name}.csv")));
        assert_eq!(start(run.csv(&format!("{name}/pmc_1/results_*.csv"))), start(real));
    }
}

#[test]
fn amds_file_of_metrics_is_read() {
    let Some(corpus) = corpus() else { return };
    let file = corpus.join("counter-definitions/derived_counters.xml");
    let listed =
        stdout(&Run::new().command("rocprof --list-derived -m").arg(file).output().unwrap());
    assert_says(&listed, "      VALUInsts = reduce(SQ_INSTS_VALU,sum)/reduce(SQ_WAVES,sum)\n");
    assert_says(&listed, "      TD_LOAD_WAVEFRONT_sum = reduce(TD_LOAD_WAVEFRONT,sum)\n");
    assert!(!listed.contains("GL2C"));
}
