//! Runs the passes.

use std::convert::Infallible;
use std::ffi::OsString;
use std::os::unix::process::{CommandExt, parent_id};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use nix::sys::utsname::uname;
use wavetap_frontend::recording;
use wavetap_model::{Host, Process};
use wavetap_record::{Destination, Job, exit_as};

use super::plan::Plan;
use super::{log, results};
use crate::exit_unwritten;

/// A rank that has failed must exit in the end, or its launcher would never stop the others.
const SYNC_PATIENCE: Duration = Duration::from_secs(60);

/// The first pass that fails is the last, and ends this process as it ended.
pub fn passes(plans: &[Plan], program: &[OsString]) -> Result<Infallible> {
    let is_profiled = plans[0].place.is_profiled;
    ensure!(
        plans.iter().all(|plan| plan.place.is_profiled == is_profiled),
        "the jobs choose different ranks. Give --profile-mpi-ranks once, on the command line"
    );
    for (plan, done) in plans.iter().zip(1..) {
        log::follow(&plan.settings);
        let left = plans.len() - done;
        let (status, was_asked_to_stop) = match is_profiled {
            true => profiled(plan, program)?,
            false => (unprofiled(program, left == 0)?, false),
        };
        if left > 0 && (was_asked_to_stop || !status.success()) {
            let message = format!("Stopped after pass {done} of {}", plans.len());
            ensure!(!status.success(), "{message}, for a signal");
            log::warn(format_args!("{message}, which ended with {status}."));
        }
        if left == 0 || !status.success() {
            exit_as(status);
        }
    }
    bail!("there is no pass to run")
}

/// The other ranks need this one in every pass.
fn unprofiled(program: &[OsString], is_last: bool) -> Result<ExitStatus> {
    let mut command = Command::new(&program[0]);
    command.args(&program[1..]);
    let status = if is_last { Err(command.exec()) } else { command.status() };
    status.with_context(|| format!("can't run {}", program[0].display()))
}

/// Also gives whether a signal asked to stop.
fn profiled(plan: &Plan, program: &[OsString]) -> Result<(ExitStatus, bool)> {
    // Ranks that share a name share a capture, and so come to know of one another.
    let job = Job::of(plan.place.rank);
    let word = job.word_for((&plan.output.directory, &plan.output.prefix, &plan.folder));
    let capture =
        recording::free_name(&plan.capture_folder, format_args!("rocprofv3-{word}"), &job);
    let destination = Destination::create(&capture, &job, false)?;
    let options = plan.recording(program);
    if log::lists(&plan.settings, "env")
        && let Ok(variables) = wavetap_record::environment(&options, &destination)
    {
        list_variables(&variables);
    }
    let outcome = wavetap_record::record(&options, destination, |message| log::warn(message))?;

    let stand_in = stand_in(plan, program, outcome.pid);
    if let Err(error) = results::finish(plan, &capture, &outcome, &stand_in) {
        log::fatal(&error);
        exit_unwritten(outcome.status);
    }
    if plan.settings.has("process-sync") && !outcome.files.wait_for_other_ranks(SYNC_PATIENCE)? {
        log::warn(format_args!("Other ranks are still at work after {SYNC_PATIENCE:?}."));
    }
    Ok((outcome.status, outcome.was_asked_to_stop))
}

pub fn list_variables(variables: &[(&str, OsString)]) {
    let lines = variables.iter().map(|(name, value)| format!("{name}={}", value.display()));
    log::list("Environment", lines);
}

/// The program, for naming a file when no trace describes it. Its arguments may hold secrets.
pub fn stand_in(plan: &Plan, program: &[OsString], pid: u32) -> Process {
    let name = uname().map(|names| names.nodename().to_string_lossy().into()).unwrap_or_default();
    Process {
        host: Host { name, ..Host::default() },
        pid,
        parent_pid: Some(parent_id()),
        command: program.iter().take(1).map(|word| word.to_string_lossy().into()).collect(),
        rank: plan.place.rank,
        ..Process::default()
    }
}
