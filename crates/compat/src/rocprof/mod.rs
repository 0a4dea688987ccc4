//! `rocprof`.

mod flags;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs, process};

use anyhow::{Result, ensure};
use clap::{CommandFactory, Parser};
use wavetap_analysis::view::Renamed;
use wavetap_counters::Fit;
use wavetap_engine::{Keep, Stage};
use wavetap_formats::legacy::v1::{self, Detail};
use wavetap_formats::legacy::{Part, Parts, Selection};
use wavetap_formats::output::Prefix;
use wavetap_frontend::{reading, text};
use wavetap_model::{At, Naming, Rank, Source};
use wavetap_record::{Options, TraceDomain, TraceDomains};

use self::flags::Flags;
use super::legacy::input::{Input, Pass};
use super::legacy::listing::Listing;
use super::legacy::metrics::Counting;
use super::legacy::{self, Scratch};
use super::{Tool, rocprofv2};

pub const TOOL: Tool = Tool { name: "rocprof", command: Flags::command, main };

fn main(arguments: &[OsString]) -> ExitCode {
    let flags = Flags::try_parse_from(arguments);
    let is_for_v2 = flags.as_ref().is_ok_and(|flags| flags.tool_version == Some(2));
    if is_for_v2 || rocprofv2::is_asked_for(arguments) {
        return rocprofv2::main(arguments);
    }
    legacy::status(flags.map_err(Into::into).and_then(dispatch))
}

fn dispatch(mut flags: Flags) -> Result<()> {
    if flags.version {
        return legacy::print_version("1.0");
    }
    if flags.list_basic || flags.list_derived {
        let listing = if flags.list_basic { Listing::Basic } else { Listing::Derived };
        return listing.print(flags.metrics.as_deref());
    }
    flags.add_defaults()?;
    flags.command = quoted_line(&flags.command).unwrap_or(flags.command);
    if flags.merge_traces { merge(&flags) } else { profile(&flags) }
}

/// The words of a whole command line that is given as one, with double quotes around it. Those cancel
/// the quotes that AMD's script adds, and rocprofiler-compute relies on that.
fn quoted_line(command: &[OsString]) -> Option<Vec<OsString>> {
    let [line] = command else { return None };
    let words = shlex::split(line.to_str()?.strip_prefix('"')?.strip_suffix('"')?)?;
    Some(words.into_iter().map(OsString::from).collect())
}

fn profile(flags: &Flags) -> Result<()> {
    legacy::check_program(&flags.command)?;
    ensure!(
        flags.cmd_qts != Some(false),
        "--cmd-qts off asks for a shell to read the command, and wavetap uses none. Run sh -c"
    );
    let Input { passes, selection } =
        flags.input.as_deref().map(Input::read).transpose()?.unwrap_or_default();
    let traced = flags.traced() | selection.parts;
    let mut selection =
        Selection { parts: traced | Part::Dispatches, naming: naming(flags), ..selection };
    for name in passes.iter().flat_map(Pass::titles) {
        if !selection.counters.contains(&name) {
            selection.counters.push(name);
        }
    }
    let named = flags.output.clone();
    let output = v1::Options { base: base(flags)?, detail: detail(flags, traced)?, named };
    output.check_not_over(flags.input.as_slice())?;
    let counting = Counting {
        definitions: flags.metrics.as_deref(),
        fit: Fit::Split,
        is_verbose: flags.verbose,
        overlap: flags.parallel_kernels.then_some("--parallel-kernels"),
    };
    let mut runs = counting.runs(&passes, &selection, &recording(flags, &selection, &output)?)?;
    // The first run gives the trace. The others add counters, to kernels of the same names.
    let needed =
        if flags.roctx_rename { TraceDomain::Markers | launches() } else { TraceDomains::empty() };
    runs[1..].iter_mut().for_each(|run| run.trace_domains = needed | TraceDomain::Kernels);

    let beside = output.base.with_file_name("");
    fs::create_dir_all(&beside).at(&beside)?;
    let folder = flags.data.as_ref().or(flags.temporary.as_ref()).unwrap_or(&beside);
    let is_kept = flags.data.is_some() && flags.data != flags.temporary;
    let scratch = Scratch::new(folder, "rpl_data_", &output.base, is_kept);
    let Err(error) = scratch.profile(&runs, |trace, has_other_ranks| {
        let base = if has_other_ranks { of_this_rank(&output.base) } else { output.base.clone() };
        write(trace, &selection, &v1::Options { base, ..output.clone() })
    });
    Err(error)
}

