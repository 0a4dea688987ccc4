//! From a pass's capture to its files and tables.

use std::cell::LazyCell;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::process;

use anyhow::{Context, Result};
use serde_json::json;
use wavetap_analysis::Statistics;
use wavetap_analysis::view::{Amended, Filtered, Renamed, Renumbered};
use wavetap_devices::Machine;
use wavetap_engine::paths;
use wavetap_formats::output::{Prefix, Template, check_replaceable, prefixes, write_text};
use wavetap_formats::summary::Medium;
use wavetap_formats::{Format, Formats, Options};
use wavetap_frontend::{collect, reading};
use wavetap_model::{Api, Catalog, Event, Kind, Process, Source};
use wavetap_record::{Outcome, Schedule, TraceDomain, TraceDomains};

use super::console::Console;
use super::log;
use super::plan::Plan;

/// What `--minimum-output-data` takes an event to be: about one of rocprofv3's records.
const EVENT_BYTES: u64 = 128;

/// Writes the files, and removes the capture if that went well. `stand_in` names the files that are
/// written even if no process recorded anything.
pub fn finish(plan: &Plan, capture: &Path, outcome: &Outcome, stand_in: &Process) -> Result<()> {
    let kept = || format!("the trace is kept in {}, for `wavetap convert`", capture.display());
    write(plan, capture, outcome, stand_in).with_context(kept)?;
    outcome.remove_files();
    Ok(())
}

fn write(plan: &Plan, capture: &Path, outcome: &Outcome, stand_in: &Process) -> Result<()> {
    outcome.write_error.iter().for_each(log::warn);
    let recorded = outcome.files.open()?;
    let mut renamed = Renamed::new(&recorded);
    renamed.takes_any_marker = true;
    let filtered = &mut None;
    let events: &dyn Source = if plan.output.naming.by_range {
        filtered
            .insert(Filtered::new(&renamed, |event| is_asked(event, plan.trace_domains)).counted()?)
    } else if plan.has_only_counted_kernels() {
        filtered.insert(Filtered::new(&recorded, |event| !is_uncounted(event)).counted()?)
    } else {
        &recorded
    };
    let renumbered = Renumbered::new(events)?;
    let mut trace = amended(&renumbered, plan);
    let mut output =
        Options { has_other_ranks: outcome.files.has_other_ranks, ..plan.output.clone() };
    if plan.attach.is_some() {
        number_the_attach(&mut output, &trace.catalog);
    }
    if plan.settings.has("output-config") {
        write_config(plan, &trace.catalog, &output, stand_in)?;
    }
    explain_silence(plan, &trace.catalog, &output);
    if plan.chooses_kernels() {
        collect::silence(recorded.catalog()).iter().for_each(log::warn);
    }
    leave_out_small_processes(&mut trace.catalog, plan);

    let formats = output.formats;
    let tables = Results { plan, capture, trace: &for_tables(&trace, plan), output: &output };
    tables.write(formats & Format::Csv)?;
    Results { trace: &trace, ..tables }.write(formats - Format::Csv)?;
    if output.stats && !formats.contains(Format::Csv) {
        tables.write(Format::Statistics.into())?;
    }
    tables.write_summaries()?;
    trace.catalog.missing().iter().for_each(log::warn);
    wavetap_frontend::gpu_error::sentences(&trace.catalog).for_each(log::warn);
    Ok(())
}

/// Each attach sees a time that can't be recorded again. So later ones add a number to the name.
fn number_the_attach(output: &mut Options, catalog: &Catalog) {
    let is_taken = |(_, prefix): &(&Process, Prefix)| {
        let start = prefix.file("");
        let has_start =
            |file: &PathBuf| file.as_os_str().as_bytes().starts_with(start.as_os_str().as_bytes());
        paths::files_in(&start.with_file_name("")).iter().any(has_start)
    };
    let first = output.prefix.clone();
    let mut number = 1;
    while prefixes(catalog, output).iter().any(is_taken) {
        number += 1;
        output.prefix = first.followed_by(&format!("_attach{number}"));
    }
}

/// False for what was recorded only to rename kernels.
fn is_asked(event: &Event, asked: TraceDomains) -> bool {
    asked.contains(match event {
        Event::Marker(_) => TraceDomain::Markers,
        Event::Call(call) => match call.api {
            Api::MarkerControl => TraceDomain::Markers,
            Api::HipRuntime | Api::CudaRuntime => TraceDomain::RuntimeCalls,
            Api::CudaDriver => TraceDomain::DriverCalls,
            _ => return true,
        },
        _ => return true,
    })
}

fn is_uncounted(event: &Event) -> bool {
    matches!(event, Event::Kernel(kernel) if kernel.counters.is_empty())
}

