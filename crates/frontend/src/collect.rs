//! From flags to what each run of a program is asked to count and sample.

use std::ffi::OsString;
use std::fs;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use clap::{ArgGroup, Args, value_parser};
use regex_lite::Regex;
use wavetap_counters::{Fit, Library, RequestedCounter, blocks};
use wavetap_devices::{Agent, Machine};
use wavetap_model::{Catalog, Kind, Source};
use wavetap_record::{Destination, Files, Options, Outcome, TraceDomain, without_signals};
use wavetap_wire::counters::{COLLECTIVES_VARIABLE, Filter, PASS_VARIABLE, Request, Sampling};

use crate::intervals::Intervals;
use crate::offers::{self, Definitions};
use crate::{machine, text};

#[derive(Args, Default)]
#[command(next_help_heading = "Counters and samples")]
#[command(group = ArgGroup::new("measured").args(["pmc", "pc_sampling"]))]
#[command(mut_arg("extra_counters", |flag| flag.requires("pmc")))]
pub struct Collect {
    /// Count these for each kernel, in as many runs as they need. `overview` says what holds it back
    #[arg(long, value_name = "NAME", num_args = 1..)]
    pmc: Vec<String>,
    /// Run only once, and let the passes take turns of this many dispatches
    #[arg(long, value_name = "N", requires = "pmc", value_parser = value_parser!(u64).range(1..))]
    pmc_rotate: Option<u64>,
    /// Count all that each GPU does, not each kernel, and read it this often, such as 10ms (AMD)
    #[arg(long, value_name = "TIME", requires = "pmc", value_parser = period)]
    #[arg(conflicts_with_all = ["kernel_include_regex", "kernel_exclude_regex", "kernel_iteration_range"])]
    pmc_period: Option<Duration>,
    #[command(flatten)]
    definitions: Definitions,
    /// Sample where in their code kernels are, and why they wait (NVIDIA)
    #[arg(long)]
    pc_sampling: bool,
    /// The cycles between samples, which is a power of two
    #[arg(long, value_name = "CYCLES", requires = "pc_sampling")]
    pc_sampling_interval: Option<u64>,
    /// Only kernels whose names have a match of this
    #[arg(long, value_name = "REGEX", requires = "measured", value_parser = pattern)]
    kernel_include_regex: Option<String>,
    /// Not kernels whose names have a match of this
    #[arg(long, value_name = "REGEX", requires = "measured", value_parser = pattern)]
    kernel_exclude_regex: Option<String>,
    /// Only these launches of each kernel, as in 1,5-8
    #[arg(long, value_name = "RANGES", requires = "measured")]
    #[arg(value_parser = |text: &str| Intervals::parse(&[text.into()]))]
    kernel_iteration_range: Option<Intervals>,
    /// Also the kernels of NCCL, RCCL and their like, which wait for one another and may then hang
    #[arg(long, requires = "measured")]
    include_collectives: bool,
}

impl Collect {
    fn is_asked(&self) -> bool {
        !self.pmc.is_empty() || self.pc_sampling
    }

    /// The options of each run, of which there is at least one.
    pub fn runs(&self, options: Options) -> Result<Vec<Options>> {
        if !self.is_asked() {
            return Ok(vec![options]);
        }
        let request = self.request()?;
        let passes = if self.pmc_rotate.is_some() { vec![request] } else { request.passes() };
        let run = |(pass, number): (&Request, u32)| {
            let mut options = options.clone();
            options.trace_domains |= TraceDomain::Kernels;
            options.variables.extend([variable(pass)?, (PASS_VARIABLE, number.to_string().into())]);
            options
                .variables
                .extend(self.include_collectives.then(|| (COLLECTIVES_VARIABLE, "1".into())));
            Ok(options)
        };
        passes.iter().zip(1..).map(run).collect()
    }

    pub fn warn_if_empty(&self, files: &Files) {
        let has_patterns =
            self.kernel_include_regex.is_some() || self.kernel_exclude_regex.is_some();
        if (has_patterns || self.kernel_iteration_range.is_some())
            && let Some(why) = files.open().ok().and_then(|trace| silence(trace.catalog()))
        {
            text::tell(format_args!("warning: {why}"));
        }
    }

    fn request(&self) -> Result<Request> {
        let machine = machine()?;
        let asked = RequestedCounter::list(&self.pmc)?;
        ensure!(
            self.pc_sampling || !asked.is_empty(),
            "--pmc names no counter. Try --pmc overview"
        );
        let mut request = plan(&machine, &self.definitions.library()?, &[asked], Fit::Split)?;
        request.turn = self.pmc_rotate.unwrap_or(1);
        request.period = self.pmc_period.map(|period| period.as_nanos() as u64);
        request.sampling = self.pc_sampling.then(|| self.sampling(&machine)).transpose()?;
        request.filter = Filter {
            include: self.kernel_include_regex.clone(),
            exclude: self.kernel_exclude_regex.clone(),
            iterations: self.kernel_iteration_range.iter().flat_map(Intervals::ends).collect(),
            ..Filter::default()
        };
        let has_amd = machine.gpus().any(|gpu| gpu.device.vendor == "AMD");
        ensure!(request.period.is_none() || has_amd, "--pmc-period needs one of AMD's GPUs");
        Ok(request)
    }

