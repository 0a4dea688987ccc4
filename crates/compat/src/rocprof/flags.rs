//! rocprof's command line, and its file of defaults.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::builder::BoolishValueParser as OnOff;
use clap::{Parser, value_parser};
use wavetap_formats::legacy::{Part, Parts};
use wavetap_record::Schedule;

use crate::legacy::{self, xml};

const DEFAULTS: &str = "rpl_rc.xml";

/// Profile a program, as AMD's rocprof does
#[derive(Parser)]
#[command(name = "rocprof", args_override_self = true, arg_required_else_help = true)]
pub struct Flags {
    /// Print the version
    #[arg(long)]
    pub version: bool,
    /// With 2, be rocprofv2
    #[arg(long, value_name = "1|2", value_parser = value_parser!(u8).range(1..=2))]
    pub tool_version: Option<u8>,
    /// List the hardware's counters
    #[arg(long)]
    pub list_basic: bool,
    /// List the counters that are derived from those
    #[arg(long)]
    pub list_derived: bool,
    /// Counters and filters, as text or XML
    #[arg(short, value_name = "FILE")]
    pub input: Option<PathBuf>,
    /// The kernels' file, which the others are named after [default: the input's name, or results.csv]
    #[arg(short, value_name = "NAME.csv")]
    pub output: Option<PathBuf>,
    /// Keep the capture, in this folder
    #[arg(short, value_name = "DIR")]
    pub data: Option<PathBuf>,
    /// Where the capture is until the files are written [default: beside them]
    #[arg(short, value_name = "DIR")]
    pub temporary: Option<PathBuf>,
    /// Definitions of more counters
    #[arg(short, value_name = "FILE.xml")]
    pub metrics: Option<PathBuf>,
    /// Shorten kernels' names to the bare function's
    #[arg(long, value_name = "on|off", value_parser = OnOff::new())]
    pub basenames: Option<bool>,
    /// Give kernels' times
    #[arg(long, value_name = "on|off", value_parser = OnOff::new())]
    pub timestamp: Option<bool>,
    /// Also write statistics, a timeline and a database
    #[arg(long)]
    pub stats: bool,
    /// Trace HIP's calls, kernels and copies, or the CUDA runtime's
    #[arg(long)]
    hip_trace: bool,
    /// Trace HSA's calls and copies, or the CUDA driver's
    #[arg(long)]
    hsa_trace: bool,
    /// --hip-trace, and HSA's calls
    #[arg(long)]
    sys_trace: bool,
    /// Trace ROCTx and NVTX
    #[arg(long)]
    roctx_trace: bool,
    /// Name kernels after the ranges that they were launched in
    #[arg(long)]
    pub roctx_rename: bool,
    /// With off, record nothing until roctxProfilerResume(0)
    #[arg(long, value_name = "on|off", value_parser = OnOff::new())]
    trace_start: Option<bool>,
    /// Record only in periods, as in 10s:500ms:1m
    #[arg(long, value_name = "DELAY:LENGTH:RATE", value_parser = period)]
    trace_period: Option<Schedule>,
    /// Also give the counters that others are derived from
    #[arg(long)]
    pub verbose: bool,
    /// Write the files of the captures that -d kept, which follow in place of a program, into the folder -o
    #[arg(long)]
    pub merge_traces: bool,
    /// Refused if there are counters
    #[arg(long)]
    pub parallel_kernels: bool,
    /// Refused if off
    #[arg(long, value_name = "on|off", value_parser = OnOff::new())]
    pub cmd_qts: Option<bool>,
    /// No effect: the capture is flushed every 100 ms
    #[arg(long, value_name = "TIME", value_parser = nanos)]
    flush_rate: Option<u64>,
    /// No effect
    #[arg(long, value_name = "on|off", value_parser = OnOff::new())]
    ctx_wait: Option<bool>,
    /// No effect
    #[arg(long, value_name = "N")]
    ctx_limit: Option<u32>,
    /// No effect
    #[arg(long, value_name = "SECONDS")]
    heartbeat: Option<u32>,
    /// No effect
    #[arg(long, value_name = "on|off", value_parser = OnOff::new())]
    obj_tracking: Option<bool>,
    /// The program and its arguments
    #[arg(trailing_var_arg = true, value_name = "PROGRAM")]
    pub command: Vec<OsString>,
}

impl Flags {
    pub fn traced(&self) -> Parts {
        let parts = [
            (self.hip_trace || self.sys_trace, Part::HipCalls | Part::HipWork),
            (self.hsa_trace, Part::HsaCalls | Part::HsaCopies),
            (self.sys_trace, Part::HsaCalls.into()),
            (self.roctx_trace, Part::Markers.into()),
        ];
        parts.into_iter().filter(|&(is_asked, _)| is_asked).flat_map(|(_, parts)| parts).collect()
    }

    pub fn schedule(&self) -> Result<Schedule> {
        match (self.trace_start, &self.trace_period) {
            (Some(false), Some(_)) => {
                bail!("--trace-start off and --trace-period conflict. Leave one out")
            }
            (Some(false), None) => Ok(Schedule::Regions { counted: false }),
            (_, periods) => Ok(periods.clone().unwrap_or_default()),
        }
    }

    /// From the working folder, or else the home.
    pub fn add_defaults(&mut self) -> Result<()> {
        let folders = [PathBuf::new()].into_iter().chain(env::var_os("HOME").map(PathBuf::from));
        let path = folders.map(|folder| folder.join(DEFAULTS)).find(|path| path.is_file());
        let Some(path) = path else { return Ok(()) };
        for element in xml::read(&path)?.elements.iter().filter(|it| it.name == "defaults") {
            let read = |name| match element.get(name).map(str::to_lowercase).as_deref() {
                None => Ok(None),
                Some(word @ ("on" | "off")) => Ok(Some(word == "on")),
                Some(word) => bail!("{}: {name} is {word:?}. Write on or off", element.place),
            };
            self.basenames = self.basenames.or(read("basenames")?);
            // Only the command line's `off` conflicts with statistics.
            self.timestamp = self.timestamp.or(read("timestamp")?.filter(|&is_on| is_on));
        }
        Ok(())
    }
}

fn period(text: &str) -> Result<Schedule> {
    let [delay, length, rate] = Vec::from_iter(text.split(':'))[..] else {
        bail!("give three times, as in 10s:500ms:1m");
    };
    legacy::periods(nanos(delay)?, nanos(length)?, Some(nanos(rate)?))
}

fn nanos(text: &str) -> Result<u64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let units = [("us", 1_000), ("ms", 1_000_000), ("s", 1_000_000_000), ("m", 60_000_000_000)];
    let unit = units.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(unit));
    let nanos = unit.and_then(|(_, unit)| number.parse::<u64>().ok()?.checked_mul(unit));
    nanos.with_context(|| format!("{text:?} is not a whole number followed by m, s, ms or us"))
}
