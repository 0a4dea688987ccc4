//! One pass, checked and in wavetap's own terms.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use serde_json::{Map, Value as Json};
use wavetap_formats::output::{Launch, Template};
use wavetap_formats::{AgentIndex, Format, Options, SummaryOptions};
use wavetap_frontend::intervals::Intervals;
use wavetap_model::Naming;
use wavetap_model::{Kind, Kinds};
use wavetap_record::{Control, Period, Schedule, TraceDomain, TraceDomains};

use super::attach::Attach;
use super::console::Console;
use super::counters::Counters;
use super::handover::Handover;
use super::passes::Pass;
use super::selection::{self, JobPosition};
use super::settings::Settings;
use super::summaries::Summaries;
use super::value::{Value, ValueKind};
use super::{log, rules, tracing, variables};

/// What to record and to write in one pass.
pub struct Plan {
    pub settings: Settings,
    pub folder: Option<String>,
    /// What is to be written. More may have to be recorded.
    pub trace_domains: TraceDomains,
    /// Those of graph launches and barriers that have their own flag, and are not merely implied.
    pub named_kinds: Kinds,
    pub schedule: Schedule,
    pub place: JobPosition,
    pub output: Options,
    /// Where text goes, if not into files.
    pub console: Option<Console>,
    /// Where the capture is kept until it has been converted.
    pub capture_folder: PathBuf,
    pub summaries: Option<Summaries>,
    pub handover: Option<Handover>,
    counters: Option<Counters>,
    pub attach: Option<Attach>,
    /// The name that the program was started under, if the preloaded library has started us.
    pub program_name: Option<OsString>,
    /// Whether all that is left to trace is what `-r` and `-s` have come to imply since ROCm 7.0.
    has_only_extras: bool,
}

impl Plan {
    pub fn new(pass: Pass, has_other_passes: bool, launch: &Launch) -> Result<Plan> {
        let Pass { mut settings, folder } = pass;
        log::follow(&settings);
        rules::apply(&mut settings, has_other_passes)?;
        let flags = [("hip-graph-trace", Kind::GraphLaunch), ("hip-event-trace", Kind::Barrier)];
        let named_kinds = flags.iter().filter(|it| settings.has(it.0)).map(|it| it.1).collect();
        let names_extras = tracing::names_extras(&settings);
        tracing::imply(&mut settings);
        settings.parse("kernel-iteration-range", Intervals::parse)?;

        let trace_domains = tracing::trace_domains(&settings)?;
        let handover = Handover::of(&settings);
        let output = output(&settings, trace_domains, launch);
        let console = settings.path("output-directory").and_then(Console::named);
        let capture_folder = match env::var_os("ROCPROF_TMPDIR").filter(|path| !path.is_empty()) {
            Some(path) => {
                let directory = Template::at_launch(path, launch);
                Options { directory, prefix: Template::default(), ..output.clone() }.fixed_folder()
            }
            None if console.is_some() => PathBuf::new(),
            None => output.fixed_folder(),
        };
        Ok(Plan {
            schedule: selection::schedule(&settings)?,
            place: JobPosition::of(&settings)?,
            summaries: Summaries::of(&settings)?,
            // AMD's tool has its own dialect of regular expressions.
            counters: if handover.is_none() { Counters::of(&settings)? } else { None },
            attach: Attach::of(&settings),
            program_name: None,
            has_only_extras: !names_extras && tracing::are_extras(trace_domains),
            settings,
            folder,
            trace_domains,
            named_kinds,
            output,
            console,
            capture_folder,
            handover,
        })
    }

    /// For a pass that is about to run a program.
    pub fn check_that_it_collects(&self) -> Result<()> {
        let traces = !self.trace_domains.is_empty();
        if traces && !self.has_only_extras || self.counters.is_some() || self.handover.is_some() {
            return Ok(());
        }
        const ADVICE: &str = "Add a flag such as --kernel-trace";
        let reports = ["stats", "summary", "summary-per-domain", "summary-groups"];
        if let Some(origin) = reports.iter().find_map(|name| self.settings.asked(name)) {
            bail!("{origin} needs something to trace. {ADVICE}");
        }
        if traces {
            return Ok(());
        }
        let strict =
            env::var_os("ROCPROFILER_CI").and_then(|word| ValueKind::Switch.read(&word).ok());
        ensure!(strict != Some(vec![Value::Switch(true)]), "no tracing option was given. {ADVICE}");
        log::warn(format_args!(
            "no tracing option was given, so nothing will be recorded. {ADVICE}."
        ));
        Ok(())
    }

