//! The `wavetap` command. Results go to standard output, and messages to standard error.

mod compat;
mod convert;
mod demo;
mod info;
mod interruptible;
mod record;
mod summary;
mod text;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::{env, io};

use anyhow::Result;
use clap::{Parser, Subcommand};

/// A GPU profiler for AMD and NVIDIA.
#[derive(Parser)]
#[command(name = "wavetap", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Record(record::Record),
    Info(info::Info),
    Summary(summary::Summary),
    Convert(convert::Convert),
    /// Record a small example, on the GPU if there is one
    Demo,
    /// Stand in for AMD's rocprofv3, with its flags and files
    #[command(disable_help_flag = true)]
    Rocprofv3,
    /// The program that `demo` records
    #[command(hide = true)]
    DemoProgram,
    /// What the injected library runs when it finds no recorder
    #[command(hide = true)]
    Recorder,
    /// What a recording runs to tell signals to its group from signals to itself
    #[command(hide = true)]
    Witness,
}

fn main() -> ExitCode {
    // A replaced tool has its own rules for arguments. It is named by a link, or by the first word.
    let arguments: Vec<OsString> = env::args_os().collect();
    let is_rocprofv3 = |word: &OsString| Path::new(word).ends_with("rocprofv3");
    if let Some(at) = arguments.iter().take(2).position(is_rocprofv3) {
        return compat::rocprofv3::main(&arguments[at..]);
    }
    match run(Cli::parse_from(arguments).command) {
        Err(error) if !is_closed_pipe(&error) => {
            text::tell(format_args!("error: {error:#}"));
            ExitCode::from(2)
        }
        _ => ExitCode::SUCCESS,
    }
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Record(record) => record.run(),
        Command::Info(info) => info.run(),
        Command::Summary(summary) => summary.run(),
        Command::Convert(convert) => convert.run(),
        Command::Demo => demo::record(),
        Command::DemoProgram => demo::program(),
        Command::Recorder => wavetap_record::serve(),
        Command::Witness => Ok(wavetap_record::bear_witness()?),
        Command::Rocprofv3 => unreachable!("it is listed only for the help"),
    }
}

/// As in `wavetap summary TRACE | head`.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
