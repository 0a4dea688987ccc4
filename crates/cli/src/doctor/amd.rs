//! AMD's driver and devices, and each HIP that a program here might load.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::Result;
use wavetap_devices::{Agent, Machine, topology};
use wavetap_model::Kind;

use super::finding::Findings;
use super::probe::Probe;
use super::system;
use super::trial::{Recording, Trial, Trials};

const PCI_VENDOR: u64 = 0x1002;
const OLDEST_SUPPORTED: (u32, u32) = (6, 3);
const USE_SUPPORTED: &str = "Use ROCm 6.3 or later.";
const INSTALL_SDK: &str = "Install the rocprofiler-sdk of this ROCm, and unset WAVETAP_AMD_ROUTE.";
const DOCKER_FLAGS: &str = "--device /dev/kfd --device /dev/dri";

/// Without ROCm's development package, there is only the name with a number.
const HIP_NAMES: [&str; 4] =
    ["libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"];
const HIP_IN_WHEELS: [&str; 2] =
    ["torch/lib/libamdhip64.so", "_rocm_sdk_core/lib/libamdhip64.so.?"];

/// Whether AMD's GPUs can be recorded, if there are any.
pub fn check(findings: &mut Findings, trials: &Trials, packages: &[PathBuf]) -> Option<bool> {
    if !Path::new(topology::NODES).exists() && !system::has_card(PCI_VENDOR) {
        return None;
    }
    let machine = driver(findings);
    let usable =
        machine.is_some_and(|machine| devices(findings, &machine.gpus().collect::<Vec<_>>()));
    Some(usable && runtimes(findings, trials, packages))
}

fn driver(findings: &mut Findings) -> Option<Machine> {
    let machine = Machine::saved(topology::NODES.as_ref()).ok();
    let Some(machine) = machine.filter(|machine| machine.gpus().next().is_some()) else {
        findings.problem(
            "AMD driver",
            format_args!("No GPU can be read in {}.", topology::NODES),
            format_args!(
                "Load the driver (sudo modprobe amdgpu), and see `dmesg | grep -i kfd`. In a job, \
                 ask for a GPU. In a container, pass them in: docker run {DOCKER_FLAGS}"
            ),
        );
        return None;
    };
    let version = system::text("/sys/module/amdgpu/version").unwrap_or("of the kernel".into());
    findings.ok(
        "AMD driver",
        format_args!("amdgpu {version}, with {}.", system::tally(machine.gpus())),
    );
    Some(machine)
}

/// Whether a program could use a GPU.
fn devices(findings: &mut Findings, gpus: &[&Agent]) -> bool {
    let visible: Vec<_> = gpus.iter().filter(|gpu| gpu.ordinal.is_some()).collect();
    if visible.is_empty() {
        let names = ["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"];
        let found = format!("Every GPU is hidden by {}.", system::settings(&names));
        findings.problem(
            "AMD devices",
            found,
            "Unset that, or list a GPU that `wavetap avail` shows.",
        );
        return false;
    }
    let minors = visible.iter().filter_map(|gpu| gpu.device.properties.get("drm_render_minor"));
    let nodes = minors.map(|minor| format!("/dev/dri/renderD{minor}"));
    let mut files = ["/dev/kfd".into()].into_iter().chain(nodes);
    let can_open =
        files.all(|file| system::check_device(findings, "AMD devices", &file, DOCKER_FLAGS));
    if can_open {
        let (visible, all) = (visible.len(), gpus.len());
        findings
            .ok("AMD devices", format_args!("{visible} of {all} are visible, and can be opened."));
    }
    can_open
}

/// Whether any HIP can be recorded.
fn runtimes(findings: &mut Findings, trials: &Trials, packages: &[PathBuf]) -> bool {
    let rocm = env::var_os("ROCM_PATH").map_or("/opt/rocm".into(), PathBuf::from);
    let folders = [PathBuf::new(), rocm.join("lib")];
    let installed = folders.iter().flat_map(|folder| HIP_NAMES.map(|name| folder.join(name)));
    let wheels =
        packages.iter().flat_map(|folder| HIP_IN_WHEELS.map(|hip| system::matching(folder, hip)));

    let installed = installed.map(|path| Hip::try_out(trials, path)).find(Hip::is_there);
    let all: Vec<Hip> = installed
        .into_iter()
        .chain(wheels.flatten().map(|path| Hip::try_out(trials, path)))
        .collect();
    if all.is_empty() {
        findings.problem(
            "HIP",
            format_args!(
                "There is no libamdhip64.so on the loader's path, in {} or in a wheel.",
                rocm.display()
            ),
            "Install ROCm 6.3 or later, set ROCM_PATH, or activate the environment that has PyTorch.",
        );
    }
    let any_works = all.iter().any(|hip| matches!(hip.recording, Some(Ok(_))));
    all.iter().for_each(|hip| hip.report(findings, any_works));
    any_works
}

struct Hip {
    path: PathBuf,
    alone: Trial,
    /// Tried only if it works alone, so that a failure is laid at the right door.
    recording: Option<Result<Recording>>,
}

impl Hip {
    fn try_out(trials: &Trials, path: PathBuf) -> Hip {
        let probe = Probe::Hip(path.clone().into());
        let alone = trials.probe(&probe);
        // The probe's memset runs as a kernel, which HIP's own records call a fill.
        let record = || trials.record(&probe, None, Kind::Kernel | Kind::Transfer);
        let recording = alone.result.is_ok().then(record);
        Hip { path, alone, recording }
    }

    /// The loader's error starts with the file that it missed, which may be one that HIP needs.
    fn is_there(&self) -> bool {
        let absent = format!("{}: cannot open shared object file", self.path.display());
        !self.alone.said("error").is_some_and(|error| error.contains(&absent))
    }

    fn report(&self, findings: &mut Findings, any_works: bool) {
        let version = self.alone.version().map(|code| (code / 10_000_000, code / 100_000 % 100));
        let file = self.alone.said("library").map_or(self.path.as_path(), Path::new).display();
        let name =
            version.map_or(file.to_string(), |(major, minor)| format!("{major}.{minor} ({file})"));
        let is_unsupported = version.is_some_and(|version| version < OLDEST_SUPPORTED);
        match (&self.alone.result, &self.recording) {
            (Err(error), _) => findings.failure(
                any_works,
                "HIP",
                format_args!("{name} fails even without wavetap: {error:#}."),
                "Check that this ROCm supports the GPU and its driver: `rocminfo` should list it.",
            ),
            (_, Some(Err(error))) => findings.failure(
                any_works,
                "HIP",
                format_args!("{name} could not be recorded: {error:#}."),
                if is_unsupported {
                    USE_SUPPORTED
                } else {
                    "Mend any other problem here, and unset other tools' variables."
                },
            ),
            (_, Some(Ok(recording))) if is_unsupported || !recording.warnings.is_empty() => {
                let found = format!(
                    "{name} was recorded, but may not be wholly ({}). {}",
                    recording.runtimes,
                    recording.warnings.join(" ")
                );
                findings.warning(
                    "HIP",
                    found.trim_end(),
                    if is_unsupported { USE_SUPPORTED } else { INSTALL_SDK },
                );
            }
            (_, Some(Ok(Recording { runtimes, .. }))) => {
                findings.ok("HIP", format_args!("{name}: a kernel was recorded, by {runtimes}."))
            }
            (Ok(_), None) => unreachable!("one that works alone is recorded"),
        }
    }
}
