//! What the command does besides profiling.

use std::env::consts::ARCH;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{self, Command, Stdio};

use anyhow::{Context, Error, Result, ensure};
use nix::sys::utsname::uname;
use wavetap_formats::output::Prefix;

use super::console::Console;
use super::plan::Plan;
use super::{log, results, run, variables};

fn wavetap(subcommand: &str) -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0("wavetap").arg(subcommand);
    command
}

/// The two versions that scripts test are those of the release whose files wavetap writes.
pub fn print_version() -> Result<()> {
    let system = uname()?;
    let lines = [
        ("version", "1.0.0"),
        ("git_revision", concat!("wavetap-", env!("CARGO_PKG_VERSION"))),
        ("library_arch", &format!("{ARCH}-linux-gnu")),
        ("system_name", &system.sysname().to_string_lossy()),
        ("system_processor", ARCH),
        ("system_version", &system.release().to_string_lossy()),
        ("compiler_id", "rustc"),
        ("compiler_version", concat!(env!("CARGO_PKG_RUST_VERSION"), "+")),
        ("rocm_version", "7.0.0"),
    ]
    .map(|(key, value)| format!("    {key:>16}: {value}\n"));
    Ok(Console::Out.print(lines.concat().as_bytes())?)
}

/// Returns only if it failed.
pub fn become_doctor<'a>(flags: impl Iterator<Item = &'a OsString>) -> Error {
    Error::from(wavetap("doctor").args(flags).exec()).context("can't run wavetap doctor")
}

pub fn list_what_is_available(plan: &Plan, program: &[OsString]) -> Result<()> {
    let mut command = wavetap("rocprofv3-avail");
    command.args(["info", "--pmc", "--pc-sampling", "--spm-config"]).stderr(Stdio::inherit());
    let output = command.output().context("can't run rocprofv3-avail")?;
    ensure!(output.status.success(), "rocprofv3-avail failed");
    let has_path = plan.settings.has("output-file") || plan.settings.has("output-directory");
    let console = if has_path { plan.console } else { Some(Console::Out) };
    let prefix = Prefix::plain(&run::stand_in(plan, program, process::id()), &plan.output);
    results::deliver(
        console,
        prefix.file("list_avail.txt"),
        plan.output.is_named,
        &String::from_utf8_lossy(&output.stdout),
    )
}

pub fn list_config(plan: &Plan) {
    let title = plan.folder.as_ref().map(|folder| format!(" of {folder}")).unwrap_or_default();
    let lines = plan.config().into_iter().map(|(key, value)| format!("{key}: {value}"));
    log::list(&format!("Configuration{title}"), lines);
}

/// Says what a pass would do.
pub fn echo(plan: &Plan, program: &[OsString]) -> Result<()> {
    if log::lists(&plan.settings, "env") {
        run::list_variables(&variables::for_program(&plan.settings));
    }
    match (&plan.handover, plan.check_that_it_can_run()) {
        (Some(handover), _) => {
            log::warn(format_args!("A run would be handed over: {}.", handover.reason));
        }
        (_, Err(cause)) => log::warn(format_args!("A run would be refused: {cause}.")),
        _ => {}
    }
    let words = Vec::from_iter(program.iter().map(as_in_python)).join(", ");
    Ok(Console::Out.print(format!("command: [{words}]\n").as_bytes())?)
}

fn as_in_python(word: &OsString) -> String {
    let word = word.to_string_lossy();
    let quote = if word.contains('\'') && !word.contains('"') { '"' } else { '\'' };
    let escape = |letter: char| match letter {
        '\\' | '\n' | '\r' | '\t' => letter.escape_default().collect(),
        _ if letter == quote => format!("\\{letter}"),
        _ if letter.is_control() => format!("\\x{:02x}", letter as u32),
        _ => String::from(letter),
    };
    format!("{quote}{}{quote}", String::from_iter(word.chars().map(escape)))
}
