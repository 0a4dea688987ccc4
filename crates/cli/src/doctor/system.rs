//! What several checks ask of the system.

use std::collections::BTreeMap;
use std::env;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::unistd::{Gid, Group};
use wavetap_devices::Agent;

use super::finding::Findings;
use super::trial::Trials;

pub fn text(path: impl AsRef<Path>) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().into())
}

/// A value in a file of `Name: value` lines.
pub fn field(path: &str, name: &str) -> Option<String> {
    let value = |line: &str| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim().into());
    text(path)?.lines().find_map(value)
}

/// The Linux capabilities that checks ask about.
#[derive(Clone, Copy)]
pub enum Capability {
    Ptrace = 19,
    Admin = 21,
}

pub fn has(capability: Capability) -> bool {
    let all =
        field("/proc/self/status", "CapEff").and_then(|all| u64::from_str_radix(&all, 16).ok());
    all.is_some_and(|all| all >> capability as u32 & 1 == 1)
}

/// The paths in `folder` that a pattern matches. The folder's own name is taken as it is.
pub fn matching(folder: &Path, pattern: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let folder = glob::Pattern::escape(&folder.to_string_lossy());
    glob::glob(&format!("{folder}/{pattern}")).into_iter().flatten().flatten()
}

/// Whether a vendor's display controller or accelerator is on the PCI bus, with a driver or without.
pub fn has_card(vendor: u64) -> bool {
    matching("/sys/bus/pci/devices".as_ref(), "*").any(|card| {
        let [id, class] = ["vendor", "class"].map(|file| text(card.join(file)).unwrap_or_default());
        id == format!("{vendor:#06x}") && (class.starts_with("0x03") || class.starts_with("0x12"))
    })
}

/// Where the user's Python finds wheels, which bring their own CUPTI or HIP.
pub fn python_packages(trials: &Trials) -> Vec<PathBuf> {
    let trial =
        trials.run(Command::new("python3").args(["-c", "import sys; print(*sys.path, sep='\\n')"]));
    let mut folders: Vec<PathBuf> = Vec::new();
    for folder in trial.output.lines().filter_map(|line| fs::canonicalize(line).ok()) {
        if !folders.contains(&folder) {
            folders.push(folder);
        }
    }
    folders
}

/// Such as `8 x gfx942`.
pub fn tally<'a>(gpus: impl Iterator<Item = &'a Agent>) -> String {
    let mut counts = BTreeMap::new();
    for gpu in gpus {
        let name = format!("{} {}", gpu.device.product, gpu.device.name);
        *counts.entry(name.trim().to_owned()).or_insert(0) += 1;
    }
    let counts: Vec<_> = counts.iter().map(|(name, count)| format!("{count} x {name}")).collect();
    counts.join(", ")
}

/// Those of `names` that are set, as `NAME="value"`.
pub fn settings(names: &[&str]) -> String {
    let set = names.iter().filter_map(|name| Some(format!("{name}={:?}", env::var_os(name)?)));
    set.collect::<Vec<_>>().join(" ")
}

/// Whether a device can be opened. If not, says why. `flags` are Docker's for passing it in.
pub fn check_device(
    findings: &mut Findings,
    check: &'static str,
    device: &str,
    flags: &str,
) -> bool {
    let Err(error) = File::options().read(true).write(true).open(device) else { return true };
    let in_container = format!("In a container, pass the GPUs in: docker run {flags}");
    let remedy = match fs::metadata(device) {
        Ok(file) if error.kind() == ErrorKind::PermissionDenied && file.mode() & 0o060 == 0o060 => {
            let group = Group::from_gid(Gid::from_raw(file.gid())).ok().flatten();
            let name = group.map_or(file.gid().to_string(), |group| group.name);
            format!(
                "Join its group (sudo usermod -aG {name} $USER), and log in again. \
                 {in_container} --group-add {}",
                file.gid()
            )
        }
        Ok(_) => format!(
            "Ask for a GPU in your job, or have the device opened to your group. {in_container}"
        ),
        Err(_) => format!("Load the driver. {in_container}"),
    };
    findings.problem(check, format_args!("{device} can't be opened: {error}."), remedy);
    false
}
