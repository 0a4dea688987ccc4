use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use wavetap_harness::amd::{Sim, Stack};
use wavetap_harness::nvidia::cupti_standin;

use super::with_cuda;
use crate::support::*;

struct Report(Value);

impl Report {
    /// Also checks what holds of every report.
    fn of(command: &mut Command) -> Report {
        let output = command.arg("--json").output().unwrap();
        let report: Value =
            serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
        assert_eq!(output.status.code(), Some((report["can_record"] != true).into()));
        for finding in report["findings"].as_array().unwrap() {
            assert_eq!(finding["status"] == "ok", finding["remedy"].is_null(), "{finding}");
        }
        Report(report)
    }

    /// `words` are in the finding or in its remedy.
    #[track_caller]
    fn has(&self, check: &str, status: &str, words: &str) -> &Report {
        let mut findings = self.0["findings"].as_array().unwrap().iter();
        let fits = |it: &Value| {
            it["check"] == check && it["status"] == status && it.to_string().contains(words)
        };
        assert!(findings.any(fits), "no {status} of {check} says {words:?} in {:#}", self.0);
        self
    }

    #[track_caller]
    fn records(&self, vendors: Option<&[&str]>) {
        let expected = json!([vendors.is_some(), vendors.unwrap_or_default()]);
        assert_eq!(json!([self.0["can_record"], self.0["vendors"]]), expected, "{:#}", self.0);
    }
}

#[test]
fn a_machine_with_no_gpu_records_ranges() {
    let folder = Folder::new();
    Report::of(folder.wavetap("doctor").env("WAVETAP_CACHE", folder.join("cache")))
        .has("recording", "ok", "range")
        .has("library cache", "ok", "/cache")
        .has("GPU", "warning", "none")
        .records(Some(&[]));
    let output = succeed(&mut folder.wavetap("doctor --format text --output report"));
    assert_eq!(stdout(&output), "");
    assert_says(&fs::read_to_string(folder.join("report")).unwrap(), "only of ranges on the host");
}

#[test]
fn what_stops_every_recording_is_named() {
    let folder = Folder::new();
    Report::of(folder.wavetap("doctor").env("WAVETAP_CACHE", folder.join("a:b")))
        .has("recording", "problem", "LD_PRELOAD can't hold a space or a colon")
        .records(None);
    Report::of(folder.wavetap("doctor").env("TMPDIR", folder.join("absent")))
        .has("recording", "problem", "set TMPDIR")
        .records(None);
    let script = "trap '' XFSZ; ulimit -f 64; exec \"$@\"";
    Report::of(folder.command("sh").args(["-c", script, "-", WAVETAP, "doctor"]))
        .has("shared memory", "problem", "ulimit -f")
        .records(None);
}

#[test]
fn hip_is_tried_and_held_to_the_supported_versions() {
    let (folder, sim) = (Folder::new(), Sim::new());
    let doctor = |stack: Stack| {
        let mut command = folder.wavetap("doctor");
        sim.apply(&mut command).env("LD_LIBRARY_PATH", stack.library_dir());
        command
    };
    Report::of(&mut doctor(Stack::Rocm633))
        .has("AMD driver", "ok", "gfx90a")
        .has("HIP", "ok", "6.3 (")
        .has("HIP", "ok", "queues route")
        .records(Some(&["AMD"]));
    Report::of(doctor(Stack::Rocm633).env("WAVETAP_AMD_ROUTE", "activity"))
        .has("HIP", "warning", "activity route")
        .has("HIP", "warning", "Install the rocprofiler-sdk");
    Report::of(&mut doctor(Stack::debian12())).has("HIP", "problem", "5.2 (").records(None);
    Report::of(doctor(Stack::Rocm633).env("ROCR_VISIBLE_DEVICES", "5"))
        .has("AMD devices", "problem", "hidden by ROCR_VISIBLE_DEVICES")
        .records(None);
}

