//! `wavetap doctor`. Where it can, it tries a thing instead of looking for signs of it.
//!
//! No vendor's library is loaded here. That happens in [`probe`]s, which may crash or hang.

mod amd;
mod finding;
mod host;
mod nvidia;
mod probe;
mod rivals;
mod system;
mod trial;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process;
use std::time::Duration;

use anyhow::Result;
use clap::{Args, ValueEnum};
use serde_json::json;
use wavetap_formats::output::write_text;

use finding::{Finding, Findings};
use trial::Trials;
use wavetap_frontend::progress::Interrupts;
use wavetap_frontend::text;

/// Check what can be recorded on this machine, and say how to mend what can't
///
/// The exit status is 1 if nothing can be recorded, or if there are GPUs and none of them can.
#[derive(Args)]
pub struct Doctor {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// The same choice, as rocprofv3 --doctor makes it
    #[arg(long, ignore_case = true, conflicts_with = "json")]
    format: Option<Format>,
    /// Write the report to this file instead
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// How long a driver may take to start before it counts as hung
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = text::parse_some_time)]
    timeout: Duration,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Doctor {
    pub fn run(self) -> Result<()> {
        if let Some(probe) = probe::Probe::asked_for() {
            probe.run();
        }
        let report = Report::of_machine(&Trials { timeout: self.timeout });
        let is_json = self.json || self.format == Some(Format::Json);
        let text = if is_json { report.as_json() } else { report.as_text() };
        let printed = match self.output {
            Some(path) => {
                let _interrupts = Interrupts::hold()?;
                write_text(path, text).map(|_| Ok(()))?
            }
            None => io::stdout().write_all(text.as_bytes()),
        };
        if !report.can_record {
            process::exit(1);
        }
        Ok(printed?)
    }
}

struct Report {
    findings: Vec<Finding>,
    can_record: bool,
    /// The vendors whose GPUs were recorded.
    recorded: Vec<&'static str>,
}

impl Report {
    fn of_machine(trials: &Trials) -> Report {
        let mut findings = Findings::default();
        let mut vendors = Vec::new();
        let host_works = host::check(&mut findings, trials);
        // Otherwise every trial of a GPU would fail for the same cause.
        if host_works {
            let packages = system::python_packages(trials);
            vendors
                .extend(amd::check(&mut findings, trials, &packages).map(|works| ("AMD", works)));
            vendors.extend(
                nvidia::check(&mut findings, trials, &packages).map(|works| ("NVIDIA", works)),
            );
            if vendors.is_empty() {
                let remedy = "Record on a machine that has one. Traces can be read on this one.";
                findings.warning("GPU", "There is none of AMD's or NVIDIA's.", remedy);
            }
        }
        rivals::check(&mut findings);
        let recorded: Vec<_> =
            vendors.iter().filter_map(|&(vendor, works)| works.then_some(vendor)).collect();
        let can_record = host_works && (vendors.is_empty() || !recorded.is_empty());
        Report { findings: findings.0, can_record, recorded }
    }

    fn verdict(&self) -> String {
        match (self.can_record, self.recorded.join(" and ").as_str()) {
            (false, _) => "Recording will not work until the problems above are mended.".into(),
            (true, "") => "Recording works, but only of ranges on the host.".into(),
            (true, vendors) => format!("Recording works, on {vendors} GPUs."),
        }
    }

    fn as_text(&self) -> String {
        let findings: String = self.findings.iter().map(Finding::to_string).collect();
        format!("{findings}\n{}\n", self.verdict())
    }

    fn as_json(&self) -> String {
        let Report { findings, can_record, recorded } = self;
        format!(
            "{:#}\n",
            json!({ "can_record": can_record, "vendors": recorded, "findings": findings })
        )
    }
}
