//! `rocprofv3`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, CommandFactory, FromArgMatches, Parser};
use wavetap_analysis::Statistics;
use wavetap_formats::Options;
use wavetap_formats::output::Template;
use wavetap_formats::summary::{Medium, Scope, Summary};
use wavetap_model::Source;
use wavetap_record::{Destination, Job, Outcome, Subject, Subjects};

use crate::convert::{self, Format};
use crate::{record, summary, text};

/// Profile a program, as AMD's rocprofv3 does. On NVIDIA, HIP means the CUDA runtime, and markers
/// include NVTX.
#[derive(Parser)]
#[command(name = "rocprofv3", args_override_self = true)]
struct Flags {
    /// What the files' names start with [default: %hostname%/%pid%]
    #[arg(short, long, value_name = "NAME")]
    output_file: Option<OsString>,
    /// Where to write them [default: the working folder]
    #[arg(short = 'd', long, value_name = "DIR")]
    output_directory: Option<OsString>,
    /// What to write
    #[arg(short = 'f', long, value_name = "FORMAT", num_args = 1.., action = ArgAction::Set, ignore_case = true, default_value = "rocpd")]
    output_format: Vec<Format>,
    /// HIP runtime calls, markers, kernels, copies and allocations
    #[arg(short, long)]
    runtime_trace: Option<bool>,
    /// HIP calls
    #[arg(long)]
    hip_trace: Option<bool>,
    /// HIP runtime calls
    #[arg(long)]
    hip_runtime_trace: Option<bool>,
    /// ROCTx and NVTX ranges and marks
    #[arg(long)]
    marker_trace: Option<bool>,
    /// Kernel dispatches
    #[arg(long)]
    kernel_trace: Option<bool>,
    /// Copies
    #[arg(long)]
    memory_copy_trace: Option<bool>,
    /// Allocations and frees
    #[arg(long)]
    memory_allocation_trace: Option<bool>,
    /// With csv, also write the statistics files
    #[arg(long)]
    stats: Option<bool>,
    /// Print one table over all domains
    #[arg(short = 'S', long)]
    summary: Option<bool>,
    /// Show kernels' symbols as they are
    #[arg(short = 'M', long)]
    mangled_kernels: Option<bool>,
    /// Show kernels' bare function names
    #[arg(short = 'T', long)]
    truncate_kernels: Option<bool>,
    /// The program and its arguments
    #[arg(last = true, value_name = "PROGRAM")]
    application: Vec<OsString>,
}

/// `arguments` start with the command's name.
pub fn main(arguments: &[OsString]) -> ExitCode {
    // A switch is absent, bare, or has a value such as `yes` or `off`.
    let as_switch =
        |flag: Arg| match flag.get_value_parser().type_id() == std::any::TypeId::of::<bool>() {
            true => flag
                .num_args(0..=1)
                .default_missing_value("true")
                .value_parser(BoolishValueParser::new())
                .value_name("BOOL")
                .hide_possible_values(true),
            false => flag,
        };
    let mut command = Flags::command().mut_args(as_switch);
    if arguments.len() == 1 {
        return command.print_help().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    let flags = Flags::from_arg_matches(&command.get_matches_from(arguments))
        .unwrap_or_else(|error| error.exit());
    let Err(error) = flags.run();
    fatal(&error);
    ExitCode::FAILURE
}

fn say(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "[rocprofv3] {message}");
}

fn fatal(error: &anyhow::Error) {
    say(format_args!("Fatal error: {error:#}"));
}

fn warn(message: &str) {
    say(format_args!("Warning: {}", text::printable(message)));
}

impl Flags {
    fn run(self) -> Result<std::convert::Infallible> {
        let (subjects, mut options) = (self.subjects(), self.options()?);
        ensure!(!self.application.is_empty(), "no program was given. Put it after `--`");
        if subjects.is_empty() {
            if [self.stats, self.summary].contains(&Some(true)) {
                bail!(
                    "--stats and --summary need something to trace. Add a flag such as --kernel-trace"
                );
            }
            warn(
                "no tracing option was given, so nothing will be recorded. Add a flag such as --kernel-trace.",
            );
        }
        // Ranks that share a name share a capture, and so come to know of one another.
        let job = Job::current();
        let name =
            format!("rocprofv3-{}", job.word_for((&self.output_directory, &self.output_file)));
        let capture = record::free_name(&options.fixed_folder(), name, &job);
        let destination = Destination::create(&capture, &job, false)?;
        let record = wavetap_record::Options { command: self.application.clone(), subjects };
        let outcome = wavetap_record::record(&record, destination, warn)?;

        options.has_other_ranks = outcome.files.has_other_ranks;
        match self.write_results(&capture, &outcome, &options) {
            Ok(()) => outcome.files.remove(),
            Err(error) => {
                fatal(&error.context(format!(
                    "the trace is kept in {}, for `wavetap convert`",
                    capture.display()
                )));
                if outcome.status.success() {
                    std::process::exit(1);
                }
            }
        }
        wavetap_record::exit_as(outcome.status)
    }

    /// A flag that stands for several fills in only those that were not given.
    fn subjects(&self) -> Subjects {
        let members = [
            (self.hip_runtime_trace.or(self.hip_trace), Subject::RuntimeCalls | Subject::Queries),
            (self.marker_trace, Subject::Markers.into()),
            (self.kernel_trace, Subject::Kernels.into()),
            (self.memory_copy_trace, Subject::Copies.into()),
            (self.memory_allocation_trace, Subject::Allocations.into()),
        ];
        members
            .into_iter()
            .filter(|(flag, _)| flag.or(self.runtime_trace) == Some(true))
            .flat_map(|(_, subjects)| subjects)
            .collect()
    }

    fn options(&self) -> Result<Options> {
        Ok(Options {
            formats: convert::formats(&self.output_format),
            directory: Template::parse(self.output_directory.clone().unwrap_or_default())
                .context("in -d")?,
            prefix: self
                .output_file
                .as_ref()
                .map_or(Ok(Template::host_and_pid()), Template::parse)
                .context("in -o")?,
            naming: summary::naming(
                self.mangled_kernels == Some(true),
                self.truncate_kernels == Some(true),
            ),
            stats: self.stats == Some(true),
            ..Options::default()
        })
    }

    fn write_results(&self, capture: &Path, outcome: &Outcome, options: &Options) -> Result<()> {
        outcome.write_error.iter().for_each(|error| warn(error));
        let trace = outcome.files.open()?;
        for file in convert::write(&trace, capture, options)? {
            say(format_args!("Opened result file: {}", file.display()));
        }
        for process in trace.catalog().processes.iter().filter(|_| self.summary == Some(true)) {
            let statistics = &Statistics::of_process(&trace, process.id, options.naming)?;
            let _ = write!(
                io::stderr(),
                "{}",
                Summary { statistics, scope: Scope::Overall, medium: Medium::Console }
            );
        }
        trace.catalog().missing().iter().for_each(|sentence| warn(sentence));
        Ok(())
    }
}

pub fn command() -> clap::Command {
    Flags::command()
}
