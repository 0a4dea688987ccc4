//! What `/proc` says of a process, and whether that forbids attaching to it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::Cause;
use crate::memory::{Mapping, Memory};
use crate::{arch, poll};

pub const IGNORE_SECCOMP: &str = "WAVETAP_IGNORE_SECCOMP";
/// The parent of the kernel's other threads.
const KTHREADD: u32 = 2;
const CAP_SYS_PTRACE: u64 = 1 << 19;

/// A `status` file.
pub struct Status(String);

impl Status {
    pub fn read(folder: impl AsRef<Path>) -> Option<Status> {
        let bytes = fs::read(folder.as_ref().join("status")).ok()?;
        Some(Status(String::from_utf8_lossy(&bytes).into_owned()))
    }

    fn field(&self, name: &str) -> &str {
        let value = self.0.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        value.unwrap_or_default().trim()
    }

    fn numbers(&self, name: &str) -> impl Iterator<Item = u32> {
        self.field(name).split_whitespace().filter_map(|number| number.parse().ok())
    }

    fn number(&self, name: &str) -> u32 {
        self.numbers(name).next().unwrap_or(0)
    }

    pub fn mask(&self, name: &str) -> u64 {
        u64::from_str_radix(self.field(name), 16).unwrap_or(0)
    }

    /// The thread's id in its own namespace.
    pub fn inner_id(&self) -> u32 {
        self.numbers("NSpid").last().unwrap_or(self.number("Pid"))
    }

    pub fn is_in_state(&self, letters: &str) -> bool {
        self.field("State").starts_with(|letter| letters.contains(letter))
    }

    pub fn has_memory(&self) -> bool {
        !self.field("VmSize").is_empty()
    }

    /// Before Linux 5.9, only whether there are any is known.
    fn seccomp_filters(&self) -> u32 {
        self.number("Seccomp_filters").max(self.number("Seccomp").min(1))
    }
}

/// A process that may be attached to.
pub struct Process {
    pub pid: u32,
    pub uid: u32,
}

impl Process {
    pub fn open(id: u32) -> Result<Process, Cause> {
        let pid = Status::read(format!("/proc/{id}")).ok_or(Cause::NoSuchProcess)?.number("Tgid");
        let threads: Vec<_> = live_threads(pid).collect();
        let (_, status) = threads.first().ok_or(Cause::Ended)?;
        let uid = status.numbers("Uid").nth(1).unwrap_or(0);
        let process = Process { pid, uid };
        if pid == std::process::id() {
            return Err(Cause::Itself);
        } else if !status.has_memory() {
            let is_kernels = [pid, status.number("PPid")].contains(&KTHREADD);
            return Err(if is_kernels { Cause::KernelThread } else { Cause::Ended });
        }
        let allowed_filters = process.allowed_filters();
        threads.iter().try_for_each(|(_, status)| check(status, allowed_filters))?;
        Ok(process)
    }

    /// That of a live thread. The first may end before the others, even during an attach.
    fn folder(&self) -> PathBuf {
        let tid = live_threads(self.pid).next().map_or(self.pid, |(tid, _)| tid);
        format!("/proc/{tid}").into()
    }

    /// A container's filter, which its first process has too, lets programs do ordinary things.
    /// So does one that we run under ourselves. Of any other nothing is known.
    fn allowed_filters(&self) -> u32 {
        if std::env::var_os(IGNORE_SECCOMP).is_some_and(|value| value == "1") {
            return u32::MAX;
        }
        let peers = [self.folder().join("root/proc/1"), "/proc/self".into()];
        peers.iter().filter_map(Status::read).map(|it| it.seccomp_filters()).max().unwrap_or(0)
    }

