//! Features that only AMD's own rocprofv3 has. It is run in our place, if it is installed.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Error, anyhow};
use nix::unistd::{AccessFlags, access};

use super::log;
use super::settings::Settings;

const FEATURES: [(&str, &str); 5] = [
    ("advanced-thread-trace", "thread trace"),
    ("att-no-intercept", "thread trace"),
    ("spm", "streaming counters (SPM)"),
    ("replay-mode", "kernel replay"),
    ("pc-sampling-method", "PC sampling"),
];

/// Those that have been run on the way here. One that led back was a copy of wavetap, or a script
/// that runs it.
const TRIED: &str = "WAVETAP_HANDED_TO";

/// Why AMD's rocprofv3 is needed, and where to look for it.
pub struct Handover {
    /// The start of a sentence.
    pub reason: String,
    root: Option<PathBuf>,
}

impl Handover {
    pub fn of(settings: &Settings) -> Option<Handover> {
        let reason = FEATURES.iter().find_map(|(name, feature)| {
            Some(format!("{} asks for {feature}, which wavetap lacks", settings.asked(name)?))
        })?;
        Some(Handover { reason, root: settings.path("rocm-root").map(PathBuf::from) })
    }

    /// Returns only if it failed.
    pub fn run(&self, arguments: &[OsString]) -> Error {
        let mut tried = Vec::from_iter(env::split_paths(&env::var_os(TRIED).unwrap_or_default()));
        tried.extend(env::current_exe());
        let Some((path, real)) = self.candidates().find(|(_, real)| !tried.contains(real)) else {
            return anyhow!(
                "{}, and AMD's rocprofv3 was not found. Install it, or give --rocm-root",
                self.reason
            );
        };
        log::note(format_args!("{}. Handing over to {}.", self.reason, path.display()));
        tried.push(real);
        let error = match env::join_paths(tried) {
            Ok(tried) => Command::new(&path).args(&arguments[1..]).env(TRIED, tried).exec().into(),
            Err(error) => Error::from(error),
        };
        error.context(format!("can't run {}", path.display()))
    }

    /// Each with the file that its links lead to.
    fn candidates(&self) -> impl Iterator<Item = (PathBuf, PathBuf)> {
        let on_path = Vec::from_iter(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
        let installed = env::var_os("ROCM_PATH").unwrap_or("/opt/rocm".into());
        let folders = self.root.iter().map(|root| root.join("bin")).chain(on_path);
        folders.chain([Path::new(&installed).join("bin")]).filter_map(|folder| {
            let path = Path::new(".").join(folder).join("rocprofv3");
            let real = fs::canonicalize(&path).ok()?;
            let can_run = real.is_file() && access(&real, AccessFlags::X_OK).is_ok();
            (can_run && !real.ends_with("wavetap")).then_some((path, real))
        })
    }
}
