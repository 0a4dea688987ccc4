//! The machine that the recorder is on.

use std::ffi::CStr;
use std::time::{SystemTime, UNIX_EPOCH};
use std::{fs, mem};

use wavetap_capture::ledger::{Clock, Host};
use wavetap_wire::clock;

pub fn describe() -> Host {
    let uname = rustix::system::uname();
    let text = |field: &CStr| field.to_string_lossy().into_owned();
    let file = |path| fs::read_to_string(path).unwrap_or_default().trim().to_owned();
    Host {
        wall_offset: wall_clock().offset,
        name: text(uname.nodename()),
        machine_id: file("/etc/machine-id"),
        boot_id: file("/proc/sys/kernel/random/boot_id"),
        system: text(uname.sysname()),
        release: text(uname.release()),
        version: text(uname.version()),
        hardware: text(uname.machine()),
        domain: text(uname.domainname()),
    }
}

pub fn wall_clock() -> Clock {
    let before = clock::boottime();
    let wall = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let reading = clock::boottime().saturating_sub(before);
    let error = most_error().map(|error| error + reading);
    Clock { offset: wall.as_nanos() as i64 - before as i64, error }
}

/// The kernel's bound, which the time service sets and which grows until it next does.
fn most_error() -> Option<u64> {
    // SAFETY: the structure is plain numbers, and with its `modes` 0 the call only fills it in.
    let (state, times) = unsafe {
        let mut times = mem::zeroed::<libc::timex>();
        (libc::adjtimex(&mut times), times)
    };
    let is_kept = (libc::TIME_OK..libc::TIME_ERROR).contains(&state);
    u64::try_from(times.maxerror).ok().filter(|_| is_kept).map(|micros| micros * 1000)
}
