//! Sessions: recordings that take commands by name.
//!
//! Each recorder of a session listens on an abstract socket whose name starts with the session's.
//! So the kernel's table of sockets is the list of its members, which no crash can leave stale. A
//! command goes to each of them, and each side refuses a peer of another user.

mod keeper;
mod server;

use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use serde::{Deserialize, Serialize};
use wavetap_wire::control::Control;

pub use keeper::keep;
pub(crate) use server::{Client, Server};

/// Names a session that any recording joins, paused, unless it was given one of its own.
pub const VARIABLE: &str = "WAVETAP_SESSION";

const PREFIX: &str = "wavetap-session/";
const LONGEST_NAME: usize = 64;
/// A script may send its first command right after it has started the job.
const APPEARANCE_WAIT: Duration = Duration::from_secs(1);
const REPLY_WAIT: Duration = Duration::from_secs(10);
/// It has a whole capture to copy.
const SNAPSHOT_WAIT: Duration = Duration::from_secs(3600);

/// What `wavetap ctl` can ask of a session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Command {
    Status,
    Start,
    Stop,
    /// As `Stop`, for good.
    Exit,
    /// Into the folder whose path has these bytes.
    Snapshot(Vec<u8>),
}

impl Command {
    pub fn snapshot(folder: &Path) -> io::Result<Command> {
        Ok(Command::Snapshot(std::path::absolute(folder)?.into_os_string().into_vec()))
    }

    /// Whether it turns recording on or off, if either.
    pub(crate) fn switches_to(&self) -> Option<bool> {
        match self {
            Command::Start => Some(true),
            Command::Stop | Command::Exit => Some(false),
            Command::Status | Command::Snapshot(_) => None,
        }
    }
}

/// One member's state, once it has carried out a command.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Status {
    pub is_recording: bool,
    /// Whether any command has started or stopped it.
    pub was_steered: bool,
    /// Its capture's folder. A [keeper](keep) has none.
    pub capture: Option<String>,
    /// The running processes that have used markers or a GPU.
    pub pids: Vec<u32>,
    /// Those whose GPU records had not caught up with the command when the wait ran out.
    pub late: Vec<u32>,
}

pub(crate) type Reply = Result<Status, String>;

/// For a parser of arguments.
pub fn name(text: &str) -> Result<String, String> {
    let is_allowed = |letter: char| letter.is_alphanumeric() || "._-".contains(letter);
    match (1..=LONGEST_NAME).contains(&text.len()) && text.chars().all(is_allowed) {
        true => Ok(text.into()),
        false => Err(format!("give up to {LONGEST_NAME} letters, digits, dots, - and _")),
    }
}

/// The value of [`VARIABLE`].
pub fn inherited() -> Option<String> {
    env::var(VARIABLE).ok().filter(|name| !name.is_empty())
}

/// `control`, in the session that the environment names if it has none of its own.
pub(crate) fn with_inherited(mut control: Control) -> Result<Control> {
    if let (None, Some(inherited)) = (&control.session, inherited()) {
        ensure!(
            control.delay.is_none(),
            "--delay can't be used with {VARIABLE}, whose session waits for a command. Leave one out"
        );
        control.session = Some(name(&inherited).map_err(anyhow::Error::msg).context(VARIABLE)?);
        control.is_paused = true;
    }
    Ok(control)
}

/// Gives `command` to every member on this host, and waits until all have carried it out.
pub fn send(session: &str, command: &Command) -> Result<Vec<Status>> {
    let since = Instant::now();
    while members(session)?.is_empty() && since.elapsed() < APPEARANCE_WAIT {
        thread::sleep(Duration::from_millis(20));
    }
    let patience = if matches!(command, Command::Snapshot(_)) { SNAPSHOT_WAIT } else { REPLY_WAIT };
    let (mut statuses, mut is_anothers) = (Vec::new(), false);
    for reply in ask_all(session, command, patience)? {
        match reply.map_err(|error| (error.kind(), error)) {
            Ok(status) => statuses.push(status),
            Err((io::ErrorKind::PermissionDenied, _)) => is_anothers = true,
            // It ended meanwhile.
            Err((io::ErrorKind::ConnectionRefused, _)) => {}
            Err((io::ErrorKind::WouldBlock, _)) => bail!(
                "a recorder of session {session} did not answer in {patience:?}. Check that its job \
                 is not suspended"
            ),
            Err((_, error)) => bail!("a recorder of session {session} failed: {error}"),
        }
    }
    if statuses.is_empty() {
        ensure!(!is_anothers, "session {session} is another user's. Only they can steer it");
        bail!("there is no session {session} on this host. {}", advice(session)?);
    }
    Ok(statuses)
}

