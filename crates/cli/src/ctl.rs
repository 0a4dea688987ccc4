//! `wavetap ctl`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use serde_json::json;
use wavetap_formats::input::SweptFolder;
use wavetap_frontend::recording::steer;
use wavetap_record::session::{self, Command, Status};

/// Steer a recording that was started with --session
#[derive(Args)]
pub struct Ctl {
    /// The session
    #[arg(value_parser = session::name)]
    name: String,
    /// What it should do
    #[arg(ignore_case = true, default_value = "status")]
    action: Action,
    /// A snapshot's folder [default: NAME-snapshot.wavetap, and a number if that is taken]
    #[arg(short, long, value_name = "NAME.wavetap")]
    output: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Action {
    /// Say whether it is recording, and which processes
    Status,
    /// Record from now on
    Start,
    /// Pause, and write out all that was recorded
    Stop,
    /// Write what has been kept so far as a capture of its own, and carry on
    Snapshot,
    /// Stop for good, and end the session. The program runs on
    Exit,
}

impl Ctl {
    pub fn run(self) -> Result<()> {
        let is_snapshot = self.action == Action::Snapshot;
        ensure!(is_snapshot || self.output.is_none(), "--output is only for a snapshot");
        let snapshot = is_snapshot.then(|| self.output.clone().unwrap_or_else(|| self.free_name()));
        let statuses = match (self.action, &snapshot) {
            (_, Some(folder)) => take_snapshot(&self.name, folder, SweptFolder::create_in)?,
            (Action::Start, _) => steer(&self.name, &Command::Start)?,
            (Action::Stop, _) => steer(&self.name, &Command::Stop)?,
            (Action::Exit, _) => steer(&self.name, &Command::Exit)?,
            _ => steer(&self.name, &Command::Status)?,
        };
        self.print(&statuses, snapshot.as_deref())
    }

    fn free_name(&self) -> PathBuf {
        let numbers = [String::new()].into_iter().chain((2..).map(|number| format!("-{number}")));
        let mut paths = numbers.map(|end| format!("{}-snapshot{end}.wavetap", self.name).into());
        paths.find(|path: &PathBuf| !path.exists()).expect("the numbers do not end")
    }

    fn print(&self, statuses: &[Status], snapshot: Option<&Path>) -> Result<()> {
        let recorders = || statuses.iter().filter(|status| status.capture.is_some());
        let is_on = |status: &Status| status.is_recording;
        // Until a recorder has started, the session's keeper speaks for it.
        let is_recording = recorders().map(is_on).max().unwrap_or(statuses.iter().any(is_on));
        let state = match self.action {
            Action::Exit => "ended",
            _ if is_recording => "recording",
            _ => "paused",
        };
        let mut pids: Vec<u32> = recorders().flat_map(|status| status.pids.clone()).collect();
        let mut captures: Vec<&str> = recorders().flat_map(|it| it.capture.as_deref()).collect();
        pids.sort_unstable();
        captures.sort_unstable();
        captures.dedup();
        let (mut out, name) = (io::stdout(), &self.name);
        if self.json {
            let snapshot = snapshot.map(Path::to_string_lossy);
            let all = json!({
                "session": name, "state": state, "pids": pids, "captures": captures, "snapshot": snapshot,
            });
            return Ok(writeln!(out, "{all:#}")?);
        }
        let processes = if pids.len() == 1 { "process" } else { "processes" };
        writeln!(out, "Session {name}: {state}, with {} {processes}.", pids.len())?;
        match snapshot {
            Some(folder) => writeln!(out, "Snapshot: {}", folder.display())?,
            None => captures.iter().try_for_each(|folder| writeln!(out, "Capture: {folder}"))?,
        }
        Ok(())
    }
}

/// The folder appears whole or not at all. `stage_in` makes a temporary folder beside it.
pub fn take_snapshot<T: AsRef<Path>>(
    session: &str,
    folder: &Path,
    stage_in: fn(PathBuf) -> io::Result<T>,
) -> Result<Vec<Status>> {
    let cannot = || format!("can't write a snapshot to {}", folder.display());
    ensure!(!folder.exists(), "{}: it exists. Choose another name", cannot());
    let beside = std::path::absolute(folder)?.with_file_name("");
    let staging = stage_in(beside).with_context(cannot)?;
    let staged = staging.as_ref().join("snapshot");
    fs::create_dir(&staged).with_context(cannot)?;
    let statuses = steer(session, &Command::snapshot(&staged)?)?;
    let has_begun = statuses.iter().any(|status| status.capture.is_some());
    ensure!(has_begun, "session {session} has no recorder yet. Try again once the program runs");
    fs::rename(staged, folder).with_context(cannot)?;
    Ok(statuses)
}
