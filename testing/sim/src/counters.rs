//! The performance counters of a gfx9 GPU, which PM4 commands select, start and read.
//!
//! They count nothing real. A value is planted so that it tells where it came from:
//! `1000 * work * (event + 1) + 500 * die + 100 * shader engine + instance`, in which `work` is the
//! sum of the widths of the kernels that have ended on the GPU while the counters ran.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering;

use crate::driver::Driver;
use crate::ioctl::{Errno, Outcome};
use crate::memory::Address;
use crate::settings;

const CHOOSE_DIE: u32 = 0x23;
const COPY_DATA: u32 = 0x40;
const SET_REGISTERS: u32 = 0x79;

// Registers, by their number among those that `SET_REGISTERS` can reach.
const FIRST_REGISTER: u32 = 0xc000;
const PLACE: u32 = 0xc200;
const CONTROL: u32 = 0xd808;
/// Each block has 64 registers of counters among these, and its selectors so far beyond.
const COUNTERS: std::ops::Range<u32> = 0xd000..0xd800;
const TO_SELECTORS: u32 = 0x800;
/// These blocks have one selector for each counter. The others have two for each of their first two.
const GRBM: u32 = 0xd040;
const SQ: u32 = 0xd1c0;

// States, in the low bits of `CONTROL`.
const RESET: u32 = 0;
const COUNTING: u32 = 1;

/// By node.
#[derive(Default)]
pub struct Counters(Mutex<HashMap<u32, Gpu>>);

#[derive(Default)]
struct Gpu {
    registers: HashMap<u32, u32>,
    work: u64,
    /// The one that the latest commands were for.
    die: u64,
}

impl Counters {
    pub fn count_kernel(&self, node: u32, width: u32) {
        if let Some(gpu) = self.0.lock().unwrap().get_mut(&node)
            && gpu.get(CONTROL) & 0xf == COUNTING
        {
            gpu.work += u64::from(width);
        }
    }

    /// Runs the commands that a vendor's packet points to, as far as they are about counters.
    pub fn run(&self, driver: &Driver, node: u32, packet: Address) {
        // SAFETY: the runtime promises a real GPU that what commands name is mapped.
        let at = |low: u32, high: u32| unsafe {
            Address::new(driver.memory.translate(u64::from(high) << 32 | u64::from(low)))
        };
        let [_, low, high, size]: [u32; 4] = packet.plus(4).read();
        let (first, mut gpus) = (at(low, high & 0xffff), self.0.lock().unwrap());
        let words = Vec::from_iter(
            (0..size & 0xf_ffff).map(|n| first.plus(4 * u64::from(n)).read::<u32>()),
        );
        let (gpu, mut words) = (gpus.entry(node).or_default(), &words[..]);
        while let Some((&header, rest)) = words.split_first()
            && let Some((body, rest)) = rest.split_at_checked((header >> 16 & 0x3fff) as usize + 1)
        {
            match (header >> 8 & 0xff, body) {
                (CHOOSE_DIE, [choice]) => gpu.die = (choice >> 24).trailing_zeros().into(),
                (SET_REGISTERS, [offset, values @ ..]) => {
                    gpu.set(FIRST_REGISTER + (offset & 0xffff), values)
                }
                (COPY_DATA, &[_, register, _, low, high]) if COUNTERS.contains(&register) => {
                    // A counter is copied in two halves.
                    let is_high = !low.is_multiple_of(8);
                    let value =
                        gpu.planted(register - u32::from(is_high)) >> (32 * u32::from(is_high));
                    at(low, high).as_u32().store(value as u32, Ordering::Relaxed);
                }
                _ => {}
            }
            words = rest;
        }
    }
}

impl Gpu {
    fn get(&self, register: u32) -> u32 {
        self.registers.get(&register).copied().unwrap_or(0)
    }

    fn set(&mut self, first: u32, values: &[u32]) {
        self.registers.extend((first..).zip(values.iter().copied()));
        if self.get(CONTROL) & 0xf == RESET {
            self.work = 0;
        }
    }

    fn planted(&self, register: u32) -> u64 {
        let (block, counter) = (register & !0x3f, (register & 0x3f) / 2);
        let selector = if [GRBM, SQ].contains(&block) { counter } else { counter + counter.min(2) };
        let event = self.get(block + TO_SELECTORS + selector) & 0x1ff;
        let [instance, _, engine, _] = self.get(PLACE).to_le_bytes().map(u64::from);
        1000 * self.work * u64::from(event + 1) + 500 * self.die + 100 * engine + instance
    }
}

/// The arguments of the profiler's ioctl, as Linux's own driver has them.
#[repr(C)]
pub struct Profiler {
    operation: u32,
    gpu_id_or_version: u32,
}

pub fn ask(driver: &Driver, args: &mut Profiler) -> Outcome {
    const LOCK: u32 = 0;
    const VERSION: u32 = 2;
    match args.operation {
        VERSION => args.gpu_id_or_version = 1,
        LOCK if settings::lacks_perfmon() => return Err(Errno(libc::EPERM)),
        LOCK if driver.node(args.gpu_id_or_version).is_some() => {}
        _ => return Err(Errno(libc::EINVAL)),
    }
    Ok(())
}
