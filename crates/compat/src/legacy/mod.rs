//! What `rocprof` and `rocprofv2` share: their [`input`] files, their [`metrics`], and how they run.

pub mod input;
pub mod listing;
pub mod metrics;
pub mod xml;

use std::convert::Infallible;
use std::ffi::OsString;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use wavetap_capture::Capture;
use wavetap_formats::legacy::{Part, Parts};
use wavetap_frontend::{collect, reading, recording, text};
use wavetap_model::Source;
use wavetap_record::{
    Destination, Job, Options, Period, Schedule, TraceDomain, TraceDomains, exit_as,
};

use super::rocprofv3::Console;

/// Both tools end with 1 after any error, a usage error included.
pub fn status(result: Result<()>) -> ExitCode {
    let Err(error) = result else { return ExitCode::SUCCESS };
    match error.downcast::<clap::Error>() {
        Ok(help) if help.exit_code() == 0 => help.exit(),
        Ok(usage) => drop(usage.print()),
        Err(error) => text::tell(format_args!("error: {}", text::printable(&format!("{error:#}")))),
    }
    ExitCode::FAILURE
}

pub fn warn(message: &str) {
    text::tell(format_args!("warning: {}", text::printable(message)));
}

pub fn warn_if_empty(trace: &dyn Source) {
    if trace.catalog().processes.iter().all(|process| process.counts.is_empty()) {
        warn(
            "Nothing was recorded. The program did none of what is traced, or none while recording was on.",
        );
    }
}

/// ROCm's version is that of the release whose files wavetap writes.
pub fn print_version(tool: &str) -> Result<()> {
    let ours = env!("CARGO_PKG_VERSION");
    let text =
        format!("ROCm version: 7.0.0\nROCProfiler version: {tool}\nwavetap version: {ours}\n");
    Ok(Console::Out.print(text.as_bytes())?)
}

pub fn trace_domains(parts: Parts) -> TraceDomains {
    use TraceDomain::*;
    let of = |part| match part {
        Part::Dispatches => Kernels.into(),
        Part::HipCalls => RuntimeCalls | CompilerCalls | Queries,
        Part::HipWork => Kernels | Copies,
        Part::HsaCalls => HsaCoreCalls | HsaAmdCalls | HsaImageCalls | DriverCalls | Queries,
        Part::HsaCopies => Copies.into(),
        Part::Markers => Markers.into(),
    };
    parts.iter().flat_map(of).collect()
}

/// After `delay`, records for `length`, and begins again after each `interval`. All are nanoseconds.
pub fn periods(delay: u64, length: u64, interval: Option<u64>) -> Result<Schedule> {
    ensure!(length > 0, "it lasts no time. Give it a length");
    let mut periods = vec![Period { delay, duration: length, repeat: 1 }];
    if let Some(interval) = interval {
        ensure!(
            interval >= length,
            "its third time is from start to start, so it can't be less than the second"
        );
        periods.push(Period { delay: interval - length, duration: length, repeat: 0 });
    }
    Ok(Schedule::Periods(periods))
}

pub fn check_program(command: &[OsString]) -> Result<()> {
    ensure!(!command.is_empty(), "no program was given. Put it after the options");
    Ok(())
}

/// A capture that serves to make files.
pub struct Scratch {
    job: Job,
    path: PathBuf,
    is_kept: bool,
}

impl Scratch {
    /// Ranks that give the same `output` share a capture, and so come to know of one another.
    pub fn new(folder: &Path, stem: &str, output: impl Hash, is_kept: bool) -> Scratch {
        let job = Job::current();
        let path =
            recording::free_name(folder, format_args!("{stem}{}", job.word_for(output)), &job);
        Scratch { job, path, is_kept }
    }

    /// The trace while it is being recorded, and whether other ranks write under the same name.
    pub fn so_far(&self) -> Result<(Capture, bool)> {
        self.job.recorded_so_far(&self.path)
    }

    /// Runs the passes, has `write` make the files, and ends this process as the program ended.
    /// `write` is also told whether other ranks write under the same name.
    pub fn profile(
        &self,
        runs: &[Options],
        write: impl FnOnce(&dyn Source, bool) -> Result<()>,
    ) -> Result<Infallible> {
        let outcome = collect::record(runs, Destination::create(&self.path, &self.job, false)?)?;
        outcome.write_error.iter().for_each(|error| warn(error));
        let written = outcome.files.open().and_then(|trace| {
            reading::write_recording(&trace, |trace| write(trace, outcome.files.has_other_ranks))
        });
        let kept = format!("the trace is kept in {}, for `wavetap convert`", self.path.display());
        match written {
            Ok(()) if self.is_kept => text::tell(kept),
            Ok(()) => outcome.remove_files(),
            Err(error) => {
                status(Err(error.context(kept)));
                super::exit_unwritten(outcome.status);
            }
        }
        exit_as(outcome.status)
    }
}
