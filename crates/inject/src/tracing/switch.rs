//! The switch of a recorder that is steered. It is on the board of the process's first ring, so a
//! command takes effect at the next marker, and needs no thread here.

use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::{Duration, Instant};

use wavetap_wire::board::Switch;

use crate::state::image::Image;
use crate::state::thread;
use crate::sys::slow_path::SlowPathGuard;

/// How long a process's first record waits to be told. Until it is, it records.
const TIMEOUT: Duration = Duration::from_secs(1);

static FOUND: AtomicPtr<Switch> = AtomicPtr::new(ptr::null_mut());

#[inline(always)]
pub fn is_off() -> bool {
    found().unwrap_or_else(find).is_on() == Some(false)
}

#[inline(always)]
pub fn found() -> Option<&'static Switch> {
    // SAFETY: the pointer is null, or was made from a static reference.
    unsafe { FOUND.load(Acquire).as_ref() }
}

/// A forked child has a switch of its own.
pub fn forget() {
    FOUND.store(ptr::null_mut(), Release);
}

#[cold]
#[inline(never)]
fn find() -> &'static Switch {
    static WITHOUT_RECORDER: Switch = Switch::untold();
    let _slow_path = SlowPathGuard::new();
    let switch = first_rings().unwrap_or(&WITHOUT_RECORDER);
    FOUND.store(ptr::from_ref(switch).cast_mut(), Release);
    switch
}

fn first_rings() -> Option<&'static Switch> {
    if Image::recorded().is_none() {
        let image = Image::current();
        image.give_back(image.take_writer(thread::tid())?);
    }
    let (switch, since) = (&Image::recorded()?.1.switch, Instant::now());
    while switch.is_on().is_none() && since.elapsed() < TIMEOUT {
        std::thread::sleep(Duration::from_micros(100));
    }
    Some(switch)
}
