//! How a ring reaches the recorder.
//!
//! The recorder listens on an abstract Unix socket. A process connects by name, sends one message
//! with the ring's descriptor, and hangs up without waiting for an answer. So it needs no inherited
//! descriptor and keeps none open, and the kernel holds the ring for the recorder even if the
//! process is killed the next instant. Each side refuses a peer of another user, unless an attach
//! has told it to [`trust`] that one.
//!
//! An abstract name is known only in its network namespace. So the recorder also listens on a socket
//! file in its [`sidecar`], for processes in containers.
//!
//! A connection with no message is a doorbell: it wakes the recorder to drain. One with no ring is
//! a [`Notice`].

use std::io::{self, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::sockopt::{self, Timeout};
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use serde::{Deserialize, Serialize};

use crate::clock::Clock;
use crate::sidecar;

/// Rises with any change by which a library and a recorder would misread each other. A process
/// keeps the library of its first attach, so they may be of different releases.
pub(crate) const PROTOCOL: u32 = 1;

/// What a notice starts with, in the place of the protocol's number.
const NOTICE: u8 = 0;
const MESSAGE_BYTES: usize = 256;

static TRUSTED: Mutex<Vec<u32>> = Mutex::new(Vec::new());
static SOCKET_FILE: OnceLock<PathBuf> = OnceLock::new();

/// Says whose a ring is. All the rings of one program image send the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hello {
    /// As the process itself sees them, in its own namespace.
    pub pid: u32,
    pub parent_pid: u32,
    /// As in [`Stat`](crate::stat::Stat).
    pub process_start: u64,
    /// When the image made its first record, in nanoseconds. It tells apart the images of one pid.
    pub began: u64,
    pub clock: Clock,
}

/// Gives the recorder a ring.
pub fn send(recorder: &str, hello: Hello, ring: BorrowedFd<'_>) -> io::Result<()> {
    let socket = patient_socket()?;
    connect(&socket, recorder)?;
    peer_pid(socket.as_fd())?;

    let message = postcard::to_stdvec(&(PROTOCOL, hello)).map_err(io::Error::other)?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut rights = SendAncillaryBuffer::new(&mut space);
    let files = [ring];
    rights.push(SendAncillaryMessage::ScmRights(&files));
    net::sendmsg(&socket, &[IoSlice::new(&message)], &mut rights, SendFlags::NOSIGNAL)?;
    Ok(())
}

/// Wakes the recorder, and gives its pid. It never blocks, and fails with `ConnectionRefused` if
/// there is none.
pub fn wake(recorder: &str) -> io::Result<u32> {
    peer_pid(ring_doorbell(recorder)?.as_fd())
}

fn ring_doorbell(recorder: &str) -> io::Result<OwnedFd> {
    let socket = socket(SocketFlags::CLOEXEC | SocketFlags::NONBLOCK)?;
    connect(&socket, recorder)?;
    Ok(socket)
}

/// Has this process try `socket_file` whenever its recorder's name is not known.
pub fn fall_back_on(socket_file: PathBuf) {
    let _ = SOCKET_FILE.set(socket_file);
}

fn connect(socket: &OwnedFd, recorder: &str) -> rustix::io::Result<()> {
    let connect = |address: &SocketAddrUnix| retry_on_intr(|| net::connect(socket, address));
    match (connect(&address(recorder)?), SOCKET_FILE.get()) {
        (Err(Errno::CONNREFUSED), Some(file)) => match with_file_address(file, connect) {
            Err(error) if error != Errno::AGAIN => Err(Errno::CONNREFUSED),
            result => result,
        },
        (result, _) => result,
    }
}

/// What a process that may have no ring tells the recorder, which hangs up when it has acted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Notice<'a> {
    /// It can't see the injected library, and asks for a copy in the [`sidecar`].
    NeedsLibrary,
    /// It is starting a program of this name, which can't load the library.
    Unrecorded(&'a str),
    /// It is exiting, which may end its container or job, and the recorder with it.
    Exiting,
}

/// A notice, as the recorder receives it. Its sender waits until this is dropped.
pub struct Received {
    message: Vec<u8>,
    _connection: OwnedFd,
}

impl Received {
    pub fn notice(&self) -> Option<Notice<'_>> {
        postcard::from_bytes(&self.message).ok()
    }
}

/// Gives the recorder a notice, and waits up to `patience` for it to act.
pub fn notify(recorder: &str, notice: Notice<'_>, patience: Duration) -> io::Result<()> {
    let socket = patient_socket()?;
    connect(&socket, recorder)?;
    send_notice(&socket, notice)?;
    wait_for_hang_up(&socket, patience)
}

/// Waits until a recorder that [asks for it](Listener::for_exits) has written all of this process.
/// It fails at once if there is none. Safe in a signal handler.
pub fn announce_exit(recorder: &str, patience: Duration) -> io::Result<()> {
    let socket = patient_socket()?;
    net::connect(&socket, &exit_address(recorder)?)?;
    send_notice(&socket, Notice::Exiting)?;
    let _ = ring_doorbell(recorder);
    wait_for_hang_up(&socket, patience)
}

