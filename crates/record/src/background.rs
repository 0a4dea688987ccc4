//! A recorder that has no user to tell, and runs for as long as it has processes to record.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use wavetap_wire::handoff::Listener;

use crate::recorder::Recorder;
use crate::signals::Signals;
use crate::{daemon, sidecar};

/// How long to wait for the first process, which is only waiting for this one to be ready.
const FIRST_WAIT: Duration = Duration::from_secs(10);
/// A write error is told of this soon, since the job may be killed before it ends.
const ERROR_PERIOD: Duration = Duration::from_millis(250);

/// `name` is the one that it listens on. The caller keeps the file at `path` open, so that its lock
/// lasts until any error has been told of.
pub fn run(mut recorder: Recorder, name: &str, path: &Path, signals: &Signals) {
    // The end of a container or a job kills this process, so each exit waits for its records.
    let mut exits = Listener::for_exits(name).ok();
    sidecar::keep_room_for_error(path);
    let _ = daemon::close_streams();
    let since = Instant::now();
    let mut checked = since;
    while recorder.running() > 0 || !recorder.has_had_processes() && since.elapsed() < FIRST_WAIT {
        recorder.turn(signals.queue());
        // Signals that end the job must not end its recording first.
        signals.take();
        // One that was just leaving may have had the name.
        exits = exits.or_else(|| Listener::for_exits(name).ok());
        if let Some(exits) = &mut exits {
            answer_exits(exits, &mut recorder, path);
        }
        if checked.elapsed() >= ERROR_PERIOD {
            checked = Instant::now();
            let path = PathBuf::from(path);
            recorder.if_failed(move |error| tell_of_error(&path, &error));
        }
    }
    match recorder.finish() {
        Some(error) => tell_of_error(path, &error),
        None => sidecar::clear_error(path),
    }
    sidecar::tidy(path);
}

fn answer_exits(exits: &mut Listener, recorder: &mut Recorder, path: &Path) {
    while exits.next_arrival().is_some() {}
    let exiting = exits.take_notices();
    if exiting.is_empty() {
        return;
    }
    let path = PathBuf::from(path);
    recorder.write_exits(move |written| {
        match written {
            Ok(true) => sidecar::clear_error(&path),
            Ok(false) => {}
            Err(error) => tell_of_error(&path, &error),
        }
        drop(exiting);
    });
}

fn tell_of_error(path: &Path, error: &str) {
    let uname = rustix::system::uname();
    sidecar::tell_of_error(path, &format!("On {}, {error}", uname.nodename().to_string_lossy()));
}
