//! `rocprofv3 --attach`, `rocprof-attach`, and the C library.

use std::fs;
use std::process::Command;

use wavetap_harness::Build;
use wavetap_harness::amd::Sim;
use wavetap_harness::readers::listing;

use super::amd::server;
use super::{Running, fail, marker};
use crate::support::{Folder, assert_says, only, stderr, stdout, succeed};

#[test]
fn both_commands_have_written_their_files_when_they_return() {
    let (sim, folder) = (Sim::new(), Folder::new());
    let server = server(&sim);
    let pid = server.pid();
    let flags = "--attach-duration-msec 700 --kernel-trace -f csv -o first";
    succeed(&mut folder.wavetap(&format!("rocprofv3 --attach {pid} {flags}")));
    assert_says(&fs::read_to_string(folder.join("first_kernel_trace.csv")).unwrap(), "single()");

    let mut command = folder.wavetap("rocprof-attach -d 700 -t /opt/librocprofiler-sdk-tool.so");
    command.env("ROCPROF_ATTACH_PID", pid.to_string()).env("ROCPROF_HIP_RUNTIME_API_TRACE", "1");
    command.env("ROCPROF_OUTPUT_FORMAT", "csv").env("ROCPROF_OUTPUT_FILE_NAME", "second");
    let said = stdout(&succeed(&mut command)).replace(&pid.to_string(), "N");
    let lines = [
        "Attaching to PID N using library wavetap",
        "Attaching to PID N using library wavetap :: success",
        "Attaching for 700 msec...",
        "Detaching. Please wait for the files to be written.",
        "Detaching from PID N using library wavetap :: success",
    ];
    assert_eq!(Vec::from_iter(said.lines()), lines);
    let calls = fs::read_to_string(folder.join("second_hip_api_trace.csv")).unwrap();
    assert_says(&calls, "hipGraphLaunch");
    assert!(!folder.join("second_kernel_trace.csv").exists());
    server.finish();
}

#[test]
fn a_later_attach_leaves_the_files_of_an_earlier_one() {
    let (folder, running) = (Folder::new(), Running::start(&mut Command::new(marker())));
    let pid = running.pid();
    let flags = "--attach-duration-msec 100 --attach-children=no --marker-trace -d out";
    (0..3).for_each(|_| drop(succeed(&mut folder.wavetap(&format!("rocprofv3 -p {pid} {flags}")))));
    let host = folder.join("out").join(only(listing(&folder.join("out"))));
    let names = ["_attach2", "_attach3", ""].map(|number| format!("{pid}{number}_results.db"));
    assert_eq!(listing(&host), names);

    let named = format!("rocprofv3 -p {pid} {flags}/named -o run");
    (0..2).for_each(|_| drop(succeed(&mut folder.wavetap(&named))));
    assert_eq!(listing(&folder.join("out/named")), ["run_attach2_results.db", "run_results.db"]);
    running.finish();
}

#[test]
fn what_cannot_be_done_is_refused_by_name() {
    let folder = Folder::new();
    for (line, words) in [
        ("rocprof-attach", "rocprof-attach: ERROR: no process was given"),
        ("rocprof-attach -p 8388608 -t /opt/libtheirs.so", "/opt/libtheirs.so is a tool for AMD's"),
        ("rocprofv3 -r -p 8388608", "there is no such process"),
        ("rocprofv3 -r -p 8388608 -- true", "a program was given too"),
        ("rocprofv3 -r -p 8388608 --selected-regions", "--selected-regions can't be used with"),
    ] {
        assert_says(&stderr(&fail(&mut folder.wavetap(line))), words);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0, "{line}");
    }
}

#[test]
fn a_c_program_attaches_through_the_installed_library() {
    let (folder, running) = (Folder::new(), Running::start(&mut Command::new(marker())));
    succeed(&mut folder.wavetap("install --prefix rocm"));
    let [include, lib] =
        ["rocm/include", "rocm/lib"].map(|name| folder.join(name).display().to_string());
    let flags = [format!("-I{include}"), format!("-L{lib}"), format!("-Wl,-rpath,{lib}")];
    let attacher = Build::new("workloads/installed/attacher.c").args(flags);
    let attacher = attacher.arg("-lrocprofiler-sdk-rocattach").program();
    let output = succeed(folder.command(attacher).arg(running.pid().to_string()));
    assert_eq!(stdout(&output), "");
    assert_says(&stderr(&output), "libtheirs.so is a tool");
    assert_says(&stdout(&succeed(&mut folder.wavetap("summary tree_results.db"))), "parent");
    running.finish();
}

#[test]
fn counters_from_a_job_file_are_refused_too() {
    let (sim, folder) = (Sim::new(), Folder::new());
    fs::write(folder.join("a.yaml"), "jobs:\n- pmc_groups: [[SQ_WAVES]]\n").unwrap();
    let output = fail(sim.apply(&mut folder.wavetap("rocprofv3 -p 8388608 -i a.yaml")));
    assert_says(&stderr(&output), "pmc_groups at a.yaml:2 can't be used with");
}
