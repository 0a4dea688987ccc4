//! `rocprofv2`, which a preloaded `librocprofiler_tool.so` runs too.

mod flags;

use std::env;
use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::CommandFactory;
use wavetap_counters::Fit;
use wavetap_formats::legacy::v2::{self, Plugin};
use wavetap_formats::legacy::{Part, Selection, pass_of};
use wavetap_formats::output::{Launch, Template, prefixes};
use wavetap_model::Source;
use wavetap_record::{Control, Options};

use self::flags::{Flags, variable};
use super::Tool;
use super::legacy::input::Input;
use super::legacy::listing::Listing;
use super::legacy::metrics::Counting;
use super::legacy::{self, Scratch};
use super::rocprofv3::Console;
use crate::{keys, selection};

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
    let naming = selection::naming(false, flags.basenames);
    let selection = Selection { parts, naming, kernels: filters.kernels, ..Selection::default() };
    let recording = Options {
        command: flags.command.clone(),
        subjects: legacy::subjects(parts),
        schedule: flags.trace_period.clone().unwrap_or_default(),
        control: Control {
            session: flags.roc_sys.clone(),
            is_paused: flags.roc_sys.is_some(),
            ..Control::default()
        },
        preload: Vec::from_iter(variable("ROCP_PRELOAD")),
        ..Options::default()
    };
    let counting = Counting {
        definitions: flags.metrics.as_deref(),
        fit: Fit::Whole,
        is_verbose: false,
        overlap: flags.no_serialization.then_some("--no-serialization"),
    };
    let runs = counting.runs(&passes, &selection, &recording)?;

    let has_folders = is_of_file && !passes.is_empty() && flags.has_output();
    let output = Output { flags, launch: keys::launch()?, has_folders };
    let folder = match flags.plugin() {
        Plugin::Cli => env::temp_dir(),
        _ => output.options(None, false).fixed_folder(),
    };
    let scratch = Scratch::new(&folder, "rocprofv2-", (&flags.directory, &flags.name), false);
    let Err(error) = scratch.profile(&runs, |trace, has_other_ranks| {
        for number in 1..=runs.len() {
            let counters = passes.get(number - 1).map(|pass| pass.counters.clone());
            let selection =
                Selection { counters: counters.unwrap_or_default(), ..selection.clone() };
            output.write(trace, &selection, number as u32, has_other_ranks)?;
        }
        trace.catalog().missing().iter().for_each(|sentence| legacy::warn(sentence));
        // A shell that exports LD_PRELOAD has each of its commands profiled.
        if !flags.preloaded {
            legacy::warn_if_empty(trace);
        }
        Ok(())
    });
    Err(error)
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

struct Output<'a> {
    flags: &'a Flags,
    launch: Launch,
    /// Whether each pass has one of its own.
    has_folders: bool,
}

impl Output<'_> {
    fn options(&self, pass: Option<u32>, has_other_ranks: bool) -> wavetap_formats::Options {
        let mut directory = PathBuf::from(self.flags.directory.clone().unwrap_or_default());
        directory.extend(pass.filter(|_| self.has_folders).map(|number| format!("pmc_{number}")));
        let prefix =
            match (self.flags.name.clone().filter(|name| !name.is_empty()), self.flags.plugin()) {
                (None, _) | (_, Plugin::Ctf) => "%pid%".into(),
                (Some(name), Plugin::File { .. }) => name,
                (Some(name), _) => [name, "%pid%".into()].join("_".as_ref()),
            };
        let [directory, prefix] = [directory.into(), prefix]
            .map(|text: OsString| Template::at_launch(text, &self.launch));
        wavetap_formats::Options { directory, prefix, has_other_ranks, ..Default::default() }
    }

    fn write(
        &self,
        trace: &dyn Source,
        selection: &Selection,
        pass: u32,
        has_other_ranks: bool,
    ) -> Result<()> {
        let mut catalog = trace.catalog().clone();
        catalog.processes.retain(|process| pass_of(process) == pass);
        let processes = prefixes(&catalog, &self.options(Some(pass), has_other_ranks));
        let mut console = BufWriter::new(Patient);
        for file in v2::write(trace, &processes, selection, self.flags.plugin(), &mut console)? {
            writeln!(console, "Results File: \"{}\"", file.display())?;
        }
        Ok(console.flush()?)
    }
}

/// Standard output, to which a reader that has left is no error.
struct Patient;

impl Write for Patient {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Console::Out.print(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
