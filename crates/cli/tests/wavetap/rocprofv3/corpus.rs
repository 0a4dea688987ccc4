//! Command lines and job files that people have published.

use super::*;

/// The lines that are mistakes, by a part of each, and what is said of them.
const MISTAKES: [(&str, &str); 3] = [
    ("--att -d --", "a value is required for '--output-directory"),
    ("8 -d --kernel", "a value is required for '--output-directory"),
    (" -att-perfcounters", "'-att-perfcounters' needs two dashes"),
];

#[test]
fn every_published_command_line_is_understood() {
    let Some(corpus) = wavetap_harness::corpus() else { return };
    let folder = Folder::new();
    for name in ["metrics", "counters", "rocprof_counters", "input_counters"] {
        fs::write(folder.join(format!("{name}.txt")), "pmc: SQ_WAVES").unwrap();
    }
    fs::write(folder.join("trace.yaml"), "jobs: [{kernel_trace: true}]").unwrap();
    let text = fs::read_to_string(corpus.join("command-lines/command-lines.txt")).unwrap();
    let lines = Vec::from_iter(text.lines().filter_map(|line| line.strip_prefix("rocprofv3 ")));
    assert_eq!(lines.len(), 46);
    for line in lines {
        let line = line.replace("/tmp/input_trace.yaml", "trace.yaml");
        let mut shell = folder.command("sh");
        shell.args(["-c", &format!("\"$0\" rocprofv3 --echo {line}"), WAVETAP]);
        shell.envs([("ROCPROF_INPUT", "trace.yaml"), ("iv", "100"), ("m", "stochastic")]);
        if let Some((_, cause)) = MISTAKES.iter().find(|(part, _)| line.contains(part)) {
            assert_fails(&mut shell, 2, cause);
            continue;
        }
        let output = succeed(&mut shell);
        assert_eq!(stdout(&output), "command: ['./app']\n");
        assert!(!stderr(&output).contains("no effect"), "{line}");
        let config = only(configs(&output));
        let keys = line.split([' ', '=']).filter_map(|word| word.strip_prefix("--"));
        for key in keys.filter(|key| !["", "att"].contains(key)) {
            assert!(config.contains_key(&key.replace('-', "_")), "{key} of {line}");
        }
    }
}

/// Each file's number of passes, and something of its last.
const FILES: [(&str, usize, &str, &str); 19] = [
    ("aorta/rocprof_cu_only.yaml", 1, "/counters/include", r#""(gemm|Cijk_.*)""#),
    ("aorta/rocprof_input.yaml", 1, "/output_format", r#"["json","csv","pftrace"]"#),
    ("csc-summerschool/demos/tracedemo/metrics.txt", 1, "/pmc/2", r#""Wavefronts""#),
    (
        "csc-summerschool/exercises/06-optimization-coalescing/metrics.txt",
        2,
        "/pmc/1",
        r#""SQ_INSTS_VMEM_WR""#,
    ),
    ("hip-course/rocprof_counters.txt", 12, "/output_directory", r#""pmc_12""#),
    ("hpc-training/HIP/jacobi/input.txt", 1, "/pmc/0", r#""WriteSize""#),
    (
        "hpc-training/rocm-blogs-codes/finite-difference/rocprof_input.txt",
        3,
        "/pmc",
        r#"["L2CacheHit"]"#,
    ),
    ("pyhip/archive/jit/trace.yaml", 1, "/att_shader_engine_mask", "15"),
    ("pyhip/archive/v3input.yaml", 1, "/advanced_thread_trace", "true"),
    (
        "pyhip/tests/contrib/gemm/trace.yaml",
        1,
        "/kernel_include_regex",
        r#""(gemm_kernel_slicing)""#,
    ),
    ("pyhip/tests/contrib/moe/trace.yaml", 1, "/kernel_iteration_range", r#"["[5,6, 17,18]"]"#),
    ("pyhip/tests/flydsl/trace.yaml", 1, "/output_directory", r#""ck_test""#),
    ("pyhip/tests/gluon/v3input.yaml", 1, "/att_target_cu", "1"),
    (
        "rocprofiler-compute/gfx900/pmc_tcc2_perf.txt",
        7,
        "/pmc/0",
        r#""TCC_EA_WRREQ_IO_CREDIT_STALL[0]""#,
    ),
    (
        "rocprofiler-compute/gfx90a/roofline/pmc_roof_perf.txt",
        3,
        "/pmc/0",
        r#""SQ_LDS_IDX_ACTIVE""#,
    ),
    ("upstream-tests/extra_counters/input.txt", 1, "/output_directory", r#""pmc_1""#),
    ("upstream-tests/kernel_filtering/input.yml", 4, "/counters/exclude", "null"),
    (
        "upstream-tests/multiplex/input.json",
        1,
        "/counters/groups",
        r#"[["SQ_WAVES","GRBM_COUNT"],["GRBM_GUI_ACTIVE"]]"#,
    ),
    ("upstream-tests/range_filtering/input_range.json", 3, "/counters/iterations", r#""1,3-6,13""#),
];

/// Definitions of counters, and the first of each.
const DEFINITIONS: [(&str, &str); 2] = [
    ("rocprofiler-compute/accum_counters.yaml", "SQ_IFETCH_LEVEL_ACCUM"),
    ("upstream-tests/extra_counters/extra_counters.yaml", "TEST_YAML_LOAD"),
];

#[test]
fn every_published_job_file_is_understood() {
    let Some(corpus) = wavetap_harness::corpus() else { return };
    let (root, folder) = (corpus.join("input-files"), Folder::new());
    let all = glob::glob(&format!("{}/**/*.*", root.display())).unwrap();
    assert_eq!(all.count(), FILES.len() + DEFINITIONS.len());
    let with = |flags: &str, file: &str| {
        let mut command = rocprofv3(&folder, &format!("--log-level config --echo {flags}"));
        command.arg(root.join(file)).args(["--", "app"]);
        command
    };
    for (file, count, pointer, expected) in FILES {
        let output = succeed(&mut with("-i", file));
        let mut passes = configs(&output);
        assert!(passes.len() == count && !stderr(&output).contains("not a key"), "{file}");
        let last = Value::from(passes.pop());
        assert_eq!(last.pointer(pointer).unwrap().to_string(), expected, "{file}");
    }
    for (file, first) in DEFINITIONS {
        let config = only(configs(&succeed(&mut with("--pmc A -E", file))));
        assert_eq!(config["counters"]["definitions"][0], first);
        assert_fails(&mut with("-i", file), 1, "has no job");
    }
}
