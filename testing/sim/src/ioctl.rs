//! KFD's ioctls. Linux's `kfd_ioctl.h` gives the numbers and the layouts.

use std::ffi::{c_int, c_ulong, c_void};

use crate::clock::Time;
use crate::counters;
use crate::driver::Driver;

pub struct Errno(pub c_int);
pub type Outcome = Result<(), Errno>;

const GET_VERSION: u8 = 0x01;
const CREATE_QUEUE: u8 = 0x02;
const DESTROY_QUEUE: u8 = 0x03;
const SET_MEMORY_POLICY: u8 = 0x04;
const GET_CLOCK_COUNTERS: u8 = 0x05;
const UPDATE_QUEUE: u8 = 0x07;
const CREATE_EVENT: u8 = 0x08;
const DESTROY_EVENT: u8 = 0x09;
const SET_EVENT: u8 = 0x0a;
const WAIT_EVENTS: u8 = 0x0c;
const SET_SCRATCH_BACKING_VA: u8 = 0x11;
const GET_TILE_CONFIG: u8 = 0x12;
const SET_TRAP_HANDLER: u8 = 0x13;
const GET_PROCESS_APERTURES: u8 = 0x14;
const ACQUIRE_VM: u8 = 0x15;
const ALLOC_MEMORY: u8 = 0x16;
const FREE_MEMORY: u8 = 0x17;
const MAP_MEMORY: u8 = 0x18;
const UNMAP_MEMORY: u8 = 0x19;
const SET_CU_MASK: u8 = 0x1a;
const ALLOC_QUEUE_GWS: u8 = 0x1e;
const SMI_EVENTS: u8 = 0x1f;
const SET_XNACK_MODE: u8 = 0x21;
const AVAILABLE_MEMORY: u8 = 0x23;
const RUNTIME_ENABLE: u8 = 0x25;
const PROFILER: u8 = 0x28;

#[repr(C)]
struct ClockCounters {
    gpu: u64,
    cpu: u64,
    system: u64,
    system_hertz: u64,
    gpu_id: u32,
}

#[repr(C)]
struct TileConfig {
    tables: [u64; 2],
    lengths: [u32; 2],
}

#[repr(C)]
struct Mapping {
    handle: u64,
    gpu_ids: u64,
    wanted: u32,
    done: u32,
}

#[repr(C)]
struct ApertureList {
    entries: *mut Apertures,
    count: u32,
}

/// The first and last address of each of a GPU's address ranges.
#[repr(C)]
struct Apertures {
    lds: [u64; 2],
    scratch: [u64; 2],
    virtual_memory: [u64; 2],
    gpu_id: u32,
}

/// # Safety
/// `args` must be what KFD expects for `request`.
pub unsafe fn handle(driver: &'static Driver, request: c_ulong, args: *mut c_void) -> Outcome {
    let [number, b'K', ..] = request.to_le_bytes() else { return Err(Errno(libc::EINVAL)) };
    // SAFETY: each arm takes `args` for its ioctl's structure, or for the start of it.
    unsafe {
        match number {
            GET_VERSION => *args.cast::<[u32; 2]>() = [1, 14],
            GET_CLOCK_COUNTERS => read_clocks(driver, &mut *args.cast()),
            GET_PROCESS_APERTURES => list_apertures(driver, &mut *args.cast()),
            GET_TILE_CONFIG => (*args.cast::<TileConfig>()).lengths = [0, 0],
            SET_XNACK_MODE => *args.cast::<i32>() = 0,
            AVAILABLE_MEMORY => *args.cast::<u64>() = 16 << 30,

            CREATE_QUEUE => driver.queues.create(driver, &mut *args.cast())?,
            DESTROY_QUEUE => driver.queues.destroy(*args.cast()),

            CREATE_EVENT => driver.events.create(&mut *args.cast())?,
            DESTROY_EVENT => driver.events.destroy(*args.cast()),
            SET_EVENT => driver.events.set(*args.cast()),
            SMI_EVENTS => driver.streams.open(driver, &mut *args.cast())?,
            PROFILER => counters::ask(driver, &mut *args.cast())?,
            WAIT_EVENTS => {
                driver.queues.wake();
                driver.events.wait(&mut *args.cast())?;
            }

            ALLOC_MEMORY => driver.memory.allocate(&mut *args.cast())?,
            FREE_MEMORY => driver.memory.free(*args.cast()),
            MAP_MEMORY | UNMAP_MEMORY => {
                let mapping = &mut *args.cast::<Mapping>();
                mapping.done = mapping.wanted;
            }

            ACQUIRE_VM | ALLOC_QUEUE_GWS | RUNTIME_ENABLE | SET_CU_MASK | SET_MEMORY_POLICY => {}
            SET_SCRATCH_BACKING_VA | SET_TRAP_HANDLER | UPDATE_QUEUE => {}
            _ => return Err(Errno(libc::EINVAL)),
        }
    }
    Ok(())
}

fn read_clocks(driver: &Driver, args: &mut ClockCounters) {
    let now = Time::now();
    args.gpu = driver.node(args.gpu_id).map_or(0, |node| now.ticks(node));
    (args.cpu, args.system, args.system_hertz) = (now.nanos(), now.nanos(), 1_000_000_000);
}

/// # Safety
/// `list.entries` must have room for `list.count` entries.
unsafe fn list_apertures(driver: &Driver, list: &mut ApertureList) {
    let four_gib_from = |base: u64| [base, base + u64::from(u32::MAX)];
    for (index, gpu) in driver.gpus.iter().take(list.count as usize).enumerate() {
        let apertures = Apertures {
            lds: four_gib_from(1 << 48),
            scratch: four_gib_from(1 << 49),
            virtual_memory: [0x1_0000, (1 << 47) - 1],
            gpu_id: gpu.id,
        };
        // SAFETY: `index` is below the count.
        unsafe { list.entries.add(index).write(apertures) };
    }
    list.count = driver.gpus.len() as u32;
}