    /// Whether kernels are recorded only for the sake of their counters.
    pub fn has_only_counted_kernels(&self) -> bool {
        self.counters.is_some() && !self.trace_domains.contains(TraceDomain::Kernels)
    }

    /// Whether it counts only some kernels.
    pub fn chooses_kernels(&self) -> bool {
        let filters = ["kernel-include-regex", "kernel-exclude-regex", "kernel-iteration-range"];
        filters.iter().any(|name| self.settings.has(name))
    }

    /// Fails if it asks for what wavetap can't do.
    pub fn check_that_it_can_run(&self) -> Result<()> {
        tracing::refuse_what_we_lack(&self.settings)?;
        self.counters.iter().try_for_each(|counters| counters.prepare(self.output.naming))
    }

    pub fn recording(&self, command: &[OsString]) -> wavetap_record::Options {
        let mut trace_domains = self.trace_domains;
        if trace_domains.contains(TraceDomain::RuntimeCalls)
            && !self.output.formats.is_disjoint(Format::Rocpd | Format::Json)
        {
            trace_domains |= TraceDomain::Arguments;
        }
        let mut variables = variables::for_program(&self.settings);
        if let Some(counters) = &self.counters {
            trace_domains |= TraceDomain::Kernels;
            variables.extend(counters.variable());
        }
        // A kernel is tied to its range by the call that launched it.
        if self.output.naming.by_range {
            trace_domains |=
                TraceDomain::Markers | TraceDomain::RuntimeCalls | TraceDomain::DriverCalls;
        }
        // rocprofv3 hears of pauses only where it follows ROCTx.
        let follows_roctx = self.trace_domains.contains(TraceDomain::Markers)
            || matches!(self.schedule, Schedule::Regions { .. });
        wavetap_record::Options {
            command: command.into(),
            name: self.program_name.clone(),
            control: Control { ignores_pauses: !follows_roctx, ..Control::default() },
            trace_domains,
            schedule: self.schedule.clone(),
            preload: self.settings.values("preload").iter().map(Value::to_word).collect(),
            variables,
        }
    }

    /// Its settings under the keys of job files, and what was made of those that need parsing.
    pub fn config(&self) -> Map<String, Json> {
        let mut config = self.settings.to_json();
        let periods = match &self.schedule {
            Schedule::Periods(periods) => Some(periods.iter().map(Period::to_string).collect()),
            _ => None,
        };
        let parsed = [
            ("periods_nsec", periods),
            ("counters", self.counters.as_ref().map(Counters::to_json)),
            ("attach", self.attach.as_ref().map(Attach::to_json)),
        ];
        config.extend(parsed.into_iter().filter_map(|(key, value)| Some((key.into(), value?))));
        config
    }
}

fn output(settings: &Settings, trace_domains: TraceDomains, launch: &Launch) -> Options {
    let template = |name| settings.path(name).map(|text| Template::at_launch(text, launch));
    let formats = settings.texts("output-format");
    let formats =
        formats.iter().filter_map(|name| wavetap_engine::Format::from_str(name, false).ok());
    let formats = wavetap_engine::formats(&Vec::from_iter(formats));
    let naming =
        wavetap_engine::naming(settings.has("mangled-kernels"), settings.has("truncate-kernels"));
    let by_range = settings.has("kernel-rename") && trace_domains.contains(TraceDomain::Kernels);
    Options {
        formats: if formats.is_empty() { Format::Rocpd.into() } else { formats },
        directory: template("output-directory").unwrap_or_default(),
        prefix: template("output-file").unwrap_or(Template::host_and_pid()),
        is_named: settings.has("output-file"),
        naming: Naming { by_range, ..naming },
        agent_index: match settings.text("agent-index").as_deref() {
            Some("absolute") => AgentIndex::Absolute,
            Some("type-relative") => AgentIndex::TypeRelative,
            _ => AgentIndex::Relative,
        },
        group_by_queue: settings.has("group-by-queue"),
        kernel_trace: trace_domains.contains(TraceDomain::Kernels),
        stats: settings.has("stats"),
        summaries: SummaryOptions {
            is_overall: settings.has("summary"),
            is_per_domain: settings.has("summary-per-domain"),
            groups: settings.texts("summary-groups"),
            unit: settings.text("summary-units"),
            file: settings.text("summary-output-file"),
        },
        ..Options::default()
    }
}
