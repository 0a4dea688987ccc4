//! rocprofv2's command line, and the variables that stand for it.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use clap::{CommandFactory, Parser, value_parser};
use wavetap_formats::legacy::v2::Plugin;
use wavetap_formats::legacy::{Part, Parts};
use wavetap_record::{Schedule, session};

use crate::legacy;

/// Short flags of two letters, which clap has no place for.
const SHORT: [(&str, &str); 4] = [
    ("-fi", "--flush-interval"),
    ("-tp", "--trace-period"),
    ("-ns", "--no-serialization"),
    ("-mt", "--test"),
];

const VARIABLES: [(&str, &str); 17] = [
    ("COUNTERS_PATH", "--input"),
    ("OUT_FILE_NAME", "--output-file-name"),
    ("OUTPUT_PATH", "--output-directory"),
    ("ROCPROFILER_TRUNCATE_KERNEL_PATH", "--basenames"),
    ("ROCPROFILER_HIP_API_TRACE", "--hip-api"),
    ("ROCPROFILER_HIP_ACTIVITY_TRACE", "--hip-activity"),
    ("ROCPROFILER_HSA_API_TRACE", "--hsa-api"),
    ("ROCPROFILER_HSA_ACTIVITY_TRACE", "--hsa-activity"),
    ("ROCPROFILER_ROCTX_TRACE", "--roctx-trace"),
    ("ROCPROFILER_KERNEL_TRACE", "--kernel-trace"),
    ("ROCPROFILER_PLUGIN_LIB", "--plugin"),
    ("ROCPROFILER_PLUGIN_LIB_VERSION", "--plugin-version"),
    ("ROCPROFILER_DISABLE_JSON_DATA_FLOWS", "--disable-json-data-flows"),
    ("ROCPROFILER_FLUSH_INTERVAL", "--flush-interval"),
    ("ROCPROFILER_TRACE_PERIOD", "--trace-period"),
    ("ROCPROFILER_NO_SERIALIZATION", "--no-serialization"),
    ("ROCPROFILER_ENABLE_ROCSYS", "--roc-sys"),
];

const LACKING: [(&str, &str); 3] = [
    ("ROCPROFILER_PC_SAMPLING", "PC sampling"),
    ("ROCPROFILER_INDIVIDUAL_XCC_MODE", "a row for each XCC"),
    ("ROCPROFILER_ENABLE_FLAME_GRAPH", "flame graphs"),
];

/// Profile a program, as AMD's rocprofv2 does
#[derive(Parser)]
#[command(name = "rocprofv2", args_override_self = true, arg_required_else_help = true)]
pub struct Flags {
    /// Print the version
    #[arg(long)]
    pub version: bool,
    /// List the GPUs' counters
    #[arg(long)]
    pub list_counters: bool,
    /// A run for each `pmc:` line, of the kernels that a `kernel:` line names
    #[arg(short, long, value_name = "FILE")]
    pub input: Option<PathBuf>,
    /// A part of each file's name [default: the pid]
    #[arg(short = 'o', long = "output-file-name", value_name = "NAME")]
    pub name: Option<OsString>,
    /// The files' folder
    #[arg(short = 'd', long = "output-directory", value_name = "DIR")]
    pub directory: Option<OsString>,
    /// Definitions of more counters
    #[arg(short, value_name = "FILE.xml")]
    pub metrics: Option<PathBuf>,
    /// Shorten kernels' names to the bare function's
    #[arg(long)]
    pub basenames: bool,
    /// Trace HIP's calls, or the CUDA runtime's
    #[arg(long)]
    hip_api: bool,
    /// That, and kernels and copies
    #[arg(long, visible_alias = "hip-trace")]
    hip_activity: bool,
    /// Trace HSA's calls, or the CUDA driver's
    #[arg(long)]
    hsa_api: bool,
    /// That, and copies
    #[arg(long, visible_alias = "hsa-trace")]
    hsa_activity: bool,
    /// Trace ROCTx and NVTX
    #[arg(long)]
    roctx_trace: bool,
    /// Trace kernels, with their sizes and registers
    #[arg(long)]
    kernel_trace: bool,
    /// --hip-trace, --hsa-trace and --roctx-trace
    #[arg(long)]
    sys_trace: bool,
    /// cli, file, perfetto, json or ctf [default: file with -o or -d, and otherwise cli]
    #[arg(long, value_name = "NAME", value_parser = plugin)]
    plugin: Option<Plugin>,
    /// With 1, the file of kernels has rocprof's columns
    #[arg(long, value_name = "1|2", value_parser = is_first_version)]
    plugin_version: Option<bool>,
    /// Leave the arrows from calls to their work out of the JSON
    #[arg(long)]
    disable_json_data_flows: bool,
    /// Record only in periods, which are in milliseconds. Also -tp
    #[arg(long, value_name = "DELAY:ACTIVE[:RESET]", value_parser = period)]
    pub trace_period: Option<Schedule>,
    /// Wait for `rocsys --session NAME start`
    #[arg(long, alias = "amd-sys", value_name = "NAME", value_parser = session::name)]
    pub roc_sys: Option<String>,
    /// Refused if there are counters. Also -ns
    #[arg(long)]
    pub no_serialization: bool,
    /// Write the files this often while the program runs. Also -fi
    #[arg(long, value_name = "MS", value_parser = value_parser!(u64).range(1..))]
    flush_interval: Option<u64>,
    /// No effect
    #[arg(long, value_name = "N")]
    tool_version: Option<u32>,
    #[arg(short, long, alias = "mem-test", hide = true)]
    pub test: bool,
    /// What librocprofiler_tool.so passes: the name that the program was started under
    #[arg(long, hide = true)]
    pub preloaded: Option<OsString>,
    /// The program and its arguments
    #[arg(trailing_var_arg = true, value_name = "PROGRAM")]
    pub command: Vec<OsString>,
}

