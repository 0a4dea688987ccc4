//! NVIDIA's driver and devices, and each CUPTI that a program here might load.

use std::env;
use std::path::{Path, PathBuf};

use wavetap_devices::nvidia::{DRIVER, PCI_VENDOR};
use wavetap_frontend::text::quoted;
use wavetap_model::Kind;

use super::finding::Findings;
use super::probe::Probe;
use super::system::{self, Capability};
use super::trial::{Trial, Trials};

const VISIBLE: &str = "CUDA_VISIBLE_DEVICES";
const DOCKER_FLAGS: &str = "--gpus all";
/// As `cuDriverGetVersion` gives it.
const OLDEST_CUDA: u32 = 12_000;

/// Whether NVIDIA's GPUs can be recorded, if there are any.
pub fn check(findings: &mut Findings, trials: &Trials, packages: &[PathBuf]) -> Option<bool> {
    let alone = trials.probe(&Probe::Cuda);
    if finds_nothing(&alone) && !system::has_card(PCI_VENDOR) {
        return None;
    }
    let works = devices(findings) && driver(findings, &alone) && cupti(findings, trials, packages);
    counters(findings);
    Some(works)
}

/// There is no library, or one with nothing to drive, as on a cluster's login node.
fn finds_nothing(alone: &Trial) -> bool {
    let is_hidden = env::var_os(VISIBLE).is_some();
    alone.said("error").is_some_and(|error| {
        alone.said("library").is_none() || (error.contains("CUDA_ERROR_NO_DEVICE") && !is_hidden)
    })
}

/// The driver's library makes those that are missing, and has others under WSL.
fn devices(findings: &mut Findings) -> bool {
    let files = ["/dev/nvidiactl", "/dev/nvidia-uvm"];
    let mut files = files.into_iter().filter(|file| Path::new(file).exists());
    files.all(|file| system::check_device(findings, "NVIDIA devices", file, DOCKER_FLAGS))
}

fn driver(findings: &mut Findings, alone: &Trial) -> bool {
    let release =
        system::text("/sys/module/nvidia/version").map(|release| format!("Release {release}"));
    let cuda = alone.version().map(|code| format!("CUDA {}.{}", code / 1000, code % 1000 / 10));
    let file = alone.said("library").unwrap_or(DRIVER);
    let versions: Vec<String> = release.into_iter().chain(cuda).collect();
    let name =
        if versions.is_empty() { file.into() } else { format!("{} ({file})", versions.join(", ")) };
    let (found, remedy) = match &alone.result {
        Err(error) => (format!("{name} fails even without wavetap: {error:#}."), remedy_for(alone)),
        Ok(()) if alone.version() < Some(OLDEST_CUDA) => {
            (format!("{name} is older than CUDA 12."), "Install release 525 or later.".into())
        }
        Ok(()) => {
            let gpus = alone.said("gpus").unwrap_or_default();
            findings.ok("NVIDIA driver", format_args!("{name}, with {gpus}."));
            return true;
        }
    };
    findings.problem("NVIDIA driver", found, remedy);
    false
}

fn remedy_for(alone: &Trial) -> String {
    let error = alone.said("error").unwrap_or_default();
    let hidden = system::settings(&[VISIBLE]);
    match error.split_whitespace().find_map(|word| word.strip_prefix("CUDA_ERROR_")) {
        Some("NO_DEVICE" | "INVALID_DEVICE") if !hidden.is_empty() => {
            format!("Unset {hidden}, or list a GPU that `nvidia-smi` shows.")
        }
        Some("STUB_LIBRARY") => "Take the toolkit's stubs folder out of LD_LIBRARY_PATH.".into(),
        Some("SYSTEM_DRIVER_MISMATCH") => "The library and the kernel module differ. Reboot, or take a compat folder out of LD_LIBRARY_PATH.".into(),
        Some("OUT_OF_MEMORY" | "DEVICE_UNAVAILABLE") => {
            "The first GPU is busy. Choose another with CUDA_VISIBLE_DEVICES.".into()
        }
        _ => format!(
            "Install or mend the driver, until `nvidia-smi` works. In a job, ask for a GPU. In a \
             container, pass them in: docker run {DOCKER_FLAGS}"
        ),
    }
}

/// Whether any works. The injected library looks for its own, as in any program that loads none.
fn cupti(findings: &mut Findings, trials: &Trials, packages: &[PathBuf]) -> bool {
    let record = |cupti: Option<&Path>| trials.record(&Probe::Cuda, cupti, Kind::Transfer.into());
    let usual = record(None);
    let wheels =
        packages.iter().flat_map(|folder| system::matching(folder, "nvidia/*/lib/libcupti.so.1?"));
    let wheels: Vec<_> = wheels.map(|path| (record(Some(&path)), path)).collect();
    let working = wheels.iter().find(|(recording, _)| recording.is_ok()).map(|(_, path)| path);
    let any_works = usual.is_ok() || working.is_some();

    let install = "Install a CUPTI of the driver's major release: the CUDA toolkit's, or pip's \
                   nvidia-cuda-cupti (nvidia-cuda-cupti-cu12 for CUDA 12).";
    match (&usual, working) {
        (Ok(recording), _) => {
            findings.ok("CUPTI", format_args!("{}: a copy was recorded.", recording.runtimes))
        }
        (Err(_), Some(wheel)) => findings.warning(
            "CUPTI",
            "Only a wheel's works, so only programs that use that wheel's CUDA will be recorded.",
            format_args!("For others: export WAVETAP_CUPTI={}", quoted(wheel)),
        ),
        (Err(error), None) => findings.problem("CUPTI", format_args!("{error:#}."), install),
    }
    for (recording, path) in &wheels {
        match recording {
            Ok(recording) => findings
                .ok("CUPTI wheel", format_args!("{}: a copy was recorded.", recording.runtimes)),
            Err(error) => findings.failure(
                any_works,
                "CUPTI wheel",
                format_args!("{}: {error:#}.", path.display()),
                install,
            ),
        }
    }
    any_works
}

fn counters(findings: &mut Findings) {
    let Some(setting) = system::field("/proc/driver/nvidia/params", "RmProfilingAdminOnly") else {
        return;
    };
    if setting == "0" || system::has(Capability::Admin) {
        return findings.ok("NVIDIA counters", "The driver lets you read hardware counters.");
    }
    findings.note(
        "NVIDIA counters",
        "The driver keeps hardware counters for administrators. Tracing does not need them.",
        "Put `options nvidia NVreg_RestrictProfilingToAdminUsers=0` in /etc/modprobe.d and reboot, \
         or docker run --cap-add SYS_ADMIN",
    );
}
