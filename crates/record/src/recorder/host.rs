//! The machine that the recorder is on.

use std::ffi::CStr;
use std::fs;
use std::time::{SystemTime, UNIX_EPOCH};

use wavetap_formats::capture::ledger::Host;
use wavetap_wire::clock;

pub fn describe() -> Host {
    let uname = rustix::system::uname();
    let text = |field: &CStr| field.to_string_lossy().into_owned();
    let file = |path| fs::read_to_string(path).unwrap_or_default().trim().to_owned();
    let wall = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    Host {
        wall_offset: wall.as_nanos() as i64 - clock::boottime() as i64,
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
