//! How a ring reaches the recorder.
//!
//! The recorder listens on an abstract Unix socket. A process connects by name, sends one message
//! with the ring's descriptor, and hangs up without waiting for an answer. So it needs no inherited
//! descriptor and keeps none open, and the kernel holds the ring for the recorder even if the
//! process is killed the next instant. Each side refuses a peer of another user, unless an attach
//! has told it to [`trust`] that one.
//!
//! A connection with no message is a doorbell: it wakes the recorder to drain.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rustix::net::sockopt::{self, Timeout};
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use serde::{Deserialize, Serialize};

use crate::clock::Clock;

/// Rises with any change by which a library and a recorder would misread each other. A process
/// keeps the library of its first attach, so they may be of different releases.
pub(crate) const PROTOCOL: u32 = 1;

static TRUSTED: Mutex<Vec<u32>> = Mutex::new(Vec::new());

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
    let socket = socket(SocketFlags::CLOEXEC)?;
    // Connecting waits only when thousands of others are waiting already.
    sockopt::set_socket_timeout(&socket, Timeout::Send, Some(Duration::from_millis(100)))?;
    rustix::io::retry_on_intr(|| net::connect(&socket, &address(recorder)?))?;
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
    net::connect(&socket, &address(recorder)?)?;
    Ok(socket)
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
pub struct Arrival {
    pub hello: Hello,
    /// The sender's pid in the recorder's namespace.
    pub pid: u32,
    pub ring: OwnedFd,
}

/// The recorder's end. It never blocks.
pub struct Listener {
    socket: OwnedFd,
    /// Accepted, with nothing to read yet.
    waiting: Vec<OwnedFd>,
}

impl Listener {
    pub fn bind(recorder: &str) -> io::Result<Listener> {
        let socket = socket(SocketFlags::CLOEXEC | SocketFlags::NONBLOCK)?;
        net::bind(&socket, &address(recorder)?)?;
        net::listen(&socket, i32::MAX)?;
        Ok(Listener { socket, waiting: Vec::new() })
    }

    /// Has [`wake`] give this process's pid, though it may have been forked since it was bound.
    pub fn claim(&self) {
        let _ = net::listen(&self.socket, i32::MAX);
    }

    /// Refuses all who come from now on. Those that came before can still be received.
    pub fn stop(&self) {
        let _ = net::shutdown(&self.socket, net::Shutdown::Both);
    }

    /// What to poll for reading.
    pub fn sockets(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        [&self.socket].into_iter().chain(&self.waiting).map(AsFd::as_fd)
    }

    /// The next ring that has arrived, or why it can't be taken.
    pub fn next_arrival(&mut self) -> Option<io::Result<Arrival>> {
        let mut silent = Vec::new();
        let arrival = loop {
            let accept = || net::accept_with(&self.socket, SocketFlags::CLOEXEC).ok();
            let Some(connection) = self.waiting.pop().or_else(accept) else { break None };
            match receive(connection.as_fd()).transpose() {
                Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => {
                    silent.push(connection);
                }
                Some(arrival) => break Some(arrival),
                None => {}
            }
        };
        self.waiting.append(&mut silent);
        arrival
    }
}

fn receive(connection: BorrowedFd<'_>) -> io::Result<Option<Arrival>> {
    let pid = peer_pid(connection)?;
    let mut message = [0; 64];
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
        return Ok(None);
    }
    let ring = rights.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut files) => files.next(),
        _ => None,
    });
    match (postcard::from_bytes(&message), ring) {
        (Ok((PROTOCOL, hello)), Some(ring)) => Ok(Some(Arrival { hello, pid, ring })),
        _ => Err(io::Error::other("it has loaded the library of another version of wavetap")),
    }
}

fn peer(connection: BorrowedFd<'_>) -> libc::ucred {
    // Not through rustix, whose pid type cannot hold the 0 that stands for an outer namespace.
    let mut peer = libc::ucred { pid: 0, uid: u32::MAX, gid: 0 };
    let (socket, mut size) = (connection.as_raw_fd(), size_of_val(&peer) as u32);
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

fn socket(flags: SocketFlags) -> io::Result<OwnedFd> {
    Ok(net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, flags, None)?)
}

fn address(recorder: &str) -> rustix::io::Result<SocketAddrUnix> {
    SocketAddrUnix::new_abstract_name(recorder.as_bytes())
}