fn merge(flags: &Flags) -> Result<()> {
    let captures = Vec::from_iter(flags.command.iter().map(PathBuf::from));
    ensure!(!captures.is_empty(), "--merge-traces needs the folders that were given to -d");
    let parts = Parts::all() - Part::HsaCopies;
    let selection = Selection { parts, naming: naming(flags), ..Selection::default() };
    let base = flags.output.clone().unwrap_or_default().join("results");
    let options = v1::Options { base, detail: Detail::Stats, named: flags.output.clone() };
    let mut job = reading::open(&captures, Keep::All)?;
    job.read_all(Stage::Converting, Naming::default(), |trace| write(trace, &selection, &options))
}

fn naming(flags: &Flags) -> Naming {
    Naming {
        by_range: flags.roctx_rename,
        ..wavetap_engine::naming(false, flags.basenames == Some(true))
    }
}

fn detail(flags: &Flags, traced: Parts) -> Result<Detail> {
    let has_stats = flags.stats || !traced.is_empty();
    ensure!(
        !has_stats || flags.timestamp != Some(false),
        "statistics and traces need timestamps. Leave out --timestamp off"
    );
    Ok(match flags.timestamp {
        _ if has_stats => Detail::Stats,
        Some(true) => Detail::Timestamps,
        _ => Detail::Dispatches,
    })
}

/// rocprof insists on `.csv`, but published lines name the file that their authors were after.
fn base(flags: &Flags) -> Result<PathBuf> {
    let Some(output) = &flags.output else {
        let stem = flags.input.as_deref().and_then(Path::file_stem);
        return Ok(stem.unwrap_or("results".as_ref()).into());
    };
    let is_folder =
        output.file_name().is_none() || output.as_os_str().as_encoded_bytes().ends_with(b"/");
    ensure!(!is_folder, "-o {} is a folder. Add a name such as results.csv", output.display());
    let is_ours =
        |end: &OsStr| ["csv", "json", "db"].iter().any(|ours| end.eq_ignore_ascii_case(ours));
    Ok(if output.extension().is_some_and(is_ours) {
        output.with_extension("")
    } else {
        output.clone()
    })
}

fn of_this_rank(base: &Path) -> PathBuf {
    let rank = Rank::from_environment(|name| env::var(name).ok());
    let word = rank.map_or(process::id().to_string(), |rank| format!("rank{}", rank.index));
    Prefix(base.into()).file(&word)
}

/// A kernel gets its `DispatchNs` and its range from the call that launched it.
fn launches() -> TraceDomains {
    TraceDomain::RuntimeCalls | TraceDomain::DriverCalls
}

fn recording(flags: &Flags, selection: &Selection, output: &v1::Options) -> Result<Options> {
    let mut trace_domains = legacy::trace_domains(selection.parts);
    if output.detail > Detail::Dispatches {
        trace_domains |= launches();
    }
    if flags.roctx_rename {
        trace_domains |= launches() | TraceDomain::Markers;
    }
    if selection.parts.contains(Part::HipCalls) {
        trace_domains |= TraceDomain::Arguments;
    }
    Ok(Options {
        command: flags.command.clone(),
        trace_domains,
        schedule: flags.schedule()?,
        ..Options::default()
    })
}

fn write(trace: &dyn Source, selection: &Selection, output: &v1::Options) -> Result<()> {
    let (files, missing) = v1::write(&Renamed::new(trace), selection, output)?;
    files.iter().for_each(|file| text::tell(format_args!("Wrote {}", file.display())));
    missing.iter().for_each(|sentence| legacy::warn(sentence));
    legacy::warn_if_empty(trace);
    Ok(())
}