    /// Opening it takes the same leave as ptrace does.
    pub fn memory(&self) -> Result<Memory, Cause> {
        let file = File::options().read(true).write(true).open(self.folder().join("mem"));
        let memory = Memory(file.map_err(|error| self.explain(error))?);
        let mut header = [0; 5];
        // A program may be run by those who can't read it.
        let _ = File::open(self.folder().join("exe")).and_then(|mut it| it.read_exact(&mut header));
        if header[4] == libc::ELFCLASS32 { Err(Cause::Not64Bit) } else { Ok(memory) }
    }

    /// Finds the reason behind a refusal by the kernel, which gives none.
    pub fn explain(&self, error: io::Error) -> Cause {
        let statuses = (Status::read("/proc/self"), Status::read(self.folder()));
        let (io::ErrorKind::PermissionDenied, (Some(ours), Some(theirs))) =
            (error.kind(), statuses)
        else {
            return error.into();
        };
        let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
        // Yama does not guard this file, and the other rules do.
        let is_readable = File::open(self.folder().join("auxv")).is_ok();
        why_forbidden(&ours, &theirs, scope.trim().parse().unwrap_or(0), is_readable)
    }

    /// Two attaches at once could each load the library. This is held until it is dropped.
    pub fn take_turn(&self) -> Result<File, Cause> {
        let folder = File::open(format!("/proc/{}", self.pid))?;
        poll(Duration::from_secs(10), || Ok(folder.try_lock().ok()))?.ok_or(Cause::Contended)?;
        Ok(folder)
    }

    /// Values from the auxiliary vector, with 0 for any that is absent.
    pub fn auxiliary<const N: usize>(&self, keys: [u64; N]) -> io::Result<[u64; N]> {
        let bytes = fs::read(self.folder().join("auxv"))?;
        let entries = bytes.chunks_exact(16).map(bytemuck::pod_read_unaligned::<[u64; 2]>);
        Ok(keys.map(|key| entries.clone().find(|entry| entry[0] == key).map_or(0, |it| it[1])))
    }

    /// The stack pointer that the kernel started the program with.
    pub fn first_stack(&self) -> io::Result<u64> {
        let bytes = fs::read(self.folder().join("stat"))?;
        let text = String::from_utf8_lossy(&bytes);
        let field = text.rsplit_once(") ").and_then(|(_, fields)| fields.split(' ').nth(25));
        field.and_then(|it| it.parse().ok()).ok_or(io::ErrorKind::InvalidData.into())
    }

    pub fn mappings(&self) -> io::Result<Vec<Mapping>> {
        let bytes = fs::read(self.folder().join("maps"))?;
        Ok(String::from_utf8_lossy(&bytes).lines().filter_map(Mapping::parse).collect())
    }

    /// Writes to the `memfd` that our thread in the process has made. If that thread has given up
    /// waiting, the number may by now be one of the program's own files.
    pub fn fill_memfd(&self, descriptor: i32, content: &[u8]) -> Result<(), Cause> {
        let path = self.folder().join(format!("fd/{descriptor}"));
        let held = File::options().read(true).custom_flags(libc::O_PATH).open(path)?;
        let path = format!("/proc/self/fd/{}", held.as_raw_fd());
        // The name is not enough: a process with mounts of its own can give it to any file.
        let is_blank = held.metadata().is_ok_and(|it| it.nlink() == 0 && it.size() == 0);
        if !is_blank || fs::read_link(&path)? != Path::new(arch::MEMFD_LINK) {
            return Err(Cause::NoThread);
        }
        Ok(fs::write(path, content)?)
    }
}

fn check(thread: &Status, allowed_filters: u32) -> Result<(), Cause> {
    const STRICT: u32 = 1;
    match thread.number("TracerPid") {
        0 if thread.is_in_state("Tt") => Err(Cause::Stopped),
        0 if thread.number("Seccomp") == STRICT || thread.seccomp_filters() > allowed_filters => {
            Err(Cause::Seccomp)
        }
        0 if thread.field("x86_Thread_features").contains("shstk") => Err(Cause::ShadowStack),
        0 => Ok(()),
        tracer => Err(Cause::Traced(tracer)),
    }
}

