//! Finds out when a process has ended, and how, though it may be nobody's child here.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{
    Pid, PidfdFlags, Resource, Rlimit, getrlimit, pidfd_open, setrlimit, test_kill_process,
};
use wavetap_wire::clock;
use wavetap_wire::stat::Stat;

/// Each watch holds a descriptor.
pub fn allow_many() {
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}

/// Waits for one process to end.
pub struct Watch {
    pub pid: u32,
    /// From Linux 5.3. Without it, the end is noticed at the next flush.
    pidfd: Option<OwnedFd>,
    pub end: Option<End>,
}

/// When a process ended, and its status if that could be learned.
#[derive(Clone, Copy)]
pub struct End {
    pub time: u64,
    pub status: Option<ExitStatus>,
}

impl Watch {
    pub fn new(pid: u32) -> Watch {
        let pidfd =
            Pid::from_raw(pid as i32).and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok());
        Watch { pid, pidfd, end: None }
    }

    /// What becomes readable when the process ends.
    pub fn file(&self) -> Option<BorrowedFd<'_>> {
        self.pidfd.as_ref().filter(|_| self.end.is_none()).map(AsFd::as_fd)
    }

    pub fn check(&mut self) {
        if self.end.is_none() && self.has_ended() {
            let status = self.status_of_zombie().or_else(|| status_of_reaped(self.pidfd.as_ref()?));
            self.end =
                Some(End { time: clock::boottime(), status: status.map(ExitStatus::from_raw) });
        }
    }

    /// A process in an outer namespace has no pid here, and is taken to run for good.
    fn has_ended(&self) -> bool {
        match (&self.pidfd, Pid::from_raw(self.pid as i32)) {
            (Some(pidfd), _) => {
                poll(&mut [PollFd::new(pidfd, PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
            }
            (None, Some(pid)) => {
                test_kill_process(pid) == Err(Errno::SRCH) || self.status_of_zombie().is_some()
            }
            (None, None) => false,
        }
    }

    fn status_of_zombie(&self) -> Option<i32> {
        Stat::read(&self.pid.to_string())?.exit_status
    }

    pub fn set_status(&mut self, status: ExitStatus) {
        self.end = Some(End {
            time: self.end.map_or_else(clock::boottime, |end| end.time),
            status: Some(status),
        });
    }
}

/// From Linux 6.15, a pidfd keeps the status after the parent has taken it.
fn status_of_reaped(pidfd: &OwnedFd) -> Option<i32> {
    /// The first version of `struct pidfd_info`.
    #[repr(C)]
    struct Info {
        wanted: u64,
        unused: [u32; 13],
        status: i32,
    }
    const EXIT: u64 = 1 << 3;
    let mut info = Info { wanted: EXIT, unused: [0; 13], status: 0 };
    // SAFETY: the request states the size of `info`, and the kernel writes no more than that.
    let result =
        unsafe { libc::ioctl(pidfd.as_raw_fd(), libc::_IOWR::<Info>(0xff, 11), &mut info) };
    (result == 0 && info.wanted & EXIT != 0).then_some(info.status)
}
