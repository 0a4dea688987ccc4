//! `rocpd`, and the commands that stand for one of its subcommands, such as `rocpd2csv`.

mod convert;
mod export;
mod inputs;
mod package;
mod query;
mod summary;

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{
    ArgAction, ArgMatches, Args, Command, CommandFactory, FromArgMatches, Parser, Subcommand,
};
use wavetap_frontend::text;

use self::convert::{Convert, Format};
use self::inputs::MissingInput;
use self::summary::Summary;
use super::Tool;

/// Convert, query, summarise, merge and package traces, as AMD's rocpd does
#[derive(Parser)]
#[command(name = "rocpd", version, disable_version_flag = true, args_override_self = true)]
struct Flags {
    /// Print the version
    #[arg(short, long, action = ArgAction::Version)]
    version: (),
    #[command(subcommand)]
    task: Option<Task>,
}

#[derive(Subcommand)]
enum Task {
    /// Write CSV files or a timeline
    Convert {
        /// What to write
        #[arg(short = 'f', long, value_name = "FORMAT", required = true, num_args = 1.., ignore_case = true)]
        output_format: Vec<Format>,
        #[command(flatten)]
        convert: Convert,
    },
    Query(query::Query),
    Summary(Summary),
    Merge(package::Merge),
    Package(package::Package),
}

pub const ROCPD: Tool = Tool {
    name: "rocpd",
    command: Flags::command,
    main: |arguments| run(Flags::command(), arguments, run_task),
};

pub const TO_SUMMARY: Tool = Tool {
    name: "rocpd2summary",
    command: summary_command,
    main: |arguments| {
        run(summary_command(), arguments, |flags| Summary::from_arg_matches(flags)?.run())
    },
};

fn summary_command() -> Command {
    Summary::augment_args(Command::new(TO_SUMMARY.name)).about("The same as `rocpd summary`")
}

macro_rules! converter {
    ($word:literal, $format:expr) => {{
        const NAME: &str = concat!("rocpd2", $word);
        fn command() -> Command {
            let about = concat!("The same as `rocpd convert -f ", $word, "`");
            Convert::augment_args(Command::new(NAME)).about(about)
        }
        let main = |arguments: &[OsString]| {
            run(command(), arguments, |flags| Convert::from_arg_matches(flags)?.run(&[$format]))
        };
        Tool { name: NAME, command, main }
    }};
}

pub const TO_CSV: Tool = converter!("csv", Format::Csv);
pub const TO_OTF2: Tool = converter!("otf2", Format::Otf2);
pub const TO_PERFETTO: Tool = converter!("pftrace", Format::Pftrace);

fn run_task(flags: &ArgMatches) -> Result<()> {
    match Task::from_arg_matches(flags)? {
        Task::Convert { output_format, convert } => convert.run(&output_format),
        Task::Query(query) => query.run(),
        Task::Summary(summary) => summary.run(),
        Task::Merge(merge) => merge.run(),
        Task::Package(package) => package.run(),
    }
}

fn run(command: Command, arguments: &[OsString], task: fn(&ArgMatches) -> Result<()>) -> ExitCode {
    // Python's argparse takes any beginning of a flag that fits only one.
    let mut command = command.infer_long_args(true).args_override_self(true);
    let flags = command.clone().get_matches_from(arguments);
    let outcome = match command.has_subcommands() && flags.subcommand().is_none() {
        true => command.print_help().map_err(Into::into),
        false => task(&flags).and_then(|()| say("Done. Exiting...")),
    };
    match outcome {
        Err(error) if !wavetap_frontend::text::is_closed_pipe(&error) => {
            text::tell(format_args!("error: {error:#}"));
            ExitCode::from(if error.is::<MissingInput>() { 2 } else { 1 })
        }
        _ => ExitCode::SUCCESS,
    }
}

/// rocpd tells what it is doing on standard output. Its files are written even if nobody listens.
fn say(line: impl std::fmt::Display) -> Result<()> {
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        said => Ok(said?),
    }
}
