//! Starts the program, and records for as long as it runs.

use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{env, io};

use anyhow::{Context, Result, anyhow};
use rustix::process::{
    Resource, Rlimit, WaitOptions, getpid, getrlimit, set_child_subreaper, setrlimit, setsid, wait,
};
use wavetap_wire::control::Control;
use wavetap_wire::schedule::Schedule;
use wavetap_wire::{AmdRoute, Hook, Settings, TraceDomains};

use crate::bypass::Search;
use crate::recorder::{Forked, Readiness, Recorder};
use crate::signals::{Signals, any_asks_to_stop};
use crate::witness::Witness;
use crate::{Destination, Files, background, daemon, library, session, sidecar};

/// How long the results wait for processes that outlive the program: those that are being recorded, and
/// those that have yet to record anything, which may be daemons that never will.
const STRAGGLER_WAIT: Duration = Duration::from_secs(5);
const UNRECORDED_WAIT: Duration = Duration::from_millis(700);

/// The program to run, and what to record of it.
#[derive(Clone, Default)]
pub struct Options {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// Its `argv[0]`, if that is not the first word of `command`.
    pub name: Option<OsString>,
    pub trace_domains: TraceDomains,
    pub schedule: Schedule,
    pub control: Control,
    /// Libraries to load into the program before all others.
    pub preload: Vec<OsString>,
    /// More for its environment.
    pub variables: Vec<(&'static str, OsString)>,
}

/// How the program ended, and the files that were recorded.
pub struct Outcome {
    pub pid: u32,
    pub status: ExitStatus,
    /// Whether a signal such as Ctrl-C came, whatever the program made of it.
    pub was_asked_to_stop: bool,
    /// Whether processes that outlive the program are being recorded into the files yet.
    pub is_still_recording: bool,
    pub files: Files,
    /// What went wrong with the capture's file, which can't say so itself.
    pub write_error: Option<String>,
}

impl Outcome {
    /// For a capture that has been converted, and is not needed any more.
    pub fn remove_files(&self) {
        if !self.is_still_recording {
            self.files.remove();
        }
    }
}

/// Fails only before the program has started, and then leaves nothing behind. `tell` is given
/// messages for the user. To be called first before any thread is started.
pub fn record(options: &Options, destination: Destination, tell: impl Fn(&str)) -> Result<Outcome> {
    let file = destination.file.try_clone()?;
    let (signals, mut witness, ready, child) = start(options, &destination).inspect_err(|_| {
        sidecar::tidy(&destination.path);
        destination.abandon();
    })?;
    destination.commit();
    sidecar::remove_orphans(&destination.folder);
    let search = Search::below(std::process::id());
    let mut recorder = Recorder::new(ready, file, destination.path.clone(), options.trace_domains);

    let pid = child.id();
    recorder.set_program(pid);
    let mut was_asked_to_stop = false;
    let status = loop {
        recorder.turn(signals.queue());
        was_asked_to_stop |= any_asks_to_stop(&witness.pass_on(&signals, pid));
        if let Some((_, status)) =
            reap(&mut recorder).ended.into_iter().find(|&(ended, _)| ended == pid)
        {
            break status;
        }
    };
    drop(witness);
    was_asked_to_stop |= wait_for_stragglers(&mut recorder, &signals, &destination.folder, &tell);
    search.finish().for_each(|sentence| recorder.warn(sentence));
    let (is_still_recording, write_error) = finish(recorder, &signals, &destination);
    if is_still_recording {
        let capture = destination.folder.display();
        tell(&format!(
            "Those that are still running go on being recorded in the background, into {capture}. \
             These results have their runs up to now."
        ));
    }
    let files = destination.files();
    Ok(Outcome { pid, status, was_asked_to_stop, is_still_recording, files, write_error })
}

/// Processes that are still running are left to a child of this one. Gives whether any were, and
/// what has gone wrong with the file.
fn finish(
    mut recorder: Recorder,
    signals: &Signals,
    destination: &Destination,
) -> (bool, Option<String>) {
    // Nothing in a container outlives its pid 1.
    if recorder.running() > 0 && !getpid().is_init() {
        match recorder.fork() {
            Forked::Parent(write_error) => return (true, write_error),
            Forked::Failed(kept) => recorder = kept,
            Forked::Child(recorder) => {
                let _ = setsid();
                let _ = env::set_current_dir("/");
                let _ = daemon::close_inherited_files();
                background::run(recorder, &destination.recorder, &destination.path, signals);
                // SAFETY: it only ends this process, whose exit handlers are its parent's to run.
                unsafe { libc::_exit(0) }
            }
        }
    }
    let write_error = recorder.finish();
    sidecar::tidy(&destination.path);
    (false, write_error)
}

fn start(
    options: &Options,
    destination: &Destination,
) -> Result<(Signals, Witness, Readiness, Child)> {
    // A recorder raises this limit, which the next program to be run must not inherit.
    static OPEN_FILES: LazyLock<Rlimit> = LazyLock::new(|| getrlimit(Resource::Nofile));
    let _ = setrlimit(Resource::Nofile, *OPEN_FILES);
    let signals = Signals::take_over()?;
    let witness = Witness::start().context("can't start wavetap's helper process")?;
    // Orphans become this process's children, so it knows if any are left, and how each ended.
    let _ = set_child_subreaper(Some(getpid()));
    let control = session::with_inherited(options.control.clone())?;
    let mut ready = Readiness::new(&destination.recorder, &control)
        .context("can't listen for the program's rings")?;
    ready.listen_beside(&destination.path);
    let (program, arguments) = options.command.split_first().context("no program was given")?;
    let mut command = Command::new(program);
    command.arg0(options.name.as_ref().unwrap_or(program));
    command.args(arguments).envs(environment(options, destination)?);
    signals.restore_in(&mut command);
    let child = command.spawn().map_err(|error| cannot_run(program, &error))?;
    Ok((signals, witness, ready, child))
}

/// The variables that [`record`] sets for the program.
pub fn environment(
    options: &Options,
    destination: &Destination,
) -> Result<Vec<(&'static str, OsString)>> {
    let settings = Settings {
        recorder: destination.recorder.clone(),
        trace_domains: options.trace_domains,
        schedule: options.schedule.clone(),
        control: session::with_inherited(options.control.clone())?,
        capture: destination.folder.clone(),
        command: env::current_exe()?,
    };
    let library = library::unpack()?;
    let mut variables = for_runtimes(&settings, &library, &options.preload);
    variables.extend(options.variables.iter().cloned());
    let route = AmdRoute::forced().map_err(anyhow::Error::msg)?;
    variables.extend(route.map(|route| (AmdRoute::VARIABLE, route.name().into())));
    let tune_file = for_open_mpi(&variables, &library)?;
    variables.extend(tune_file.map(|(name, path)| (name, path.into())));
    Ok(variables)
}

fn for_runtimes(
    settings: &Settings,
    library: &Path,
    preload: &[OsString],
) -> Vec<(&'static str, OsString)> {
    let variable = |hook @ Hook { name, separator, text }| {
        let first = if name == "LD_PRELOAD" { preload } else { &[] };
        let theirs = separator.and(env::var_os(name)).filter(|list| !list.is_empty());
        let ours = text.map_or(library.into(), OsString::from);
        let mut list: Vec<OsString> = first.iter().cloned().chain(theirs).collect();
        let is_hidden = list.iter().any(|items| hook.is_hidden_by(items.as_encoded_bytes()));
        list.insert(if is_hidden { 0 } else { list.len() }, ours);
        (name, list.join(OsStr::new(separator.unwrap_or_default())))
    };
    settings.to_environment().chain(settings.hooks().map(variable)).collect()
}

/// Open MPI gives ranks on other hosts only the variables that it is told to. A file can tell it,
/// and unlike its list of variables, that does not clash with the user's own `-x`.
fn for_open_mpi(
    variables: &[(&str, OsString)],
    library: &Path,
) -> Result<Option<(&'static str, PathBuf)>> {
    const TUNE_FILE: &str = "OMPI_MCA_mca_base_envar_file_prefix";
    if env::var_os(TUNE_FILE).is_some() || env::var_os("OMPI_MCA_mca_base_env_list").is_some() {
        return Ok(None);
    }
    let text: String = variables.iter().map(|(name, _)| format!("-x {name}\n")).collect();
    let checksum = BuildHasherDefault::<DefaultHasher>::new().hash_one(&text);
    let path = library.with_extension(format!("{checksum:x}.openmpi"));
    library::keep(&path, text.as_bytes()).with_context(|| path.display().to_string())?;
    Ok(Some((TUNE_FILE, path)))
}

fn cannot_run(program: &OsStr, error: &io::Error) -> anyhow::Error {
    let path = Path::new(program);
    let cause = match error.kind() {
        io::ErrorKind::NotFound if path.is_file() && path.components().count() == 1 => {
            format!("it is not on PATH. To run the one in this folder, write ./{}", path.display())
        }
        io::ErrorKind::NotFound if path.is_file() => {
            "the interpreter that it names is missing".into()
        }
        io::ErrorKind::NotFound => "there is no such program. Check its path, or PATH".into(),
        io::ErrorKind::PermissionDenied => {
            "it is not an executable file. Check its permissions".into()
        }
        _ => error.to_string(),
    };
    anyhow!("can't run {}: {cause}", path.display())
}

struct Children {
    ended: Vec<(u32, ExitStatus)>,
    are_any_left: bool,
}

fn reap(recorder: &mut Recorder) -> Children {
    let mut ended = Vec::new();
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) => {
                let pid = pid.as_raw_pid() as u32;
                let status = ExitStatus::from_raw(status.as_raw());
                recorder.child_ended(pid, status);
                ended.push((pid, status));
            }
            none => return Children { ended, are_any_left: none.is_ok() },
        }
    }
}

/// A signal ends the wait. Gives whether one came that asks to stop.
fn wait_for_stragglers(
    recorder: &mut Recorder,
    signals: &Signals,
    capture: &Path,
    tell: impl Fn(&str),
) -> bool {
    let (since, mut has_told) = (Instant::now(), false);
    while since.elapsed() < STRAGGLER_WAIT {
        let received = signals.take();
        if !received.is_empty() {
            return any_asks_to_stop(&received);
        }
        match (reap(recorder).are_any_left, recorder.running()) {
            (false, 0) => break,
            _ if since.elapsed() < UNRECORDED_WAIT => {}
            (true, 0) => {
                tell(&format!(
                    "The program has left processes running. What they record from now on is not in \
                     these results, and will be added to {}.",
                    capture.display()
                ));
                break;
            }
            (_, count) if !std::mem::replace(&mut has_told, true) => tell(&format!(
                "The program has ended, and {count} of its processes have not. Waiting up to {} s.",
                STRAGGLER_WAIT.as_secs()
            )),
            _ => {}
        }
        recorder.turn(signals.queue());
    }
    false
}