fn send_notice(socket: &OwnedFd, notice: Notice<'_>) -> io::Result<()> {
    // The recorder checks the user too, and says so if it is another.
    let mut space = [0; MESSAGE_BYTES];
    let message = postcard::to_slice(&(NOTICE, notice), &mut space);
    let message = message.map_err(|_| io::ErrorKind::InvalidInput)?;
    net::send(socket, message, SendFlags::NOSIGNAL)?;
    Ok(())
}

/// A signal begins the wait again, with what is left of the time.
fn wait_for_hang_up(socket: &OwnedFd, patience: Duration) -> io::Result<()> {
    let since = Instant::now();
    retry_on_intr(|| {
        let left = patience.checked_sub(since.elapsed()).ok_or(Errno::TIMEDOUT)?;
        sockopt::set_socket_timeout(socket, Timeout::Recv, Some(left))?;
        net::recv(socket, &mut [0; 1], RecvFlags::empty())
    })?;
    Ok(())
}

/// Lets this process deal with another user's, as root's attach to a user's program must.
pub fn trust(uid: u32) {
    let mut trusted = TRUSTED.lock().unwrap_or_else(PoisonError::into_inner);
    if !trusted.contains(&uid) {
        trusted.push(uid);
    }
}

/// Trusts whoever listens on a name, in the place of earlier ones. Someone with leave to attach has
/// vouched for it, but may have died since and left the name to another than `user`.
pub fn trust_listener(recorder: &str, user: Option<u32>) -> io::Result<()> {
    let uid = peer(ring_doorbell(recorder)?.as_fd()).uid;
    if user.is_some_and(|user| user != uid) {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    *TRUSTED.lock().unwrap_or_else(PoisonError::into_inner) = vec![uid];
    Ok(())
}

/// Whether nobody who is trusted listens on a name and takes its connections. A process that can't
/// look, as for want of a descriptor, does not know that.
pub fn is_deserted(recorder: &str) -> bool {
    use io::ErrorKind::{ConnectionRefused, PermissionDenied, WouldBlock};
    wake(recorder)
        .is_err_and(|it| matches!(it.kind(), ConnectionRefused | PermissionDenied | WouldBlock))
}

/// A ring, as the recorder receives it.
pub struct ReceivedRing {
    pub hello: Hello,
    /// The sender's pid in the recorder's namespace.
    pub pid: u32,
    pub ring: OwnedFd,
}

/// The recorder's end. It never blocks.
pub struct Listener {
    sockets: Vec<OwnedFd>,
    /// Accepted, with nothing to read yet.
    waiting: Vec<OwnedFd>,
    notices: Vec<Received>,
}

enum Message {
    Ring(ReceivedRing),
    Notice(Vec<u8>),
    Doorbell,
}

impl Listener {
    pub fn bind(recorder: &str) -> io::Result<Listener> {
        Listener::at(&address(recorder)?)
    }

    /// Gets a notice from each recorded process that exits.
    pub fn for_exits(recorder: &str) -> io::Result<Listener> {
        Listener::at(&exit_address(recorder)?)
    }

    fn at(address: &SocketAddrUnix) -> io::Result<Listener> {
        Ok(Listener { sockets: vec![listen(address)?], waiting: Vec::new(), notices: Vec::new() })
    }

    /// Listens on a new socket file as well.
    pub fn bind_file(&mut self, file: &Path) -> io::Result<()> {
        self.sockets.push(with_file_address(file, listen)?);
        Ok(())
    }

    /// Has [`wake`] give this process's pid, though it may have been forked since it was bound.
    pub fn claim(&self) {
        for socket in &self.sockets {
            let _ = net::listen(socket, i32::MAX);
        }
    }

    /// Refuses all who come from now on. Those that came before can still be received.
    pub fn stop(&self) {
        for socket in &self.sockets {
            let _ = net::shutdown(socket, net::Shutdown::Both);
        }
    }

    /// What to poll for reading.
    pub fn sockets(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.sockets.iter().chain(&self.waiting).map(AsFd::as_fd)
    }

    /// The next ring that has arrived, or why it can't be taken.
    pub fn next_arrival(&mut self) -> Option<io::Result<ReceivedRing>> {
        let mut silent = Vec::new();
        let arrival = loop {
            let accept = |socket| net::accept_with(socket, SocketFlags::CLOEXEC).ok();
            let accept = || self.sockets.iter().find_map(accept);
            let Some(connection) = self.waiting.pop().or_else(accept) else { break None };
            match receive(connection.as_fd()) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => silent.push(connection),
                Err(error) => break Some(Err(error)),
                Ok(Message::Ring(arrival)) => break Some(Ok(arrival)),
                Ok(Message::Notice(message)) => {
                    self.notices.push(Received { message, _connection: connection });
                }
                Ok(Message::Doorbell) => {}
            }
        };
        self.waiting.append(&mut silent);
        arrival
    }

    /// Those that [`Listener::next_arrival`] has come across.
    pub fn take_notices(&mut self) -> Vec<Received> {
        std::mem::take(&mut self.notices)
    }
}

