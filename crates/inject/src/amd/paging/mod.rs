//! Page faults, migrations, queue evictions and unmaps, from the kernel driver's stream of events.
//!
//! Each GPU has a descriptor that gives this process's events as [`lines`] of text. The driver
//! keeps 8 KiB of them and drops the rest, so a thread reads them as they come.

pub mod lines;
mod pairs;

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use foldhash::HashMap;
use wavetap_wire::activity::{Paging, PagingAction};
use wavetap_wire::{Class, TraceDomain, TraceDomains};

use super::agents::Agents;
use crate::amd::state::SessionState;
use crate::state::thread;
use crate::sys::spawn_without_signals;
use crate::tracing::collector::{self, ActivitySource};
use crate::tracing::pause;
use crate::{guard, lock};
use lines::{Line, Lines, kind};
use pairs::{Interval, Pairs};

/// `AMDKFD_IOC_SMI_EVENTS`.
pub const OPEN_STREAM: libc::c_ulong = 0xc008_4b1f;
const PAGE_BYTES: u64 = 4096;

/// `fcntl`'s commands for the signal of asynchronous input. The streams have no such input, so a
/// signal only marks them as ours. Their inode would not: many kinds of descriptor share it.
const SET_SIGNAL: i32 = 10;
const GET_SIGNAL: i32 = 11;
const MARK: i32 = 61;

const KINDS: [(TraceDomain, &[u64]); 3] = [
    (TraceDomain::PageMigrations, &[kind::MIGRATE_START, kind::MIGRATE_END]),
    (TraceDomain::PageMappings, &[kind::FAULT_START, kind::FAULT_END, kind::UNMAP]),
    (TraceDomain::QueueEvictions, &[kind::EVICTION, kind::RESTORE]),
];

struct Streams {
    /// By the driver's ids for them. That of host memory is 0.
    devices: HashMap<u64, u32>,
    state: Mutex<State>,
}

struct State {
    streams: Vec<(File, Lines)>,
    pairs: Pairs,
}

/// The streams outlive the HSA runtime, and so are opened only in its first life.
pub fn start(agents: &Agents, trace_domains: TraceDomains) {
    let wanted = KINDS.iter().filter(|(trace_domain, _)| trace_domains.contains(*trace_domain));
    let mask = wanted.flat_map(|(_, kinds)| *kinds).fold(0, |mask, kind| mask | 1 << (kind - 1));
    if mask != 0
        && !SessionState::get().follows_paging.swap(true, Relaxed)
        && let Err(error) = follow(agents, mask)
    {
        thread::warn(format!(
            "Page faults, migrations and queue evictions were not recorded, since the kernel \
             driver gave no stream of them: {error}. That needs Linux 6.0."
        ));
    }
}

fn follow(agents: &Agents, mask: u64) -> io::Result<()> {
    let driver = File::options().read(true).write(true).open("/dev/kfd")?;
    let open = |(gpu, _)| Ok((open_stream(&driver, gpu, mask)?, Lines::default()));
    let streams: Vec<_> = agents.gpu_ids().map(open).collect::<io::Result<_>>()?;
    let descriptors = streams.iter().map(|(file, _)| file.as_raw_fd()).collect();
    let devices = agents.gpu_ids().chain([(0, agents.first_cpu())]);
    let streams: &Streams = Box::leak(Box::new(Streams {
        devices: devices.map(|(id, device)| (id.into(), device)).collect(),
        state: Mutex::new(State { streams, pairs: Pairs::default() }),
    }));
    spawn_without_signals(move || streams.watch(descriptors))?;
    collector::start("KFD (event stream)".into(), streams);
    Ok(())
}

fn open_stream(driver: &File, gpu: u32, mask: u64) -> io::Result<File> {
    let mut arguments = [gpu, 0];
    // SAFETY: the request takes a GPU's id, and writes after it a new descriptor that nothing owns.
    let mut stream = unsafe {
        if libc::ioctl(driver.as_raw_fd(), OPEN_STREAM, &raw mut arguments) != 0 {
            return Err(io::Error::last_os_error());
        }
        File::from_raw_fd(arguments[1] as i32)
    };
    rustix::io::fcntl_setfd(&stream, rustix::io::FdFlags::CLOEXEC)?;
    // SAFETY: the descriptor is open, and the command takes a number.
    unsafe { libc::fcntl(stream.as_raw_fd(), SET_SIGNAL, MARK) };
    stream.write_all(&mask.to_ne_bytes())?;
    Ok(stream)
}

/// A program may close every descriptor, and then give the number to a file of its own.
fn is_still_ours(stream: &File) -> bool {
    // SAFETY: the command only reads, whatever the descriptor now is.
    unsafe { libc::fcntl(stream.as_raw_fd(), GET_SIGNAL) == MARK }
}

impl Streams {
    /// Ends if the program closes one of the descriptors.
    fn watch(&self, descriptors: Vec<i32>) {
        let entry = |fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
        let mut entries: Vec<_> = descriptors.into_iter().map(entry).collect();
        loop {
            // SAFETY: there are this many entries.
            unsafe { libc::poll(entries.as_mut_ptr(), entries.len() as _, -1) };
            let has_failed = entries.iter().any(|entry| entry.revents & !libc::POLLIN != 0);
            if has_failed || guard(|| self.drain()) != Some(true) {
                return;
            }
        }
    }

    /// False if a stream has been closed. A read never waits: an empty stream gives an error.
    fn drain(&self) -> bool {
        let State { streams, pairs } = &mut *lock(&self.state);
        let mut bytes = [0; 8192];
        for (file, lines) in streams.iter_mut() {
            while is_still_ours(file)
                && let Ok(length @ 1..) = file.read(&mut bytes)
            {
                lines.add(&bytes[..length], |line| match line {
                    Line::Dropped(lines) => thread::count_lost(Class::Paging, lines),
                    Line::Edge(edge) => pairs.add(edge).into_iter().for_each(|it| self.write(it)),
                });
            }
        }
        streams.iter().all(|(file, _)| is_still_ours(file))
    }

    fn write(&self, Interval { times, key, cause, pages }: Interval) {
        let device = |id| self.devices.get(&id).copied();
        let paging = Paging {
            device: device(key.gpu),
            from: key.from.and_then(device),
            address: (key.action != PagingAction::QueueEviction)
                .then(|| key.page.wrapping_mul(PAGE_BYTES)),
            bytes: pages.and_then(|pages| pages.checked_mul(PAGE_BYTES)),
            ..Paging::new(key.action)
        };
        if !pause::is_process_paused() {
            thread::report_paging(times, paging, cause.as_deref());
        }
    }
}

impl ActivitySource for Streams {
    fn period(&self) -> Duration {
        Duration::from_millis(100)
    }

    fn collect(&self) -> Option<u64> {
        None
    }

    fn finish(&self) -> Option<u64> {
        if !self.drain() {
            thread::warn(
                "Paging was recorded only until the program closed wavetap's descriptors.",
            );
        }
        lock(&self.state).pairs.unpaired().for_each(|interval| self.write(interval));
        None
    }
}
