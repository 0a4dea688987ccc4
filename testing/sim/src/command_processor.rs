//! The command processor, which takes a queue's AQL packets one at a time.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::clock::Time;
use crate::driver::Driver;
use crate::memory::Address;
use crate::queues::{Engine, Ring};
use crate::scratch::Scratch;

const PACKET_BYTES: u64 = 64;
const COMPLETION_SIGNAL: u64 = 56;

// Packet types, in the header's low byte.
const VENDOR: u8 = 0;
const INVALID: u8 = 1;
const DISPATCH: u8 = 2;
const BARRIER_AND: u8 = 3;
const BARRIER_OR: u8 = 5;
// A vendor packet's formats, in its third byte.
const PM4_BUFFER: u8 = 1;
const BARRIER_VALUE: u8 = 2;

/// How far a queue's properties are from its read index, in `amd_queue_t`.
pub const PROPERTIES: u64 = 180 - 128;
const PROFILING: u32 = 1 << 3;
/// The size of the rings that the HSA runtime makes for itself. HIP's are far larger.
const INTERNAL_RING_BYTES: u64 = 4096;

/// The start of a dispatch packet.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Kernel {
    header: u32,
    pub workgroup: [u16; 3],
    pub grid: [u32; 3],
    pub private_segment: u32,
    pub group_segment: u32,
    pub object: u64,
}

#[derive(Default)]
pub struct CommandProcessor {
    /// When the packet at the head was first seen.
    started: Option<Time>,
    scratch: Scratch,
}

impl Engine for CommandProcessor {
    fn step(&mut self, driver: &Driver, ring: &Ring, head: u64) -> bool {
        let packet = ring.at(head * PACKET_BYTES);
        let [kind, _, format, _] = packet.as_u32().load(Ordering::Acquire).to_le_bytes();
        if kind == INVALID {
            return false;
        }
        let scratch = if kind == DISPATCH { packet.read::<Kernel>().private_segment } else { 0 };
        if !self.scratch.is_ready(driver, ring, scratch) {
            return false;
        }
        let start = *self.started.get_or_insert_with(Time::now);
        let end = match (kind, format) {
            (DISPATCH, _) => run_kernel(driver, ring, head, packet, start),
            (BARRIER_AND, _) => dependencies(packet).all(|value| value == 0).then(Time::now),
            (BARRIER_OR, _) => dependencies(packet).any(|value| value == 0).then(Time::now),
            (VENDOR, BARRIER_VALUE) => condition_holds(packet).then(Time::now),
            (VENDOR, PM4_BUFFER) => {
                driver.counters.run(driver, ring.node, packet);
                Some(Time::now())
            }
            (VENDOR, _) => Some(Time::now()),
            _ => panic!("unknown AQL packet type {kind}"),
        };
        let Some(end) = end else { return false };
        self.started = None;
        if scratch > 0 {
            self.scratch.release(driver, ring);
        }
        retire(driver, ring, packet, [start, end]);
        true
    }
}

/// Logs the kernel and returns its end, once its made-up duration is over.
fn run_kernel(
    driver: &Driver,
    ring: &Ring,
    head: u64,
    packet: Address,
    start: Time,
) -> Option<Time> {
    let (kernel, internal) = (packet.read::<Kernel>(), ring.bytes == INTERNAL_RING_BYTES);
    let end = start.after(if internal { 1_000 } else { driver.durations.of(kernel.grid[0], head) });
    (Time::now() >= end).then(|| {
        let signal = Signal::named_at(packet.plus(COMPLETION_SIGNAL)).map(Signal::value);
        driver.log.dispatch(ring, internal, &kernel, signal, [start, end]);
        driver.counters.count_kernel(ring.node, if internal { 0 } else { kernel.grid[0] });
        if let Some((_, dropped)) = driver.paging.filter(|&(width, _)| width == kernel.grid[0]) {
            driver.streams.raise_all(driver, ring, dropped);
        }
        end
    })
}

/// The values of the signals that a barrier waits for.
fn dependencies(packet: Address) -> impl Iterator<Item = i64> {
    (1..=5).filter_map(move |slot| Signal::named_at(packet.plus(slot * 8))).map(Signal::value)
}

fn condition_holds(packet: Address) -> bool {
    let Some(signal) = Signal::named_at(packet.plus(8)) else { return true };
    let [reference, mask]: [i64; 2] = packet.plus(16).read();
    let value = signal.value() & mask;
    match packet.plus(32).read::<u32>() {
        0 => value == reference,
        1 => value != reference,
        2 => value < reference,
        _ => value >= reference,
    }
}

fn retire(driver: &Driver, ring: &Ring, packet: Address, span: [Time; 2]) {
    let signal = Signal::named_at(packet.plus(COMPLETION_SIGNAL));
    packet.as_u32().store(INVALID.into(), Ordering::Relaxed);
    ring.advance(1);
    let Some(signal) = signal else { return };
    if ring.read_index.plus(PROPERTIES).read::<u32>() & PROFILING != 0 {
        signal.stamp(span.map(|time| time.ticks(ring.node)));
    }
    signal.change(driver, |value| _ = value.fetch_sub(1, Ordering::AcqRel));
}

/// An `amd_signal_t`.
#[derive(Clone, Copy)]
pub struct Signal(Address);

impl Signal {
    const VALUE: u64 = 8;
    const MAILBOX: u64 = 16;
    const EVENT: u64 = 24;
    const START: u64 = 32;
    const END: u64 = 40;

    /// The signal whose handle is in a packet's `field`, unless that is null.
    pub fn named_at(field: Address) -> Option<Self> {
        let handle = field.read();
        // SAFETY: a handle is its signal's address, and signals outlive the packets that name them.
        (handle != 0).then(|| Self(unsafe { Address::new(handle) }))
    }

    pub fn value(self) -> i64 {
        self.0.plus(Self::VALUE).as_u64().load(Ordering::Acquire).cast_signed()
    }

    fn stamp(self, [start, end]: [u64; 2]) {
        self.0.plus(Self::START).as_u64().store(start, Ordering::Relaxed);
        self.0.plus(Self::END).as_u64().store(end, Ordering::Relaxed);
    }

    pub fn change(self, driver: &Driver, change: impl FnOnce(&AtomicU64)) {
        // Read first: the runtime may destroy the signal as soon as its value changes.
        let interrupts = self.0.plus(Self::MAILBOX).read::<u64>() != 0;
        let event = self.0.plus(Self::EVENT).read();
        change(self.0.plus(Self::VALUE).as_u64());
        if interrupts {
            driver.events.set(event);
        }
    }
}
