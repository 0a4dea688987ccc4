//! One process whose threads are sampled.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use wavetap_model::observed::Series;
use wavetap_wire::clock;
use wavetap_wire::slice::Owner;

use super::cgroup::Quota;
use super::image::Image;
use super::procfs;
use super::slices::{Destination, Role};
use super::symbols::Libraries;
use super::thread::Thread;
use crate::outbox::Outbox;

/// How often new threads and children are looked for, and the cgroup is read.
const SCAN_PERIOD: u64 = 100_000_000;

/// A process of the job, with its threads.
pub struct Process {
    pid: u32,
    /// If it was found as a child.
    pub parent: Option<u32>,
    /// The mean time between samples.
    period: u64,
    /// `None` while it is not being sampled.
    role: Option<Role>,
    /// A change shows that it has become another program.
    program: Option<PathBuf>,
    image: Image,
    threads: BTreeMap<u32, Thread>,
    /// With the seconds that were last written.
    quota: Option<(Quota, f64)>,
    scanned_at: Option<u64>,
}

impl Process {
    pub fn new(pid: u32, parent: Option<u32>, period: u64) -> Process {
        Process {
            pid,
            parent,
            period,
            role: None,
            program: None,
            image: Image::new(pid),
            threads: BTreeMap::new(),
            quota: None,
            scanned_at: None,
        }
    }

    pub fn is_busy(&self) -> bool {
        self.threads.values().any(Thread::is_awake)
    }

    /// Gives the children that it may have started lately, or `None` if it has ended.
    pub fn poll(
        &mut self,
        role: Option<Role>,
        libraries: &mut Libraries,
        out: &mut Outbox,
    ) -> Option<Vec<u32>> {
        if self.role != role {
            self.restart(out);
            self.role = role;
            self.scanned_at = None;
            let is_own = role.is_some_and(|role| role.is_own);
            self.quota = is_own.then(|| Quota::of(self.pid)).flatten().map(|quota| (quota, 0.0));
        }
        let Some(role) = role else {
            return fs::exists(format!("/proc/{}", self.pid)).ok()?.then(Vec::new);
        };
        let now = clock::boottime();
        let mut children = Vec::new();
        if self.scanned_at.is_none_or(|last| now - last >= SCAN_PERIOD) {
            self.scanned_at = Some(now);
            self.read_quota(role, now, out);
            if self.scan(role, &mut children, out).is_none() {
                self.flush(out);
                return None;
            }
        }
        let due =
            self.threads.iter_mut().filter_map(|(&id, it)| it.has_moved(now, out).then_some(id));
        let due = Vec::from_iter(due);
        if !due.is_empty() {
            let is_thread = |id| self.threads.values().any(|it| it.inner_id == id);
            self.image.refresh(now, is_thread, libraries, out);
        }
        for id in due {
            self.threads.get_mut(&id)?.sample(&mut self.image, libraries, out);
        }
        Some(children)
    }

    /// Only a thread that has run can have started anything.
    fn scan(&mut self, role: Role, children: &mut Vec<u32>, out: &mut Outbox) -> Option<()> {
        let pid = self.pid;
        let have_run = self.threads.values_mut().filter_map(Thread::take_children);
        let have_run = Vec::from_iter(have_run);
        let has_ended = self.threads.values().any(Thread::has_ended);
        if have_run.is_empty() && !has_ended && !self.threads.is_empty() {
            return Some(());
        }
        children.extend(have_run.into_iter().flatten());
        let program = fs::read_link(format!("/proc/{pid}/exe")).ok();
        if program.is_some() && program != self.program {
            self.restart(out);
            self.program = program;
            self.image = Image::new(pid);
        }
        for (_, mut thread) in self.threads.extract_if(.., |_, thread| thread.has_ended()) {
            thread.flush(out);
        }
        for id in procfs::threads_of(pid)? {
            if !self.threads.contains_key(&id) {
                let thread = Thread::open(Destination { role, pid }, id, self.period, out);
                self.threads.extend(thread.map(|thread| (id, thread)));
            }
        }
        Some(())
    }

    fn read_quota(&mut self, role: Role, now: u64, out: &mut Outbox) {
        let Some((quota, written)) = &mut self.quota else { return };
        let seconds = quota.seconds();
        if seconds > *written {
            *written = seconds;
            out.reading(role.number, Owner::Process, Series::CpuThrottled, now, seconds);
        }
    }

    fn restart(&mut self, out: &mut Outbox) {
        self.flush(out);
        self.threads.clear();
    }

    pub fn flush(&mut self, out: &mut Outbox) {
        self.threads.values_mut().for_each(|thread| thread.flush(out));
    }
}