#[test]
fn cupti_is_found_as_a_recording_finds_it_or_in_a_wheel() {
    let folder = Folder::new();
    let doctor = |cupti: &std::path::Path| {
        let mut command = folder.wavetap("doctor");
        Report::of(
            with_cuda(&mut command)
                .env("WAVETAP_CUPTI", cupti)
                .env("PYTHONPATH", folder.join("site [1]")),
        )
    };
    let cupti = cupti_standin("12.9");
    doctor(&cupti)
        .has("NVIDIA driver", "ok", "CUDA 12.9")
        .has("NVIDIA driver", "ok", "2 x NVIDIA H100")
        .has("CUPTI", "ok", "CUPTI 12")
        .records(Some(&["NVIDIA"]));
    doctor("/nowhere".as_ref()).has("CUPTI", "problem", "no CUPTI library was found").records(None);

    let wheel = folder.join("site [1]/nvidia/cuda_cupti/lib");
    fs::create_dir_all(&wheel).unwrap();
    fs::copy(cupti, wheel.join("libcupti.so.12")).unwrap();
    doctor("/nowhere".as_ref())
        .has(
            "CUPTI",
            "warning",
            &format!("export WAVETAP_CUPTI='{}/libcupti.so.12'", wheel.display()),
        )
        .records(Some(&["NVIDIA"]));
}

#[test]
fn a_driver_that_fails_crashes_or_hangs_is_reported() {
    let folder = Folder::new();
    for (fault, words) in [
        ("34", "stubs folder"),
        ("999", "error 999"),
        ("crash", "crashed with SIGABRT"),
        ("hang", "it hung"),
    ] {
        let mut command =
            folder.wavetap(if fault == "hang" { "doctor --timeout 5" } else { "doctor" });
        Report::of(with_cuda(&mut command).env("STANDIN_CUDA", fault))
            .has("NVIDIA driver", "problem", words)
            .records(None);
    }
}

/// In mounts of its own, and then with no privilege.
#[test]
fn the_systems_restrictions_have_their_remedies() {
    const SCRIPT: &str = "
        touch null; mount --bind /dev/null null
        mount -t tmpfs none /dev; touch /dev/null /dev/nvidiactl; mount --bind null /dev/null
        chmod 060 /dev/nvidiactl
        mkdir /dev/shm; mount -t tmpfs -o size=64m none /dev/shm
        mount -t tmpfs none /proc/sys/kernel; mkdir /proc/sys/kernel/yama
        echo 1 > /proc/sys/kernel/yama/ptrace_scope
        mount -t tmpfs none /proc/driver; mkdir /proc/driver/nvidia
        echo 'RmProfilingAdminOnly: 1' > /proc/driver/nvidia/params
        exec setpriv --bounding-set=-all --inh-caps=-all \"$@\"";
    let folder = Folder::new();
    let mut command = folder.command("unshare");
    Report::of(with_cuda(&mut command).args(["-rm", "sh", "-ec", SCRIPT, "-", WAVETAP, "doctor"]))
        .has("NVIDIA devices", "problem", "usermod -aG root")
        .has("NVIDIA counters", "note", "NVreg_RestrictProfilingToAdminUsers=0")
        .has("ptrace", "note", "kernel.yama.ptrace_scope=0")
        .has("/dev/shm", "note", "64.0 MiB")
        .records(None);
}

#[test]
fn other_tools_are_named() {
    let folder = Folder::new();
    std::os::unix::fs::symlink("/bin/sleep", folder.join("nv-hostengine")).unwrap();
    let _dcgm = Job::start(folder.command(folder.join("nv-hostengine")).arg("100"));
    let mut command = folder.wavetap("doctor");
    command
        .env("LD_PRELOAD", "libm.so.6:/absent/libroctracer_tool.so")
        .env("HSA_TOOLS_LIB", "libtool.so");
    Report::of(&mut command)
        .has("other tools", "warning", "unset HSA_TOOLS_LIB")
        .has("other tools", "warning", "the profiler /absent/libroctracer_tool.so")
        .has("other tools", "note", "libm.so.6")
        .has("other tools", "note", "dcgmi profile --pause")
        .records(Some(&[]));
}
