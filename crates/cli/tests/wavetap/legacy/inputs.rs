//! Input files, and what is refused.

use super::*;

fn indices(run: &Run, name: &str, text: &str) -> Vec<u64> {
    fs::write(run.folder.join(name), text).unwrap();
    run.profile(&format!("rocprof -o out.csv -i {name}"), "system");
    numbers(&run.csv("out.csv"), ["Index"]).concat()
}

#[test]
fn filters_choose_dispatches() {
    let run = Run::new();
    let all = indices(&run, "in.txt", "pmc:\n\ngpu:\nrange:\nkernel:\n");
    assert_eq!(all.len(), run.truth()[0].len());
    for (name, text, kept) in [
        ("in.txt", "range: 3", &all[3..4]),
        ("in.txt", "range: 0 : 0", &all[..1]),
        ("in.txt", "Kernel timings\nGPU one\nrange: 2:4\nrange: 2:4", &all[2..4]),
        ("in.txt", "range: 3:\ngpu: 1 7", &all[3..]),
        ("in.TXT", "\u{feff}Mine\r\n RANGE : 3 : 9 # not 9\r\nKernel:other, sax,\r\n", &all[3..9]),
        ("in.txt", "gpu: 0", &[]),
        ("in.txt", "kernel: sa.py", &[]),
        (
            "in.xml",
            "<metric\n # \"3:9\"\n range=3:9 gpu_index=\"0,1\" kernel=\"\"\n></metric>",
            &all[3..9],
        ),
    ] {
        assert_eq!(indices(&run, name, text), kept, "{text}");
        assert_eq!(run.folder.join("out.missing.txt").exists(), kept.is_empty());
    }
}

#[test]
fn functions_are_chosen() {
    let xml = "<trace name=\"HIP\"><parameters list=\"hipMalloc, hipMemcpy\"></parameters></trace>";
    for (name, text) in [("in.txt", "hip: hipMalloc hipMemcpy"), ("in.xml", xml)] {
        let run = Run::new().with(name, text);
        run.profile(&format!("rocprof -i {name}"), "system");
        assert_eq!(
            sorted(column(&run.csv("in.hip_stats.csv"), "Name")),
            ["hipMalloc", "hipMemcpy"]
        );
    }
}

#[test]
fn a_counter_has_one_column_and_the_preset_none() {
    let run = Run::new().with("in.txt", "pmc: SQ_WAVES SQ_WAVES\npmc: overview");
    succeed(&mut run.command("rocprof -i in.txt true"));
    assert!(run.text("in.csv").ends_with(",obj,SQ_WAVES\n"));
}

#[test]
fn bad_command_lines_are_refused() {
    let run = Run::new().with("in.txt", "pmc: SQ_WAVES");
    for (line, cause) in [
        ("rocprof --hip", "unexpected argument '--hip'"),
        ("rocprof --stats --timestamp off", "Leave out --timestamp off"),
        ("rocprof --trace-period 1s:2s:1s", "can't be less than the second"),
        ("rocprof --trace-period 1s:0ms:1s", "lasts no time"),
        ("rocprof --flush-rate 10", "followed by m, s, ms or us"),
        ("rocprof --cmd-qts off", "asks for a shell"),
        ("rocprof -o out/", "is a folder"),
        ("rocprof -o in.txt/out.csv", "in.txt"),
        ("rocprof -i none.txt", "can't read none.txt"),
        ("rocprof -i in.txt --parallel-kernels", "--parallel-kernels asks"),
        ("rocprof absent", "can't run absent"),
        ("rocprofv2 -i in.txt -ns", "--no-serialization asks"),
        ("rocprofv2 --plugin att auto", "thread trace"),
        ("rocprofv2 --plugin fil", "give cli, file"),
        ("rocprofv2 -tp 5", "two or three numbers"),
        ("rocprofv2 -fi 0", "--flush-interval"),
        ("rocprofv2 -mt", "build tree"),
    ] {
        run.assert_refuses(line, cause);
    }
}

#[test]
fn bad_files_are_refused_at_their_line() {
    let deep = "<a>".repeat(300_000);
    for (flags, name, text, cause) in [
        ("rocprof -i", "in.txt", "# pmc: SQ_WAVES", "in.txt asks for nothing"),
        (
            "rocprof -i",
            "in.txt",
            "pmc: SQ_WAVES\npmc: SQ_WAVE",
            "in.txt:2: GPU 0 (gfx90a) has no counter \"SQ_WAVE\"",
        ),
        ("rocprof -i", "in.txt", "\nrange: 4 : 1", "in.txt:2: the range 4:1 ends before it"),
        ("rocprof -i", "in.txt", "range: 1-4", "in.txt:1: \"1-4\" is not a range"),
        ("rocprof -i", "in.txt", "range: 1, 4", "4 is a second range"),
        ("rocprof -i", "in.csv", "kernel: a", "in.csv: this is an input"),
        ("rocprof -i", "in.txt", "gpu: all", "\"all\" is not a GPU's index"),
        ("rocprof -i", "in.txt", "pmc: SQ_WAVES\ngpu: 5", "none of the GPUs [5]"),
        ("rocprofv2 -i", "in.txt", "att: TARGET_CU=1", "in.txt:1: it asks for thread trace"),
        ("rocprofv2 -i", "in.txt", "pmc: FETCH_SIZE WRITE_SIZE L2CacheHit", "would fit: pmc: "),
        ("rocprof -i", "in.xml", "\n<metric name=\"A></metric>", "in.xml:2: a quote has no end"),
        ("rocprof -i", "in.xml", "<metric name=A>", "<metric> has no end"),
        ("rocprof -i", "in.xml", &deep, "<a> has no end"),
        ("rocprof -m", "m.xml", "#include \"m.xml\"", "m.xml includes itself"),
        (
            "rocprof -m",
            "m.xml",
            "<gfx9>\n<metric name=A block=SQ/></gfx9>",
            "m.xml:2: \"A\" needs an expr",
        ),
    ] {
        Run::new().with(name, text).assert_refuses(&format!("{flags} {name}"), cause);
    }
}
