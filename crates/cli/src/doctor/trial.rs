//! Runs a probe, plainly or under `wavetap record`, and outlives whatever happens to it.

use std::io::{Read, Seek};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, anyhow, bail, ensure};
use nix::sys::signal::Signal;
use wavetap_formats::input::Scratch;
use wavetap_frontend::progress::{self, Interrupts};
use wavetap_model::{Kinds, Source};

use super::probe::{self, Probe};

/// Of what a process printed, since one that has gone wrong may never stop.
const MOST_BYTES: u64 = 1 << 20;

/// Runs probes, each under a time limit.
pub struct Trials {
    pub timeout: Duration,
}

/// What a process printed, and how it went.
pub struct Trial {
    pub output: String,
    pub result: Result<()>,
}

impl Trial {
    pub fn said(&self, key: &str) -> Option<&str> {
        said(&self.output, key)
    }

    pub fn version(&self) -> Option<u32> {
        self.said("version")?.parse().ok()
    }
}

/// How a probe fared under `wavetap record`, and what its capture says.
pub struct Recording {
    pub trial: Trial,
    /// The GPU libraries that were traced.
    pub runtimes: String,
    pub warnings: Vec<String>,
}

impl Trials {
    pub fn probe(&self, probe: &Probe) -> Trial {
        self.run(wavetap().arg("doctor").env(probe::VARIABLE, probe.name()))
    }

    /// Fails unless an event of one of `kinds` is in the capture.
    pub fn record(&self, probe: &Probe, cupti: Option<&Path>, kinds: Kinds) -> Result<Recording> {
        let folder = Scratch::create().context(NO_TEMPORARY_FOLDER)?;
        let capture = folder.path().join("probe.wavetap");
        let mut command = wavetap();
        command.args(["record", "--quiet", "--output"]).arg(&capture);
        command.arg("--").arg(env::current_exe()?).arg("doctor").env(probe::VARIABLE, probe.name());
        let trial = self.run(command.envs(cupti.map(|path| ("WAVETAP_CUPTI", path))));
        trial.result.as_ref().map_err(|error| anyhow!("{error:#}"))?;
        let trace = wavetap_formats::open(&[&capture])?;
        let processes = &trace.catalog().processes;
        let warnings = trace.catalog().missing();
        if processes.iter().all(|process| kinds.iter().all(|kind| process.kept(kind) == 0)) {
            ensure!(!warnings.is_empty(), "nothing was recorded");
            bail!("{}", warnings.join(" ").trim_end_matches('.'));
        }
        let runtimes: Vec<_> =
            processes.iter().flat_map(|process| process.runtimes.clone()).collect();
        Ok(Recording { trial, runtimes: runtimes.join(", "), warnings })
    }

    pub fn run(&self, command: &mut Command) -> Trial {
        let mut output = Vec::new();
        let status = self.finish(command, &mut output);
        let output = String::from_utf8_lossy(&output).into_owned();
        Trial { result: status.and_then(|status| judge(status, &output)), output }
    }

    /// The output goes through a file, since whatever the process starts could hold a pipe open.
    fn finish(&self, command: &mut Command, output: &mut Vec<u8>) -> Result<ExitStatus> {
        let mut file = tempfile::tempfile().context(NO_TEMPORARY_FOLDER)?;
        command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file.try_clone()?);
        let mut child = command.spawn()?;
        let start = Instant::now();
        // After Ctrl-C a recorder still writes its capture, which can be removed only afterwards.
        let interrupts = Interrupts::hold()?;
        let mut limit = self.timeout;
        while child.try_wait()?.is_none() && start.elapsed() < limit {
            if interrupts.has_come() {
                limit = limit.min(start.elapsed() + TIME_TO_STOP);
            }
            thread::sleep(Duration::from_millis(5));
        }
        progress::end_if_interrupted();
        // One that is stuck in a driver can't die either, so it is not waited for.
        let status = child.try_wait()?.ok_or_else(|| {
            let _ = child.kill();
            anyhow!("it hung, and was ended after {} s", self.timeout.as_secs_f64())
        });
        file.rewind()?;
        file.take(MOST_BYTES).read_to_end(output)?;
        status
    }
}

const TIME_TO_STOP: Duration = Duration::from_secs(1);
const NO_TEMPORARY_FOLDER: &str = "no temporary file can be made (set TMPDIR to a folder for them)";

fn wavetap() -> Command {
    Command::new(env::current_exe().unwrap_or_else(|_| "/proc/self/exe".into()))
}

fn said<'a>(output: &'a str, key: &str) -> Option<&'a str> {
    let value =
        |line: &'a str| line.strip_prefix(probe::MARK)?.strip_prefix(key)?.strip_prefix(' ');
    output.lines().find_map(value)
}

fn judge(status: ExitStatus, output: &str) -> Result<()> {
    let last_words =
        output.lines().rfind(|line| !line.is_empty() && !line.starts_with(probe::MARK));
    let last_words = last_words.map(|line| line.trim_start_matches("wavetap: error: "));
    let signal = status.signal().and_then(|number| Signal::try_from(number).ok());
    match (said(output, "error"), signal, last_words) {
        _ if status.success() => Ok(()),
        (Some(error), ..) | (None, None, Some(error)) => bail!("{error}"),
        (None, Some(signal), Some(words)) => {
            bail!("it crashed with {signal}, after saying {words:?}")
        }
        (None, Some(signal), None) => bail!("it crashed with {signal}"),
        (None, None, None) => bail!("it ended with {status}"),
    }
}
