//! What the command makes of its flags and variables, and what it does besides profiling.

use std::os::unix::fs::symlink;

use wavetap_harness::Build;
use wavetap_wire::TraceDomain::{self, *};
use wavetap_wire::TraceDomains;

use super::*;

/// A variable's value in the program.
fn seen(command: &mut Command, variable: &str) -> String {
    let output = succeed(command.args(["--", "/usr/bin/printenv", variable]));
    stdout(&output).trim_end().into()
}

fn trace_domains(flags: &str, variables: &[(&str, &str)]) -> TraceDomains {
    let folder = Folder::new();
    let mut command = rocprofv3(&folder, flags);
    let bits = seen(command.envs(variables.iter().copied()), "WAVETAP_SUBJECTS");
    TraceDomains::from_repr(bits.parse().unwrap())
}

#[test]
fn an_aggregate_fills_only_what_is_unset() {
    let hsa = HsaCoreCalls | HsaAmdCalls | HsaImageCalls | HsaFinalizerCalls | DriverCalls;
    let all = TraceDomains::all() & (trace_domains("-s", &[]) | Kokkos);
    assert!(all.is_superset(hsa | Kernels | OpenMpErrors | DroppedPaging | JpegDecodeCalls));
    let hip = RuntimeCalls | Queries | GraphLaunches | EventBarriers;
    for (flags, expected) in [
        ("--sys-trace --hsa-trace=no", all - Kokkos - hsa),
        ("--hsa-trace OFF -s", all - Kokkos - hsa),
        ("-r --kokkos-trace=no", all - Kokkos - hsa - CompilerCalls),
        ("--hip-trace", hip | CompilerCalls | Arguments),
        ("--hip-runtime-trace -f csv", hip),
        ("-r=no --rccl-trace", Collectives | Queries),
        ("--kernel-trace --kernel-trace=n --memory-copy-trace", Copies.into()),
        ("--kokkos-trace", Kokkos | Markers),
        ("--kokkos-trace --kernel-trace", Kokkos | Markers | Kernels | RuntimeCalls | DriverCalls),
        ("--ompt-trace task Mutex", OpenMpTasks | OpenMpMutexes),
    ] {
        assert_eq!(trace_domains(flags, &[]), expected, "{flags}");
    }
    assert_eq!(trace_domains("--ompt-trace", &[]), trace_domains("--ompt-trace all sync", &[]));
}

#[test]
fn variables_stand_in_for_flags() {
    let traced = [("ROCPROF_KERNEL_TRACE", "1"), ("ROCPROF_MEMORY_COPY_TRACE", "0")];
    assert_eq!(trace_domains("--kernel-trace=no --memory-copy-trace", &traced), Kernels | Copies);
    let openmp = [("ROCPROF_OMPT_TRACE", "1"), ("ROCPROF_OMPT_TRACE_OPERATIONS", "task,sync")];
    assert_eq!(trace_domains("", &openmp), TraceDomain::OpenMpTasks | OpenMpSync);

    let folder = Folder::new();
    let variables = [
        ("ROCPROF_OUTPUT_FORMAT", "CSV; json"),
        ("ROCPROF_OUTPUT_FILE_NAME", "loses"),
        ("ROCPROF_OUTPUT_PATH", "out"),
        ("ROCPROF_DEMANGLE_KERNELS", "0"),
        ("ROCPROF_STATS_SUMMARY_GROUPS", "HIP.*##@@##.*_API"),
        ("ROCPROF_COLLECTION_PERIOD", "5:10:1;0:7:0"),
    ];
    let config = |flags| only(configs(&succeed(echo(&folder, flags).envs(variables))));
    assert_eq!(config("-r")["output_format"], json!(["csv", "json"]));
    let config = config("-r -f otf2 -o wins");
    for (key, expected) in [
        ("output_format", json!(["csv", "json", "otf2"])),
        ("output_file", json!("wins")),
        ("output_directory", json!("out")),
        ("mangled_kernels", json!(true)),
        ("summary_groups", json!(["HIP.*", ".*_API"])),
        ("periods_nsec", json!(["5:10:1", "0:7:0"])),
    ] {
        assert_eq!(config[key], expected);
    }
    let cause = r#"ROCPROF_OUTPUT_FORMAT: "xml" is none of"#;
    assert_fails(echo(&folder, "-r").env("ROCPROF_OUTPUT_FORMAT", "xml"), 1, cause);
    assert_fails(echo(&folder, "").env("ROCPROFILER_CI", "true"), 1, "no tracing option");
    assert_eq!(seen(&mut rocprofv3(&folder, "-r"), "ROCPROF_KERNEL_TRACE"), "1");
}