fn why_forbidden(ours: &Status, theirs: &Status, yama: u8, is_readable: bool) -> Cause {
    let is_capable = ours.mask("CapEff") & CAP_SYS_PTRACE != 0;
    let us = ours.number("Uid");
    let other_user = theirs.numbers("Uid").take(3).find(|&uid| uid != us);
    match (theirs.number("TracerPid"), other_user) {
        (tracer @ 1.., _) => Cause::Traced(tracer),
        _ if yama == 3 => Cause::YamaLocked,
        // Root lacks the capability only in a container.
        _ if is_capable || us == 0 && (!is_readable || yama == 0) => Cause::Confined,
        (_, Some(uid)) => Cause::OtherUser(uid),
        _ if !is_readable => Cause::Privileged,
        _ if yama > 0 => Cause::Yama(yama),
        _ => Cause::Confined,
    }
}

fn ids_in(folder: &str) -> impl Iterator<Item = u32> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

pub fn live_threads(pid: u32) -> impl Iterator<Item = (u32, Status)> {
    ids_in(&format!("/proc/{pid}/task"))
        .filter_map(move |tid| Some((tid, Status::read(format!("/proc/{pid}/task/{tid}"))?)))
        .filter(|(_, status)| !status.is_in_state("ZX"))
}

/// One that is ending gives up its memory first.
pub fn is_alive(pid: u32) -> bool {
    live_threads(pid).any(|(_, status)| status.has_memory())
}

/// The descendants that a process has now, breadth first, without the caller and its own.
pub fn descendants(pid: u32) -> Vec<u32> {
    let mut children = HashMap::<u32, Vec<u32>>::new();
    for child in ids_in("/proc").filter(|&child| child != std::process::id()) {
        if let Some(status) = Status::read(format!("/proc/{child}")) {
            children.entry(status.number("PPid")).or_default().push(child);
        }
    }
    let mut found = children.remove(&pid).unwrap_or_default();
    let mut next = 0;
    while let Some(parent) = found.get(next) {
        found.extend(children.remove(parent).unwrap_or_default());
        next += 1;
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(uid: u32, capabilities: u64) -> Status {
        Status(format!(
            "TracerPid:\t0\nUid:\t{uid}\t{uid}\t{uid}\t{uid}\nCapEff:\t{capabilities:016x}\n"
        ))
    }

    #[test]
    fn only_a_blank_file_is_filled() {
        // SAFETY: the name is a C string.
        let descriptor = unsafe { libc::memfd_create(c"wavetap".as_ptr(), libc::MFD_CLOEXEC) };
        let process = Process { pid: std::process::id(), uid: 0 };
        process.fill_memfd(descriptor, b"first").unwrap();
        assert!(process.fill_memfd(descriptor, b"second").is_err());
        assert_eq!(fs::read(format!("/proc/self/fd/{descriptor}")).unwrap(), b"first");
    }

    /// Yama's setting is the whole machine's, so no test changes it.
    #[test]
    fn a_refusal_is_put_down_to_the_rule_that_made_it() {
        let (user, other) = (status(1000, 0), status(1001, 0));
        let root = status(0, CAP_SYS_PTRACE);
        let confined_root = status(0, 0);
        for (ours, theirs, yama, is_readable, cause) in [
            (&user, &user, 1, true, "Yama(1)"),
            (&user, &user, 2, true, "Yama(2)"),
            (&root, &user, 3, true, "YamaLocked"),
            (&user, &other, 1, false, "OtherUser(1001)"),
            (&user, &user, 1, false, "Privileged"),
            (&user, &user, 0, true, "Confined"),
            (&confined_root, &user, 1, false, "Confined"),
            (&confined_root, &confined_root, 1, true, "Yama(1)"),
        ] {
            assert_eq!(format!("{:?}", why_forbidden(ours, theirs, yama, is_readable)), cause);
        }
    }
}