    fn sampling(&self, machine: &Machine) -> Result<Sampling> {
        let Some(offered) = machine.gpus().find_map(|gpu| offers::sampling_cycles(&gpu.device))
        else {
            return Err(anyhow!("{}. On AMD's, use `wavetap rocprofv3`", offers::NO_SAMPLING));
        };
        let cycles = self.pc_sampling_interval;
        ensure!(
            cycles.is_none_or(|cycles| cycles.is_power_of_two() && offered.contains(&cycles)),
            "--pc-sampling-interval takes a power of two from {} to {}",
            offered.start(),
            offered.end()
        );
        Ok(Sampling { cycles })
    }
}

/// Runs each into one capture, until one fails or a signal asks to stop.
pub fn record(runs: &[Options], destination: Destination) -> Result<Outcome> {
    let run = |number: usize, destination| {
        if runs.len() > 1 {
            text::tell(format_args!("Pass {number} of {}.", runs.len()));
        }
        wavetap_record::record(&runs[number - 1], destination, |message| text::tell(message))
    };
    let mut outcome = run(1, destination)?;
    for number in 2..=runs.len() {
        if !outcome.status.success() || outcome.was_asked_to_stop || outcome.write_error.is_some() {
            text::tell(format_args!("warning: pass {number} and any after it were not run."));
            break;
        }
        outcome = run(number, Destination::after(&outcome.files)?)?;
    }
    Ok(outcome)
}

fn period(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_millis(1)..=Duration::from_hours(24);
    Some(text::parse_some_time(text)?)
        .filter(|time| allowed.contains(time))
        .ok_or("give a time from 1ms to 24h")
}

/// Checks a pattern with the engine that the profiled process has.
pub fn pattern(text: &str) -> Result<String> {
    regex(text).map(|_| text.into())
}

pub fn regex(text: &str) -> Result<Regex> {
    Regex::new(text).map_err(|cause| anyhow!("{text:?} is not a regular expression: {cause}"))
}

/// For a run that was to measure only some kernels.
pub fn silence(catalog: &Catalog) -> Option<&'static str> {
    let is_measured = wavetap_engine::counters::KINDS.into_iter().any(|kind| catalog.has(kind));
    (catalog.has(Kind::Kernel) && !is_measured).then_some(
        "Kernels ran, but none was measured. Check the patterns against their names, and the \
         range against their launches, which count from 1. Collectives are measured only with \
         --include-collectives, or WAVETAP_COUNT_COLLECTIVES=1.",
    )
}

/// CUDA's driver starts threads.
pub fn machine() -> Result<Machine> {
    without_signals(|| machine::machine(None))?
}

/// For the GPUs that a program would see.
pub fn plan(
    machine: &Machine,
    library: &Library,
    sets: &[Vec<RequestedCounter>],
    fit: Fit,
) -> Result<Request> {
    let number =
        |gpu: &Agent| gpu.ordinal.filter(|_| gpu.device.vendor != "AMD").unwrap_or(gpu.device.id.0);
    let visible = || machine.gpus().filter(|gpu| gpu.is_visible);
    let gpus = Vec::from_iter(visible().map(|gpu| (&gpu.device, number(gpu))));
    let (request, mut warnings) = wavetap_counters::plan(library, &gpus, sets, fit)?;
    warnings.extend(visible().filter(|_| !request.groups.is_empty()).filter_map(power_warning));
    warnings.iter().for_each(|warning| text::tell(format_args!("warning: {warning}")));
    Ok(request)
}

/// RDNA turns the clocks of many counters off to save power, and they then read as 0.
fn power_warning(Agent { device, .. }: &Agent) -> Option<String> {
    let minor = device.properties.get("drm_render_minor")?;
    let file = format!("/sys/class/drm/renderD{minor}/device/power_dpm_force_performance_level");
    let is_rdna = ["gfx11", "gfx12"].contains(&blocks::family(&device.name));
    (is_rdna && fs::read_to_string(&file).ok()?.trim() == "auto").then(|| {
        let gpu = device.kind_index;
        format!(
            "Many counters of GPU {gpu} read as 0 until root writes profile_standard to {file}."
        )
    })
}

pub fn variable(request: &Request) -> Result<(&'static str, OsString)> {
    let (name, value) = request.to_environment();
    ensure!(
        value.len() <= Request::MAX_BYTES,
        "there are too many counters for one run. Ask for fewer"
    );
    Ok((name, value.into()))
}