#[test]
fn the_last_value_wins_but_each_pmc_is_a_pass() {
    let flags = "-f csv json -f otf2 -o a --output-file=b --pmc A,B A --pmc C[0]:device=1 -d out";
    let output = succeed(echo(&Folder::new(), flags).args(["it's", "--", "-x\n"]));
    assert_eq!(stdout(&output), "command: ['app', \"it's\", '--', '-x\\n']\n".repeat(2));
    assert_says(&stderr(&output), "A run would be refused: --pmc: there is no GPU");
    let keys = |pass: &Config| {
        let [format, file, folder] =
            ["format", "file", "directory"].map(|key| &pass[&format!("output_{key}")]);
        json!([format, file, folder, pass["counters"]["groups"]])
    };
    assert_eq!(
        Value::from_iter(configs(&output).iter().map(keys)),
        json!([
            [["otf2"], "b", "out/pass_1", [["A", "B"]]],
            [["otf2"], "b", "out/pass_2", [["C[0]:device=1"]]]
        ])
    );
}

#[test]
fn periods_and_attaching_are_understood() {
    let config = |flags| only(configs(&succeed(&mut echo(&Folder::new(), flags))));
    let periods = config("-r -P 0.5:2:3 1:1e-3:0 --collection-period-unit msec");
    assert_eq!(periods["periods_nsec"], json!(["500000:2000000:3", "1000000:1000:0"]));
    assert_eq!(
        config("-r --attach 12 --attach-duration-msec 0x10 --attach-children no")["attach"],
        json!({ "pid": 12, "duration_msec": 16, "children": false, "sync_output": false })
    );
}

#[test]
fn the_log_level_chooses_what_is_said() {
    let said = |level: &str| {
        let folder = Folder::new();
        let flags = format!("--marker-trace --att-target-cu 1 --log-level {level} --");
        let text = stderr(&succeed(rocprofv3(&folder, &flags).arg(marker_program("ranges.c"))));
        ["Opened result", "--att-target-cu has no effect", "marker_trace: true", "LD_PRELOAD="]
            .map(|words| u8::from(text.contains(words)))
    };
    assert_eq!(
        ["fatal", "error", "warning", "config", "env", "info"].map(said),
        [[0, 0, 0, 0], [1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 1, 0], [1, 1, 0, 1], [1, 1, 1, 1]]
    );
}

#[test]
fn preloaded_libraries_come_first() {
    let (folder, library) = (Folder::new(), Build::new("standins/amd/roctx.c").library());
    let mut command = rocprofv3(&folder, "--marker-trace --preload libm.so.6");
    let list = seen(command.arg(&library).env("LD_PRELOAD", "libc.so.6"), "LD_PRELOAD");
    assert!(list.starts_with(&format!("libm.so.6:{}:libc.so.6:/", library.display())), "{list}");
}

#[test]
fn help_and_the_version_are_laid_out_as_upstreams() {
    let folder = Folder::new();
    assert_says(&stdout(&succeed(&mut rocprofv3(&folder, ""))), "Usage: rocprofv3");
    let version = stdout(&succeed(&mut rocprofv3(&folder, "-v")));
    assert!(version.starts_with("             version: 1.0.0\n        git_revision: wavetap-"));
    assert_eq!(version.lines().filter(|line| line.find(": ") == Some(20)).count(), 9);
    assert_fails(&mut rocprofv3(&folder, "-r"), 1, "no program was given");
}

#[test]
fn what_only_amds_tool_has_is_handed_to_it_and_never_to_ourselves() {
    let folder = Folder::new();
    script(&folder.join("script/rocprofv3"), &format!("exec {WAVETAP} rocprofv3 \"$@\""));
    fs::create_dir(folder.join("link")).unwrap();
    symlink(WAVETAP, folder.join("link/rocprofv3")).unwrap();
    let run = |flags: &str| {
        let mut command = rocprofv3(&folder, &format!("{flags} --att -d out -- app x"));
        command.env("PATH", "link:script");
        command
    };
    let cause = "--advanced-thread-trace asks for thread trace, which wavetap lacks, and AMD's";
    assert_fails(&mut run(""), 1, cause);

    script(&folder.join("bin/rocprofv3"), "echo installed \"$@\"; exit 7");
    script(&folder.join("other/bin/rocprofv3"), "echo chosen");
    let output = run("").output().unwrap();
    assert_eq!(
        (output.status.code(), &*stdout(&output)),
        (Some(7), "installed --att -d out -- app x\n")
    );
    assert_says(&stderr(&output), "Handing over to");
    assert_eq!(stdout(&succeed(&mut run("--rocm-root other"))), "chosen\n");
}

#[test]
fn what_is_available_is_listed_before_the_program_runs() {
    let (folder, sim) = (Folder::new(), Sim::new());
    let run = |line: &str| stdout(&succeed(sim.apply(&mut folder.wavetap(line))));
    let listed = run("rocprofv3-avail info --pmc --pc-sampling --spm-config");
    assert_says(&listed, "gfx90a");
    assert_eq!(run("rocprofv3 -L -- echo ran"), format!("{listed}ran\n"));
    assert_eq!(run("rocprofv3 -L -d out -o a"), "");
    assert_eq!(fs::read_to_string(folder.join("out/a_list_avail.txt")).unwrap(), listed);
}
