//! Attaching to programs that wavetap did not start.

mod amd;
mod drop_in;
mod lives;
mod nvidia;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Output, Stdio};

use wavetap_harness::Build;
use wavetap_harness::amd::Roctx;

use crate::support::{CAPTURE, Folder, Trace, signal, wait_until};

fn marker() -> PathBuf {
    Roctx::Sdk.link(Build::new("workloads/attach/marker.c")).program()
}

/// A program of `workloads/attach` that has said that it is ready.
struct Running {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Running {
    fn start(command: &mut Command) -> Running {
        let mut running = Running::spawn(command);
        assert_eq!(running.line(), "ready");
        running
    }

    fn spawn(command: &mut Command) -> Running {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Running { output: BufReader::new(child.stdout.take().unwrap()), child }
    }

    fn pid(&self) -> u32 {
        self.child.id()
    }

    fn line(&mut self) -> String {
        let fd = self.output.get_ref().as_raw_fd();
        let mut pipe = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
        // SAFETY: there is one entry.
        let mut has_more = || unsafe { libc::poll(&mut pipe, 1, 5) } > 0;
        wait_until(|| !self.output.buffer().is_empty() || has_more());
        (&mut self.output).lines().next().transpose().unwrap().unwrap_or_default()
    }

    fn ask(&mut self, command: &str) -> String {
        self.child.stdin.as_ref().unwrap().write_all(format!("{command}\n").as_bytes()).unwrap();
        self.line()
    }

    /// Its threads, descriptors and rings.
    fn holdings(&self) -> [usize; 3] {
        let folder = PathBuf::from(format!("/proc/{}", self.pid()));
        let [threads, files] =
            ["task", "fd"].map(|it| fs::read_dir(folder.join(it)).unwrap().count());
        let maps = fs::read_to_string(folder.join("maps")).unwrap();
        let is_ring = |line: &&str| line.contains(" rw-s ") && line.contains("memfd:wavetap ");
        [threads, files, maps.lines().filter(is_ring).count()]
    }

    fn finish(mut self) {
        drop(self.child.stdin.take());
        assert_eq!(self.line(), "right");
        assert!(succeeds(&mut self.child));
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A `wavetap attach` with no duration, which has said that it is recording.
struct Attached<'a> {
    folder: &'a Folder,
    child: Child,
}

impl Folder {
    fn attach(&self, pid: u32, flags: &str) -> Command {
        self.wavetap(&format!("attach {pid} -o {CAPTURE} --force {flags}"))
    }

    fn attached(&self, pid: u32, flags: &str) -> Attached<'_> {
        let log = fs::File::create(self.join("log")).unwrap();
        let child = self.attach(pid, flags).stdin(Stdio::piped()).stderr(log).spawn().unwrap();
        let mut attached = Attached { folder: self, child };
        wait_until(|| {
            assert!(attached.child.try_wait().unwrap().is_none(), "{}", attached.said());
            attached.said().contains("Recording until Enter")
        });
        attached
    }
}

impl Attached<'_> {
    fn said(&self) -> String {
        fs::read_to_string(self.folder.join("log")).unwrap()
    }

    /// A capture can be read while it is being written.
    fn until(self, has_enough: impl Fn(&Trace) -> bool) -> Self {
        let start = std::time::Instant::now();
        wait_until(|| {
            assert!(start.elapsed().as_secs() < 50, "too little came:\n{}", self.describe());
            has_enough(&self.folder.trace())
        });
        self
    }

    /// What the capture holds, and the system call that each thread of its process is in.
    fn describe(&self) -> String {
        let trace = self.folder.trace();
        let process = trace.processes.first().cloned().unwrap_or_default();
        let threads = fs::read_dir(format!("/proc/{}/task", process.pid)).into_iter().flatten();
        let read = |thread: fs::DirEntry| {
            ["comm", "syscall"].map(|file| fs::read_to_string(thread.path().join(file)).ok())
        };
        let threads = Vec::from_iter(threads.flatten().map(read));
        format!("{}\n{:?}\n{:?}\n{threads:#?}", self.said(), process.counts, trace.missing)
    }

    fn enter(self) -> (Trace, String) {
        self.child.stdin.as_ref().unwrap().write_all(b"\n").unwrap();
        self.wait()
    }

    fn interrupt(self) -> (Trace, String) {
        signal(self.child.id() as i32, libc::SIGINT);
        self.wait()
    }

    fn wait(mut self) -> (Trace, String) {
        assert!(succeeds(&mut self.child), "{}", self.said());
        (self.folder.trace(), self.said())
    }
}

impl Drop for Attached<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[track_caller]
fn succeeds(child: &mut Child) -> bool {
    wait_until(|| child.try_wait().unwrap().is_some());
    child.wait().unwrap().success()
}

#[track_caller]
fn fail(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    assert!(!output.status.success(), "{command:?} succeeded");
    output
}
