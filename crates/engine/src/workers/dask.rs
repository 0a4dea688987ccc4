//! A Dask cluster, by way of `wavetap.cluster` in Python, which only carries bytes.
//!
//! The two talk over a socket, in frames: a length of 8 bytes, little-endian, and that many bytes.
//! We send a frame for each task, and then an empty one. Python sends one when it has connected, and
//! one for each outcome. In place of any of those, it may send an empty one and then an error.

use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::Duration;
use std::{env, iter};

use anyhow::{Context, Result};
use wavetap_model::Interrupted;

use super::remote;
use super::task::{Outcome, Task, WHOLE, Watch};
use crate::ErrorKind::Cluster;

const INSTALL: &str = "--scheduler needs wavetap's Python package and Dask. Run `pip install \
    'wavetap[dask]'`, and use the wavetap command that it installs";
const GONE: &str = "the Python program that talks to Dask has ended";

/// Ctrl-C is left to us. The working folder is taken off the path, since other people's traces may
/// lie there with anything.
const PROGRAM: &str = "
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
sys.path[:] = filter(None, sys.path)
try:
    from wavetap.cluster import _main
except ImportError:
    sys.exit(1)
_main(sys.argv[1])
";

const SIGNAL_PERIOD: Duration = Duration::from_millis(100);
/// For Python to stop the tasks that are running.
const CLEANUP_WAIT: Duration = Duration::from_secs(5);

/// A connection to a Dask cluster.
pub struct Dask {
    socket: UnixStream,
    python: Option<Child>,
}

impl Dask {
    /// Starts a Python program that connects to the scheduler at `address`.
    pub fn start(address: &str) -> Result<Dask> {
        let (socket, theirs) = UnixStream::pair()?;
        let python = Command::new(python())
            .args(["-c", PROGRAM, address])
            .stdin(OwnedFd::from(theirs))
            .stdout(io::stderr())
            .spawn();
        Dask { socket, python: Some(python.context(INSTALL)?) }.connected(&|_| true, INSTALL)
    }

    /// Takes one end of a socket, whose other end this process's own Python serves.
    pub fn join(socket: UnixStream, watch: Watch) -> Result<Dask> {
        Dask { socket, python: None }.connected(watch, GONE)
    }

    fn connected(self, watch: Watch, if_gone: &'static str) -> Result<Dask> {
        self.socket.set_read_timeout(Some(SIGNAL_PERIOD))?;
        Inbox { socket: &self.socket, watch, if_gone }.receive()?;
        Ok(self)
    }

    /// As [`Workers::run`](super::Workers::run).
    pub(super) fn run(
        &mut self,
        tasks: impl ExactSizeIterator<Item = Task>,
        watch: Watch,
        take: impl FnMut(Outcome) -> Result<()>,
    ) -> Result<()> {
        // No worker should still be writing when the job removes what is unfinished.
        self.exchange(tasks, watch, take).inspect_err(|_| self.hang_up())
    }

    fn exchange(
        &self,
        tasks: impl ExactSizeIterator<Item = Task>,
        watch: Watch,
        mut take: impl FnMut(Outcome) -> Result<()>,
    ) -> Result<()> {
        let count = tasks.len();
        let mut out = BufWriter::new(&self.socket);
        // Not with `?`: a closed pipe would be taken for a reader of results that has had enough.
        let gone = |_| Cluster.error(GONE);
        for frame in tasks.map(|task| remote::encode(&task)).chain(iter::once(Ok(Vec::new()))) {
            let frame = frame?;
            out.write_all(&(frame.len() as u64).to_le_bytes()).map_err(gone)?;
            out.write_all(&frame).map_err(gone)?;
        }
        out.flush().map_err(gone)?;
        let inbox = Inbox { socket: &self.socket, watch, if_gone: GONE };
        for _ in 0..count {
            take(remote::decode(&inbox.receive()?)?)?;
            watch(WHOLE);
        }
        Ok(())
    }

    /// Python stops the tasks when our side closes, and then closes its own.
    fn hang_up(&mut self) {
        let _ = self.socket.shutdown(Shutdown::Write);
        let _ = self.socket.set_read_timeout(Some(CLEANUP_WAIT));
        let _ = io::copy(&mut self.socket, &mut io::sink());
    }
}

/// The one beside this program, as in a virtual environment, or else the first on the `PATH`.
fn python() -> PathBuf {
    let beside = env::current_exe().map(|program| program.with_file_name("python3"));
    beside.ok().filter(|python| python.exists()).unwrap_or("python3".into())
}

impl Drop for Dask {
    fn drop(&mut self) {
        self.hang_up();
        if let Some(python) = &mut self.python {
            let _ = python.kill().and_then(|()| python.wait());
        }
    }
}

struct Inbox<'a> {
    socket: &'a UnixStream,
    watch: Watch<'a>,
    if_gone: &'static str,
}

impl Inbox<'_> {
    fn receive(&self) -> Result<Vec<u8>> {
        let frame = self.frame()?;
        if frame.is_empty() {
            return Err(Cluster.error(String::from_utf8_lossy(&self.frame()?)));
        }
        Ok(frame)
    }

    fn frame(&self) -> Result<Vec<u8>> {
        let mut length = [0; 8];
        self.fill(&mut length)?;
        let mut frame = vec![0; usize::from_le_bytes(length)];
        self.fill(&mut frame).map(|()| frame)
    }

    fn fill(&self, mut rest: &mut [u8]) -> Result<()> {
        while !rest.is_empty() {
            anyhow::ensure!((self.watch)(0), Interrupted);
            match { self.socket }.read(rest) {
                Ok(count @ 1..) => rest = &mut rest[count..],
                Err(it) if matches!(it.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                _ => return Err(Cluster.error(self.if_gone)),
            }
        }
        Ok(())
    }
}