fn advice(session: &str) -> Result<String> {
    let mut running: Vec<String> = listing()?.into_iter().map(|(name, _)| name).collect();
    running.dedup();
    running.retain(|other| other != session);
    Ok(match running.is_empty() {
        true => format!("Begin one with `wavetap record --session {session} -- PROGRAM`"),
        false => format!("These are running: {}", running.join(", ")),
    })
}

/// Whether the session's other members are recording, if a command has told them.
pub(crate) fn state_of_others(session: &str) -> Option<bool> {
    let told = |address: String| {
        let status = reply(ask(&address, &Command::Status, APPEARANCE_WAIT).ok()?).ok()?;
        Some(status.was_steered.then_some(status.is_recording))
    };
    members(session).ok()?.into_iter().find_map(told)?
}

/// All are asked before any is waited for, so that they act together.
fn ask_all(
    session: &str,
    command: &Command,
    patience: Duration,
) -> Result<impl Iterator<Item = io::Result<Status>> + use<>> {
    let asked = members(session)?.into_iter().map(|address| ask(&address, command, patience));
    Ok(Vec::from_iter(asked).into_iter().map(|connection| reply(connection?)))
}

fn ask(address: &str, command: &Command, patience: Duration) -> io::Result<UnixStream> {
    // The standard library can't limit the time that connecting takes.
    let socket =
        net::socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
    set_socket_timeout(&socket, Timeout::Send, Some(APPEARANCE_WAIT))?;
    net::connect(&socket, &SocketAddrUnix::new_abstract_name(address.as_bytes())?)?;
    let mut connection = UnixStream::from(socket);
    check_user(&connection)?;
    connection.set_read_timeout(Some(patience))?;
    connection.write_all(&postcard::to_stdvec(command).map_err(io::Error::other)?)?;
    connection.shutdown(Shutdown::Write)?;
    Ok(connection)
}

fn reply(mut connection: UnixStream) -> io::Result<Status> {
    let mut bytes = Vec::new();
    connection.read_to_end(&mut bytes)?;
    let reply = postcard::from_bytes::<Reply>(&bytes);
    reply
        .unwrap_or(Err("it ended, or is another version of wavetap".into()))
        .map_err(io::Error::other)
}

fn check_user(connection: &UnixStream) -> io::Result<()> {
    match getsockopt(connection, PeerCredentials)?.uid() == rustix::process::geteuid().as_raw() {
        true => Ok(()),
        false => Err(io::ErrorKind::PermissionDenied.into()),
    }
}

fn new_address(session: &str) -> io::Result<SocketAddr> {
    let member = RandomState::new().hash_one(());
    SocketAddr::from_abstract_name(format!("{PREFIX}{session}/{member:016x}"))
}

fn members(session: &str) -> Result<Vec<String>> {
    let all = listing()?.into_iter();
    Ok(all.filter(|(name, _)| name == session).map(|(_, address)| address).collect())
}

/// Every member's session and address, in order.
fn listing() -> Result<Vec<(String, String)>> {
    const SOCKETS: &str = "/proc/net/unix";
    let table = fs::read(SOCKETS).context(SOCKETS)?;
    let member = |line: &str| {
        let address = line.split_once(" @")?.1;
        let (session, _) = address.strip_prefix(PREFIX)?.split_once('/')?;
        Some((name(session).ok()?, address.to_owned()))
    };
    let mut all: Vec<_> = String::from_utf8_lossy(&table).lines().filter_map(member).collect();
    // Each connection to a member is listed under its name too.
    all.sort();
    all.dedup();
    Ok(all)
}
