//! What `wavetap install` lays out for rocprofv2: its library, and `ctrl`.

use super::*;

#[test]
fn the_library_profiles_without_a_launcher() {
    let run = Run::new();
    succeed(&mut run.folder.wavetap("install --prefix rocm"));
    let library = run.file("rocm/lib/rocprofiler/librocprofiler_tool.so");
    let preloaded = |script: &str| {
        let mut command = run.folder.command("sh");
        run.sim.apply(command.args(["-c", script]).arg(program("system")));
        command.env("LD_PRELOAD", std::env::join_paths([Sim::library(), &library]).unwrap());
        command.envs([("OUTPUT_PATH", "out"), ("OUT_FILE_NAME", "run%q{SUFFIX}"), ("SUFFIX", "7")]);
        command
    };
    let mut command = preloaded(r#""$0"; exit 3"#);
    command.envs([
        ("ROCPROFILER_KERNEL_TRACE", "1"),
        ("ROCPROFILER_HIP_API_TRACE", "1"),
        ("ROCPROFILER_HSA_API_TRACE", "0"),
        ("ROCPROFILER_TRUNCATE_KERNEL_PATH", "1"),
        ("ROCPROFILER_PLUGIN_LIB", "libfile_plugin.so.1"),
        ("ROCPROFILER_KERNEL_FILTER", "kernel: saxpy"),
    ]);
    assert_eq!(command.output().unwrap().status.code(), Some(3));
    assert_eq!(run.files("out"), ["hip_api_trace_run7.csv", "results_run7.csv"]);
    let rows = run.csv("out/results_*");
    assert_eq!(sorted(numbers(&rows, ["BeginNs", "EndNs"])), run.truth()[0]);
    assert_eq!(column(&rows, "KernelName")[0], "saxpy");

    for (name, cause) in [
        ("ROCPROFILER_TRACE_PERIOD", "ROCPROFILER_TRACE_PERIOD: invalid value '1'"),
        ("ROCPROFILER_PC_SAMPLING", "asks for PC sampling"),
    ] {
        let output = preloaded("echo started").env(name, "1").output().unwrap();
        assert_eq!((output.status.code(), stdout(&output)), (Some(1), "".into()));
        assert_says(&stderr(&output), cause);
    }

    // To start a program again once it is running would repeat what it has done.
    let script = "import ctypes, os, sys; print('once', flush=True); os.environ['LD_PRELOAD'] = sys.argv[1]; \
                  ctypes.CDLL(sys.argv[1]).OnLoad(0, 0, 0, 0)";
    let output = succeed(run.folder.command("python3").args(["-c", script]).arg(&library));
    assert_eq!(stdout(&output), "once\n");
    assert_says(&stderr(&output), "Name the library in LD_PRELOAD");

    assert_starts_alike(&run, &library);

    let listed = run.sim.command(run.file("rocm/libexec/rocprofiler/ctrl")).output().unwrap();
    assert_eq!(listed, run.command("rocprofv2 --list-counters").output().unwrap());
    // rocprofiler-compute takes a status of 0 for a failure.
    let basic = run.command("rocprof --list-basic").output().unwrap();
    assert_eq!([listed.status.code(), basic.status.code()], [Some(1); 2]);
    for part in [
        "\n\n  gfx90a:1 : TCC_HIT : ",
        "\n[0-31] : ",
        "      block TCC can only handle 4 counters at a time\n",
        "      Wavefronts = ",
    ] {
        assert_says(&stdout(&listed), part);
    }
}

/// However a program is started, it has the same words and ignores the same signals once profiled.
fn assert_starts_alike(run: &Run, library: &Path) {
    let body = r#"echo "${WAVETAP_RECORDER:+profiled}" >&2; cat /proc/$$/cmdline; grep SigIgn /proc/$$/status"#;
    fs::write(run.folder.join("script"), format!("#!/bin/sh\n{body}\n")).unwrap();
    for start in [
        "chmod +x script; exec ./script -d '' x",
        "exec -a another sh script",
        "exec -a /proc/self/exe sh script",
        "exec /lib64/ld-linux-x86-64.so.2 /bin/sh script",
        "trap '' PIPE; exec sh script",
    ] {
        let start = start.replace("exec ", "LD_PRELOAD=$0 exec ");
        let [plain, profiled] = [Path::new(""), library]
            .map(|preload| succeed(run.folder.command("bash").args(["-c", &start]).arg(preload)));
        assert_eq!((stdout(&profiled), stderr(&profiled)), (stdout(&plain), "profiled\n".into()));
    }
}