fn listen(address: &SocketAddrUnix) -> rustix::io::Result<OwnedFd> {
    let socket = socket(SocketFlags::CLOEXEC | SocketFlags::NONBLOCK)?;
    net::bind(&socket, address)?;
    net::listen(&socket, i32::MAX)?;
    Ok(socket)
}

fn receive(connection: BorrowedFd<'_>) -> io::Result<Message> {
    let pid = peer_pid(connection)?;
    let mut message = [0; MESSAGE_BYTES];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut rights = RecvAncillaryBuffer::new(&mut space);
    let flags = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
    let mut read = || {
        net::recvmsg(connection, &mut [IoSliceMut::new(&mut message)], &mut rights, flags)
            .map(|received| received.bytes)
    };
    // Linux looks for a message and then for a hang-up, and the peer may do both in between. So
    // only a second end is sure to have no message behind it.
    if read()? == 0 && read()? == 0 {
        return Ok(Message::Doorbell);
    }
    if let [NOTICE, notice @ ..] = &message {
        return Ok(Message::Notice(notice.to_vec()));
    }
    let ring = rights.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut files) => files.next(),
        _ => None,
    });
    match (postcard::from_bytes(&message), ring) {
        (Ok((PROTOCOL, hello)), Some(ring)) => Ok(Message::Ring(ReceivedRing { hello, pid, ring })),
        _ => Err(io::Error::other("it has loaded the library of another version of wavetap")),
    }
}

fn peer(connection: BorrowedFd<'_>) -> libc::ucred {
    // Not through rustix, whose pid type cannot hold the 0 that stands for an outer namespace.
    let mut peer = libc::ucred { pid: 0, uid: u32::MAX, gid: 0 };
    let socket = connection.as_raw_fd();
    let mut size = size_of_val(&peer) as u32;
    let out = (&raw mut peer).cast();
    // SAFETY: `out` points to `size` writable bytes. A failure leaves a uid that is nobody's.
    unsafe { libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, out, &mut size) };
    peer
}

/// The pid at the other end, if it is this user's or a trusted one's.
fn peer_pid(connection: BorrowedFd<'_>) -> io::Result<u32> {
    let peer = peer(connection);
    let is_trusted = || TRUSTED.lock().is_ok_and(|trusted| trusted.contains(&peer.uid));
    if peer.uid != rustix::process::geteuid().as_raw() && !is_trusted() {
        let cause = "the program and its recorder run as different users";
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, cause));
    }
    Ok(peer.pid as u32)
}

fn socket(flags: SocketFlags) -> rustix::io::Result<OwnedFd> {
    net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, flags, None)
}

/// Connecting waits only when thousands of others are waiting already.
fn patient_socket() -> rustix::io::Result<OwnedFd> {
    let socket = socket(SocketFlags::CLOEXEC)?;
    sockopt::set_socket_timeout(&socket, Timeout::Send, Some(Duration::from_millis(100)))?;
    Ok(socket)
}

fn address(recorder: &str) -> rustix::io::Result<SocketAddrUnix> {
    SocketAddrUnix::new_abstract_name(recorder.as_bytes())
}

fn exit_address(recorder: &str) -> rustix::io::Result<SocketAddrUnix> {
    SocketAddrUnix::new_abstract_name(print(&mut [0; 108], format_args!("{recorder}-exits"))?)
}

/// An address holds 108 bytes, so a longer path is reached through a descriptor of its folder.
fn with_file_address<T>(
    file: &Path,
    body: impl FnOnce(&SocketAddrUnix) -> rustix::io::Result<T>,
) -> rustix::io::Result<T> {
    if let Ok(address) = SocketAddrUnix::new(file) {
        return body(&address);
    }
    let folder = file.parent().ok_or(Errno::NOENT)?;
    let folder = rustix::fs::open(folder, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    let number = folder.as_raw_fd();
    let mut space = [0; 108];
    let path = print(&mut space, format_args!("/proc/self/fd/{number}/{}", sidecar::SOCKET))?;
    body(&SocketAddrUnix::new(path)?)
}

/// As `format!`, with no allocation.
fn print<'a>(space: &'a mut [u8], text: std::fmt::Arguments<'_>) -> rustix::io::Result<&'a [u8]> {
    let mut cursor = io::Cursor::new(&mut *space);
    cursor.write_fmt(text).map_err(|_| Errno::NAMETOOLONG)?;
    let length = cursor.position() as usize;
    Ok(&space[..length])
}
