use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use wavetap_attach::{Error, Outcome, Payload, Target};
use wavetap_harness::Build;

pub fn workload(name: &str) -> Build {
    Build::new(format!("workloads/attach/{name}.c"))
}

pub fn waiter() -> PathBuf {
    workload("waiter").program()
}

pub fn payload() -> Payload<'static> {
    static IMAGE: LazyLock<Vec<u8>> = LazyLock::new(|| {
        fs::read(workload("payload").arg("-Wl,-soname,libpayload.so").library()).unwrap()
    });
    Payload { image: &IMAGE, name: c"libpayload.so", entry: c"greet" }
}

pub fn greet(pid: u32) -> Result<Outcome, Error> {
    Target::open(pid)?.call(&payload(), b"hello")
}

/// This executable as an attacher: it prints a line for each attach, until one is refused.
pub fn attacher(wrapper: &[&str], pid: u32) -> Command {
    let mut command = Command::new("env");
    command.args(wrapper).arg(std::env::current_exe().unwrap());
    command.args(["--exact", "support::attach_for_ever", "--ignored", "--nocapture", "--quiet"]);
    command.env("TARGET_PID", pid.to_string()).stdout(Stdio::null()).stderr(Stdio::piped());
    command
}

#[test]
#[ignore = "other tests run it, as a process of its own"]
fn attach_for_ever() {
    let Ok(pid) = std::env::var("TARGET_PID") else { return };
    payload();
    eprintln!("starting");
    let error = std::iter::repeat_with(|| greet(pid.parse().unwrap())).find_map(Result::err);
    eprintln!("{}", error.unwrap());
}

pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "never {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A workload that has said that it is ready.
pub struct Running {
    pub child: Child,
    output: BufReader<ChildStdout>,
}

impl Running {
    pub fn start(command: &mut Command) -> Running {
        payload();
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut running = Running { output: BufReader::new(child.stdout.take().unwrap()), child };
        running.await_ready();
        running
    }

    pub fn await_ready(&mut self) {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        assert_eq!(line, "ready\n");
    }

    pub fn waiter(how: &str) -> Running {
        Running::start(Command::new(waiter()).arg(how))
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn proc(&self, file: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{file}", self.pid())).unwrap()
    }

    pub fn count(&self, folder: &str) -> usize {
        fs::read_dir(format!("/proc/{}/{folder}", self.pid())).unwrap().count()
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: the process is our child, and has not been reaped.
        assert_eq!(unsafe { libc::kill(self.pid() as i32, signal) }, 0);
    }

    /// Ends its input, and holds it to its own checks.
    pub fn finish(mut self) {
        drop(self.child.stdin.take());
        let mut rest = String::new();
        self.output.read_to_string(&mut rest).unwrap();
        let status = self.child.wait().unwrap();
        assert!(status.success() && rest == "right\n", "{status}: {rest:?}");
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
