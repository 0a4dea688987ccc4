//! Passes signals on to the program, unless it has had them already.
//!
//! Ctrl-C, `kill %1` and schedulers signal the whole group, and many servers take a second signal to
//! mean "stop at once". A signal does not say whether it was sent to a group. So an idle process
//! stands in the group, and a signal that it got too is one that the program got.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use crate::signals::Signals;

/// For senders that go through the processes one at a time.
const GRACE: Duration = Duration::from_millis(10);

/// A helper in the program's process group, which sees the signals that were sent to the whole
/// group.
pub struct Witness {
    process: Child,
    line: BufReader<UnixStream>,
}

impl Witness {
    /// To be called once signals are blocked, which it inherits. Its name is not wavetap's, or
    /// `pkill wavetap` would look like a signal to the group.
    pub fn start() -> io::Result<Witness> {
        let (line, far_end) = UnixStream::pair()?;
        line.set_read_timeout(Some(Duration::from_millis(500)))?;
        let mut command = Command::new("/proc/self/exe");
        command.arg0("signal-witness").arg("witness").env_clear().stderr(Stdio::null());
        command.stdin(OwnedFd::from(far_end.try_clone()?)).stdout(OwnedFd::from(far_end));
        Ok(Witness { process: command.spawn()?, line: BufReader::new(line) })
    }

    /// Gives all that have come, passed on or not.
    pub fn pass_on(&mut self, signals: &Signals, program: u32) -> Vec<u8> {
        let mut received = signals.take();
        if received.is_empty() {
            return received;
        }
        thread::sleep(GRACE);
        received.extend(signals.take());
        received.dedup();
        let (program, witnessed) = (program as i32, self.ask());
        // SAFETY: none of these touches memory. The program is a child that has not been reaped.
        unsafe {
            let is_in_group = libc::getpgid(program) == libc::getpgrp();
            for &signal in
                received.iter().filter(|signal| !(is_in_group && witnessed.contains(signal)))
            {
                libc::kill(program, signal.into());
            }
        }
        received
    }

    /// One that does not answer has seen nothing, since twice is better than never. It is not asked
    /// again, or its late answer would be taken for the next.
    fn ask(&mut self) -> Vec<u8> {
        let mut numbers = Vec::new();
        let asked = self.line.get_ref().write_all(&[0]);
        if asked.and_then(|()| self.line.read_until(0, &mut numbers)).is_err() {
            let _ = self.line.get_ref().shutdown(Shutdown::Both);
        }
        numbers
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        if matches!(self.process.try_wait(), Ok(None)) {
            let _ = self.process.kill().and_then(|()| self.process.wait());
        }
    }
}

/// The witness's own life: it answers each byte with the signals that it has had, and a zero.
pub fn bear_witness() -> io::Result<()> {
    let (signals, mut out) = (Signals::take_over()?, io::stdout());
    for question in io::stdin().lock().bytes() {
        question?;
        out.write_all(&[signals.take(), vec![0]].concat())?;
        out.flush()?;
    }
    Ok(())
}
