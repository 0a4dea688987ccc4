//! A member's end of a session. It never blocks.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::{UnixListener, UnixStream};

use super::{Command, Reply, check_user, new_address};

/// More than a command with the longest path.
const COMMAND_BYTES: u64 = 8192;

/// Takes the commands that are sent to a session.
pub struct Server {
    listener: UnixListener,
    /// Those that have not sent all of their commands, with what they have.
    clients: Vec<(UnixStream, Vec<u8>)>,
}

/// Someone who is waiting for a reply.
pub struct Client(UnixStream);

impl Server {
    pub fn join(session: &str) -> io::Result<Server> {
        let listener = UnixListener::bind_addr(&new_address(session)?)?;
        listener.set_nonblocking(true)?;
        Ok(Server { listener, clients: Vec::new() })
    }

    /// What to poll for reading.
    pub fn sockets(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.clients.iter().map(|(connection, _)| connection.as_fd()).chain([self.listener.as_fd()])
    }

    /// Those that have come whole since the last time.
    pub fn commands(&mut self) -> Vec<(Command, Client)> {
        while let Ok((connection, _)) = self.listener.accept() {
            if check_user(&connection).and_then(|()| connection.set_nonblocking(true)).is_ok() {
                self.clients.push((connection, Vec::new()));
            }
        }
        let is_done = |(connection, bytes): &mut (UnixStream, Vec<u8>)| {
            let read = connection.take(COMMAND_BYTES - bytes.len() as u64).read_to_end(bytes);
            !read.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
        };
        let parse = |(connection, bytes): (UnixStream, Vec<u8>)| {
            Some((postcard::from_bytes(&bytes).ok()?, Client(connection)))
        };
        self.clients.extract_if(.., is_done).filter_map(parse).collect()
    }
}

impl Client {
    /// One who has gone needs none.
    pub fn reply(mut self, reply: &Reply) {
        let _ = postcard::to_stdvec(reply).map(|bytes| self.0.write_all(&bytes));
    }
}
