//! `rocprofv2`, which a preloaded `librocprofiler_tool.so` runs too.

mod flags;
mod flush;
mod output;

use std::convert::Infallible;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, thread};

use anyhow::{Result, ensure};
use clap::CommandFactory;
use wavetap_counters::Fit;
use wavetap_engine::keys;
use wavetap_formats::legacy::{Part, Parts, Selection};
use wavetap_record::{Control, Options};

use self::flags::{Flags, variable};
use self::flush::Flusher;
use self::output::Output;
use super::Tool;
use super::legacy::input::{Input, Pass};
use super::legacy::listing::Listing;
use super::legacy::metrics::Counting;
use super::legacy::{self, Scratch};

pub const TOOL: Tool = Tool { name: "rocprofv2", command: Flags::command, main };

const COUNTERS: &str = "ROCPROFILER_COUNTERS";
const KERNEL_FILTER: &str = "ROCPROFILER_KERNEL_FILTER";
const METRICS: &str = "ROCPROFILER_METRICS_PATH";

pub fn main(arguments: &[OsString]) -> ExitCode {
    legacy::status(Flags::read(arguments).and_then(dispatch))
}

/// Whether rocprof's arguments hand it over.
pub fn is_asked_for(arguments: &[OsString]) -> bool {
    flags::own_words(arguments)
        .array_windows()
        .any(|[flag, value]| flag == "--tool-version" && value == "2")
}

fn dispatch(mut flags: Flags) -> Result<()> {
    ensure!(!flags.test, "--test and --mem-test are for AMD's build tree. Try `wavetap doctor`");
    if let Some(file) = variable(METRICS).map(PathBuf::from).filter(|path| !path.is_dir()) {
        flags.metrics.get_or_insert(file);
        // SAFETY: no other thread has been started. To all else, the variable names a folder.
        unsafe { env::remove_var(METRICS) };
    }
    match flags {
        Flags { version: true, .. } => legacy::print_version("2.0"),
        Flags { list_counters: true, .. } => Listing::All.print(flags.metrics.as_deref()),
        _ => profile(&flags),
    }
}

fn profile(flags: &Flags) -> Result<()> {
    legacy::check_program(&flags.command)?;
    let (Input { passes, selection: filters }, is_of_file) = input(flags)?;
    if filters.dispatches.is_some() || !filters.gpus.is_empty() || !filters.parts.is_empty() {
        legacy::warn(
            "only `pmc:` and `kernel:` lines count in rocprofv2. The others are rocprof's.",
        );
    }
    let mut parts = flags.traced();
    parts.extend((!passes.is_empty()).then_some(Part::Dispatches));
    let naming = wavetap_engine::naming(false, flags.basenames);
    let selection = Selection { parts, naming, kernels: filters.kernels, ..Selection::default() };
    let counting = Counting {
        definitions: flags.metrics.as_deref(),
        fit: Fit::Whole,
        is_verbose: false,
        overlap: flags.no_serialization.then_some("--no-serialization"),
    };
    let runs = counting.runs(&passes, &selection, &recording(flags, parts))?;

    let has_folders = flags.has_output() && (passes.len() > 1 || is_of_file && passes.len() == 1);
    let counters = |at: usize| passes.get(at).map(Pass::titles).unwrap_or_default();
    let passes =
        (0..runs.len()).map(|at| Selection { counters: counters(at), ..selection.clone() });
    let output = Output { flags, launch: keys::launch()?, passes: passes.collect(), has_folders };
    let Err(error) = run(&runs, &output);
    Err(error)
}

fn recording(flags: &Flags, parts: Parts) -> Options {
    Options {
        command: flags.command.clone(),
        name: flags.preloaded.clone(),
        trace_domains: legacy::trace_domains(parts),
        schedule: flags.trace_period.clone().unwrap_or_default(),
        control: Control {
            session: flags.roc_sys.clone(),
            is_paused: flags.roc_sys.is_some(),
            ..Control::default()
        },
        preload: Vec::from_iter(variable("ROCP_PRELOAD")),
        ..Options::default()
    }
}

fn run(runs: &[Options], output: &Output) -> Result<Infallible> {
    let flags = output.flags;
    let scratch =
        Scratch::new(&output.folder(), "rocprofv2-", (&flags.directory, &flags.name), false);
    thread::scope(|scope| {
        let start = |interval| {
            Flusher::start(scope, &scratch, interval, |trace, ranks| output.write(trace, ranks))
        };
        let flusher = flags.flush_interval().map(start).transpose()?;
        scratch.profile(runs, |trace, has_other_ranks| {
            let flushed = flusher.map(Flusher::finish).unwrap_or_default();
            let files = output.write(trace, has_other_ranks)?;
            flush::remove_renamed(&flushed, &files);
            output::announce(&files)?;
            // A shell that exports LD_PRELOAD has each of its commands profiled.
            if flags.preloaded.is_none() || !trace.catalog().processes.is_empty() {
                trace.catalog().missing().iter().for_each(|sentence| legacy::warn(sentence));
                legacy::warn_if_empty(trace);
            }
            Ok(())
        })
    })
}

/// Also gives whether it is from a file. AMD's launcher passes each line on in a variable, beside
/// the file's name, so those variables win over that one.
fn input(flags: &Flags) -> Result<(Input, bool)> {
    let line = |name| variable(name).map(|line| line.to_string_lossy().into_owned());
    let is_flag =
        flags.input.as_deref().map(Path::as_os_str) != variable("COUNTERS_PATH").as_deref();
    let (mut input, is_of_file) = match (&flags.input, line(COUNTERS)) {
        (Some(path), counters) if is_flag || counters.is_none() => (Input::read(path)?, true),
        (_, Some(counters)) => (Input::of_text(COUNTERS, &counters)?, false),
        _ => (Input::default(), false),
    };
    if let Some(filter) = line(KERNEL_FILTER).filter(|_| input.selection.kernels.is_empty()) {
        input.selection.kernels = Input::of_text(KERNEL_FILTER, &filter)?.selection.kernels;
    }
    Ok((input, is_of_file))
}
