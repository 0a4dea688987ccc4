//! `rocsys`, and `amdsys` as it was first called: sessions, under the flags of those.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{self, ExitCode, Stdio};

use anyhow::{Context, Result, ensure};
use clap::{CommandFactory, Parser, Subcommand};
use wavetap_frontend::text;
use wavetap_record::session::{self, Command};

use super::Tool;

pub const ROCSYS: Tool = Tool { name: "rocsys", command: Flags::command, main };
pub const AMDSYS: Tool = Tool { name: "amdsys", ..ROCSYS };

/// Start and stop a recording from another terminal, with the flags of AMD's rocsys
#[derive(Parser)]
struct Flags {
    /// The session's name
    #[arg(long, alias = "session-new", value_name = "NAME", value_parser = session::name)]
    session: String,
    #[command(subcommand)]
    request: Request,
}

#[derive(Subcommand)]
enum Request {
    /// Run a command. Each rocprofv2, rocprofv3 or `wavetap record` in it joins the session, paused
    Launch {
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<OsString>,
    },
    /// Record from now on
    Start,
    /// Pause, and write out all that was recorded
    Stop,
    /// Stop for good, and end the session. The program runs on
    Exit,
}

fn main(arguments: &[OsString]) -> ExitCode {
    let Flags { session, request } = Flags::parse_from(arguments);
    let steer = |command, verb| {
        wavetap_frontend::recording::steer(&session, &command)?;
        Ok(writeln!(io::stdout(), "ROCSYS:: {verb} Tools Session...")?)
    };
    let result = match request {
        Request::Launch { command } => launch(&session, &command),
        Request::Start => steer(Command::Start, "Starting"),
        Request::Stop => steer(Command::Stop, "Stopping"),
        Request::Exit => steer(Command::Exit, "Exiting"),
    };
    result.map_or_else(
        |error| {
            text::tell(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// This process becomes the command. A keeper holds the session for as long as that runs.
fn launch(session: &str, command: &[OsString]) -> Result<()> {
    let mut keeper = process::Command::new(env::current_exe()?);
    keeper.arg0("wavetap").args(["keeper", "--", session]).stdin(Stdio::null());
    ensure!(keeper.status()?.success(), "can't begin session {session}");
    writeln!(io::stdout(), "ROCSYS:: Session ID: {session}")?;
    let mut program = process::Command::new(&command[0]);
    let error = program.args(&command[1..]).env(session::VARIABLE, session).exec();
    Err(error).with_context(|| format!("can't run {}", command[0].display()))
}
