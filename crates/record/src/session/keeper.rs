//! A member of a session that records nothing. It remembers the last command for recorders that
//! have yet to start, such as those of a script's later steps.

use std::time::Duration;

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::getppid;

use super::{Command, Server, Status, state_of_others};
use crate::daemon;
use crate::recorder::watch::Watch;

const CHECK_PERIOD: Duration = Duration::from_millis(100);

/// Leaves one running in the background until this process's parent ends. To be called before any
/// thread is started.
pub fn keep(session: &str) -> Result<()> {
    daemon::close_inherited_files()?;
    let mut parent = Watch::new(getppid().map_or(0, |pid| pid.as_raw_pid() as u32));
    let mut state = state_of_others(session);
    let mut server = Server::join(session).context("can't listen for commands")?;
    daemon::detach()?;
    daemon::close_streams()?;
    let mut has_exited = false;
    while parent.end.is_none() {
        let readable = |file| PollFd::from_borrowed_fd(file, PollFlags::IN);
        let mut files: Vec<_> = server.sockets().chain(parent.file()).map(readable).collect();
        let _ = poll(&mut files, CHECK_PERIOD.try_into().ok().as_ref());
        let commands = server.commands();
        for (command, _) in &commands {
            has_exited |= *command == Command::Exit;
            state = command.switches_to().or(state);
        }
        let is_recording = state == Some(true);
        let was_steered = state.is_some();
        let reply = Ok(Status { is_recording, was_steered, ..Status::default() });
        if has_exited {
            drop(server);
            commands.into_iter().for_each(|(_, client)| client.reply(&reply));
            break;
        }
        commands.into_iter().for_each(|(_, client)| client.reply(&reply));
        parent.check();
    }
    Ok(())
}
