//! The switch of a recorder that is steered. It is in the header of the process's first ring, so a
//! command takes effect at the next marker, and needs no thread here.

use std::time::{Duration, Instant};

use wavetap_wire::ring_status::Switch;

use crate::output::Rings;
use crate::state::session::Session;
use crate::state::thread;
use crate::sys::slow_path::SlowPathGuard;

/// How long a process's first record waits to be told. Until it is, it records.
const TIMEOUT: Duration = Duration::from_secs(1);

#[inline(always)]
pub fn is_off() -> bool {
    let session = Session::current();
    session.pause.switch.get().unwrap_or_else(|| find(session)).is_on() == Some(false)
}

#[cold]
#[inline(never)]
fn find(session: &'static Session) -> &'static Switch {
    static WITHOUT_RECORDER: Switch = Switch::untold();
    let _slow_path = SlowPathGuard::new();
    let switch = of_first_ring(&session.rings).unwrap_or(&WITHOUT_RECORDER);
    session.pause.switch.set(switch);
    switch
}

fn of_first_ring(rings: &'static Rings) -> Option<&'static Switch> {
    if !rings.is_connected() {
        rings.give_back(rings.take_writer(thread::tid())?);
    }
    let switch = &rings.status().filter(|_| rings.is_connected())?.switch;
    let since = Instant::now();
    while switch.is_on().is_none() && since.elapsed() < TIMEOUT {
        std::thread::sleep(Duration::from_micros(100));
    }
    Some(switch)
}
