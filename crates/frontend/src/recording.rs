//! Naming a capture, steering a session, and what to say of an attach.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use wavetap_model::{Catalog, Kind};
use wavetap_record::session::{self, Command, Status};
use wavetap_record::{Attachment, Destination, Job, TraceDomain, TraceDomains};

use crate::text;

/// `NAME.wavetap`, or else `NAME-2.wavetap` and so on.
pub fn free_name(folder: &Path, name: impl Display, job: &Job) -> PathBuf {
    let numbered = (2..).map(|number| format!("{name}-{number}.wavetap"));
    let mut paths =
        [format!("{name}.wavetap")].into_iter().chain(numbered).map(|name| folder.join(name));
    paths
        .find(|path| !path.exists() || Destination::is_free(path, job))
        .expect("the numbers do not end")
}

/// Fit for a file's name, which a program's title for itself need not be.
pub fn program_name(pid: u32) -> String {
    let name = fs::read(format!("/proc/{pid}/comm")).unwrap_or("trace".into());
    let is_plain = |letter: char| letter.is_alphanumeric() || "._-".contains(letter);
    String::from_utf8_lossy(name.trim_ascii()).replace(|letter| !is_plain(letter), "_")
}

/// What was asked for that an attach can't give.
pub fn attach_limits(attachment: &Attachment) -> Option<String> {
    let limits = attachment.limits.join("; ");
    (!limits.is_empty()).then(|| format!("Only a program that wavetap starts can give: {limits}."))
}

/// The capture itself says so if there was no GPU runtime at all.
pub fn attach_silence(catalog: &Catalog, trace_domains: TraceDomains) -> Option<&'static str> {
    let is_silent = !trace_domains.is_disjoint(TraceDomain::Kernels | TraceDomain::Copies)
        && catalog.processes.iter().any(|process| !process.runtimes.is_empty())
        && !(catalog.has(Kind::Kernel) || catalog.has(Kind::Transfer));
    is_silent
        .then_some("The attach saw no GPU work. Attach while the program is busy, or for longer.")
}

/// Warns of processes that were too slow to follow.
pub fn steer(session: &str, command: &Command) -> Result<Vec<Status>> {
    let statuses = session::send(session, command)?;
    for pid in statuses.iter().flat_map(|status| &status.late) {
        text::tell(format_args!(
            "warning: The GPU records of process {pid} have not caught up with this command. A \
             kernel is still running, or the process is suspended."
        ));
    }
    Ok(statuses)
}