/// A trace whose processes are described as rocprofv3 would see them.
fn amended<'a>(events: &'a dyn Source, plan: &Plan) -> Amended<'a> {
    let mut trace = Amended::new(events);
    // Its counters may be what keeps a kernel.
    trace.always_counters = true;
    let machine = LazyCell::new(Machine::of_kfd);
    for process in &mut trace.catalog.processes {
        // It lists the machine's agents, whether or not the program has used any.
        if process.devices.is_empty() && process.events() > 0 {
            process.devices = machine.agents.iter().map(|agent| agent.device.clone()).collect();
        }
        // rocprofv3 becomes the program, and does not stand between it and its parent.
        if process.parent_pid == Some(process::id()) {
            process.parent_pid = Some(parent_id());
        }
        process.rank = plan.place.rank.filter(|_| plan.place.is_custom).or(process.rank);
    }
    trace
}

/// rocprofv3's tables have nothing of graphs or barriers, so they get only what was asked for by name.
fn for_tables<'a>(trace: &Amended<'a>, plan: &Plan) -> Amended<'a> {
    let mut tables = trace.clone();
    tables.hidden = (Kind::Graph | Kind::GraphLaunch | Kind::Barrier) - plan.named_kinds;
    tables
}

fn leave_out_small_processes(catalog: &mut Catalog, plan: &Plan) {
    const NAME: &str = "minimum-output-data";
    let Some(least) = plan.settings.number(NAME) else { return };
    let unit = if plan.settings.is_from_variable(NAME) { 1 } else { 1024 };
    for process in &mut catalog.processes {
        let events: u64 = process.counts.values().map(|count| count.kept).sum();
        if events > 0 && events * EVENT_BYTES < least.saturating_mul(unit) {
            let label = process.label();
            log::note(format_args!("{label} has only {events} events, and gets no files."));
            process.counts.clear();
        }
    }
}

fn explain_silence(plan: &Plan, catalog: &Catalog, output: &Options) {
    let advice = match plan.schedule {
        _ if !prefixes(catalog, output).is_empty() => return,
        Schedule::Always => return,
        Schedule::Regions { .. } => "selected region. Check that roctxProfilerResume(0) is called",
        Schedule::Periods(_) => "collection period. Check its delay and its unit",
    };
    log::warn(format_args!("Nothing was recorded in any {advice}."));
}

fn write_config(
    plan: &Plan,
    catalog: &Catalog,
    output: &Options,
    stand_in: &Process,
) -> Result<()> {
    let mut named = prefixes(catalog, output);
    if named.is_empty() {
        named.push((stand_in, Prefix::plain(stand_in, output)));
    }
    named.into_iter().try_for_each(|(process, prefix)| {
        let metadata = json!({
            "pid": process.pid,
            "init_time": process.span.start.0,
            "fini_time": process.span.end.0,
            "config": plan.config(),
            "command": process.command,
            "environment": process.environment,
        });
        let document = json!({ "rocprofiler-sdk-tool": [{ "metadata": metadata }] });
        deliver(
            plan.console,
            prefix.file("config.json"),
            output.is_named,
            &format!("{document:#}\n"),
        )
    })
}

/// To the console if there is one, and otherwise to `path`.
pub fn deliver(console: Option<Console>, path: PathBuf, is_named: bool, text: &str) -> Result<()> {
    match console {
        Some(console) => console.print(text.as_bytes())?,
        None => {
            check_replaceable(&path, is_named)?;
            announce(&write_text(path, text)?);
        }
    }
    Ok(())
}

fn announce(file: &Path) {
    log::note(format_args!("Opened result file: {}", file.display()));
}

struct Results<'a> {
    plan: &'a Plan,
    capture: &'a Path,
    trace: &'a dyn Source,
    output: &'a Options,
}

impl Results<'_> {
    fn write(&self, mut formats: Formats) -> Result<()> {
        if let Some(console) = self.plan.console {
            let text = formats & (Format::Csv | Format::Statistics | Format::Json);
            self.print(text, console)?;
            formats -= text;
        }
        let output = Options { formats, ..self.output.clone() };
        reading::convert_recording(self.trace, &output)?.iter().for_each(|file| announce(file));
        Ok(())
    }

    fn print(&self, formats: Formats, console: Console) -> Result<()> {
        let folder = tempfile::tempdir_in(self.capture).context("can't make a scratch folder")?;
        let directory = Template::literal(folder.path());
        let prefix = Template::literal("out");
        let scratch = Options { formats, directory, prefix, ..self.output.clone() };
        let files = reading::convert_recording(self.trace, &scratch)?;
        Ok(files.iter().try_for_each(|file| console.print(File::open(file)?))?)
    }

    fn write_summaries(&self) -> Result<()> {
        let Some(summaries) = &self.plan.summaries else { return Ok(()) };
        let name = self.plan.settings.text("summary-output-file").unwrap_or("stderr".into());
        let console = Console::named(name.as_ref()).or(self.plan.console);
        let medium = if console.is_some() { Medium::Console } else { Medium::File };
        let suffix = format!("{}.txt", name.strip_suffix(".txt").unwrap_or(&name));
        prefixes(self.trace.catalog(), self.output).into_iter().try_for_each(|(process, prefix)| {
            let statistics = Statistics::of_process(self.trace, process.id, self.output.naming)?;
            let text = summaries.text(&statistics, medium);
            deliver(console, prefix.file(&suffix), self.output.is_named, &text)
        })
    }
}