impl Flags {
    /// A flag wins over its variable.
    pub fn read(arguments: &[OsString]) -> Result<Flags> {
        let mut words = vec![OsString::from("rocprofv2")];
        for (name, flag) in VARIABLES {
            let Some(value) = variable(name) else { continue };
            let word = match takes_value(flag) {
                true => [flag.into(), value].join("=".as_ref()),
                false if is_on(name) => flag.into(),
                false => continue,
            };
            Flags::try_parse_from([&words[0], &word]).map_err(|error| {
                let error = error.to_string();
                anyhow!(
                    "{name}: {}",
                    error.lines().next().unwrap_or_default().trim_start_matches("error: ")
                )
            })?;
            words.push(word);
        }
        let own = own_words(arguments);
        let rest = arguments[1 + own.len()..].iter().cloned();
        let flags = Flags::try_parse_from(words.into_iter().chain(own).chain(rest))?;
        match LACKING.into_iter().find(|(name, _)| is_on(name)) {
            Some((name, what)) => {
                bail!("{name} asks for {what}, which this command lacks. Unset it")
            }
            None => Ok(flags),
        }
    }

    /// Kernels, if it asks for nothing.
    pub fn traced(&self) -> Parts {
        let hip = self.hip_activity || self.sys_trace;
        let hsa = self.hsa_activity || self.sys_trace;
        let parts = [
            (self.kernel_trace, Part::Dispatches),
            (self.hip_api || hip, Part::HipCalls),
            (hip, Part::HipWork),
            (self.hsa_api || hsa, Part::HsaCalls),
            (hsa, Part::HsaCopies),
            (self.roctx_trace || self.sys_trace, Part::Markers),
        ];
        let parts = Parts::from_iter(
            parts.into_iter().filter_map(|(is_asked, part)| is_asked.then_some(part)),
        );
        if parts.is_empty() { Part::Dispatches.into() } else { parts }
    }

    /// Lines that have been printed can't be written again.
    pub fn flush_interval(&self) -> Option<Duration> {
        self.flush_interval.filter(|_| self.plugin() != Plugin::Cli).map(Duration::from_millis)
    }

    pub fn has_output(&self) -> bool {
        self.name.is_some() || self.directory.is_some()
    }

    pub fn plugin(&self) -> Plugin {
        let file = Plugin::File { is_first_layout: false };
        match self.plugin.unwrap_or(if self.has_output() { file } else { Plugin::Cli }) {
            Plugin::File { is_first_layout } => {
                Plugin::File { is_first_layout: self.plugin_version.unwrap_or(is_first_layout) }
            }
            Plugin::Json { .. } => Plugin::Json { has_flows: !self.disable_json_data_flows },
            other => other,
        }
    }
}

pub fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

fn is_on(name: &str) -> bool {
    variable(name).is_some_and(|value| {
        !["0", "off", "no", "false"].iter().any(|no| value.eq_ignore_ascii_case(no))
    })
}

/// Those between the command's name and the program, with the long names of [`SHORT`] flags.
pub fn own_words(arguments: &[OsString]) -> Vec<OsString> {
    let mut words = arguments.iter().skip(1);
    let mut own = Vec::new();
    while let Some(word) = words.next().and_then(|word| word.to_str()) {
        if !word.starts_with('-') || word == "--" {
            break;
        }
        let flag = SHORT.iter().find(|(short, _)| *short == word).map_or(word, |(_, long)| long);
        own.push(flag.into());
        own.extend(takes_value(flag).then(|| words.next().cloned()).flatten());
    }
    own
}

fn takes_value(flag: &str) -> bool {
    Flags::command().get_arguments().filter(|it| it.get_action().takes_values()).any(|argument| {
        let longs =
            argument.get_long().into_iter().chain(argument.get_all_aliases().unwrap_or_default());
        let short = argument.get_short().map(|letter| format!("-{letter}"));
        longs.map(|long| format!("--{long}")).chain(short).any(|name| name == flag)
    })
}

/// `file`, or as the variable has it, `libfile_plugin.so.1`.
fn plugin(word: &str) -> Result<Plugin> {
    let word = word.rsplit('/').next().unwrap_or(word).to_lowercase();
    let library = word.strip_prefix("lib").and_then(|rest| rest.split_once("_plugin.so"));
    let (name, version) = library.unwrap_or((&word, ""));
    Ok(match name {
        "cli" => Plugin::Cli,
        "file" => Plugin::File { is_first_layout: version.starts_with(".1") },
        "perfetto" => Plugin::Perfetto,
        "json" => Plugin::Json { has_flows: true },
        "ctf" => Plugin::Ctf,
        "att" => bail!("it asks for thread trace, which wavetap lacks. Use AMD's rocprofv3 --att"),
        _ => bail!("give cli, file, perfetto, json or ctf"),
    })
}

fn is_first_version(word: &str) -> Result<bool> {
    match word.trim_start_matches('.') {
        version @ ("1" | "2") => Ok(version == "1"),
        _ => bail!("give 1 or 2"),
    }
}

fn period(text: &str) -> Result<Schedule> {
    let nanos = |millis: &str| millis.parse::<u64>().ok()?.checked_mul(1_000_000);
    let times = text.trim_end_matches(':').split(':').map(nanos).collect::<Option<Vec<_>>>();
    let times = times.filter(|times| (2..=3).contains(&times.len()));
    let times = times.context("give two or three numbers of milliseconds, as in 1000:100:500")?;
    legacy::periods(times[0], times[1], times.get(2).copied())
}
