//! `rocprofv3`.
//!
//! The command [`line`], [`jobs`] and [`variables`] all give values to the same [`flags`]. Those
//! [`settings`] are dealt into [`passes`], and each is checked into a [`plan`] before any is [`run`].

mod attach;
mod console;
mod counters;
mod flags;
mod handover;
mod jobs;
mod line;
mod log;
mod other_actions;
mod passes;
mod plan;
mod results;
mod rules;
mod run;
mod selection;
mod settings;
mod summaries;
mod tracing;
mod value;
mod variables;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use anyhow::{Result, ensure};

pub use self::console::Console;
pub use self::jobs::read_text;
pub use self::line::command;
use self::plan::Plan;

/// `arguments` start with the command's name.
pub fn main(arguments: &[OsString]) -> ExitCode {
    match dispatch(arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            log::fatal(&error);
            ExitCode::FAILURE
        }
    }
}

pub fn dispatch(arguments: &[OsString]) -> Result<()> {
    if arguments.len() == 1 {
        return Ok(command().print_help()?);
    }
    if line::own_words(arguments).any(|word| word == "--doctor") {
        let others = line::own_words(arguments).filter(|&word| word != "--doctor");
        return Err(other_actions::become_doctor(others));
    }
    // The preloaded library passes this first.
    let program_name = arguments[1].as_bytes().strip_prefix(b"--preloaded=").map(OsStr::from_bytes);
    let rest = &arguments[1 + usize::from(program_name.is_some())..];
    let arguments = &[&arguments[..1], rest].concat();
    let line = line::parse(arguments).unwrap_or_else(|error| error.exit());
    if line.settings.has("version") {
        return other_actions::print_version();
    }
    log::follow(&line.settings);
    let passes = passes::of(&line)?;
    let launch = wavetap_engine::keys::launch()?;
    let are_several = passes.len() > 1;
    let plans = passes.into_iter().map(|pass| Plan::new(pass, are_several, &launch));
    let mut plans = plans.collect::<Result<Vec<_>>>()?;
    plans.iter_mut().for_each(|plan| plan.program_name = program_name.map(OsString::from));
    carry_out(&plans, &line.program, arguments)
}

fn carry_out(plans: &[Plan], program: &[OsString], arguments: &[OsString]) -> Result<()> {
    let is_echo = plans.iter().any(|plan| plan.settings.has("echo"));
    let listed = plans.iter().filter(|plan| is_echo || log::lists(&plan.settings, "config"));
    listed.for_each(other_actions::list_config);
    if let Some(handover) =
        plans.iter().find_map(|plan| plan.handover.as_ref()).filter(|_| !is_echo)
    {
        return Err(handover.run(arguments));
    }
    let listing = plans.iter().find(|plan| plan.settings.has("list-avail"));
    if let Some(plan) = listing.filter(|_| !is_echo) {
        other_actions::list_what_is_available(plan, program)?;
    }
    if program.is_empty() && plans[0].attach.is_none() {
        ensure!(listing.is_some(), "no program was given. Put it after `--`");
        return Ok(());
    }
    if is_echo {
        plans.iter().try_for_each(Plan::check_that_it_collects)?;
        return plans.iter().try_for_each(|plan| other_actions::echo(plan, program));
    }
    plans.iter().try_for_each(Plan::check_that_it_can_run)?;
    plans.iter().try_for_each(Plan::check_that_it_collects)?;
    if let Some(attach) = &plans[0].attach {
        return attach.run(&plans[0], program);
    }
    let Err(error) = run::passes(plans, program);
    Err(error)
}
