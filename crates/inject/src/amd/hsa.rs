//! The part of HSA's ABI that is used here. A test holds it to the runtime's headers.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr;

use wavetap_wire::Api;

use crate::sys::library::Library;

/// `hsa_status_t`.
pub type Status = u32;
pub const SUCCESS: Status = 0;

/// `hsa_agent_t`. Like the next four, it is a struct of one word in C, and is passed as that word.
pub type Agent = u64;
/// `hsa_signal_t`.
pub type Signal = u64;
/// A memory pool, or a region.
pub type Pool = u64;
/// `hsa_executable_t`.
pub type Executable = u64;
/// Any of HSA's handles.
pub type Handle = u64;

/// The address of an `hsa_queue_t`.
pub type Queue = usize;

/// A pointer that is only passed on.
pub type Data = *mut c_void;
/// The callback of the `*_iterate_*` functions.
pub type Visitor = unsafe extern "C" fn(Handle, Data) -> Status;
/// Any of the `*_get_info` functions.
pub type GetInfo = unsafe extern "C" fn(Handle, u32, Data) -> Status;
/// Passes an intercept queue's packets on to the hardware.
pub type PacketWriter = unsafe extern "C" fn(*const Packet, u64);
/// Is given an intercept queue's packets, their count, and the index of the first.
pub type PacketHandler = unsafe extern "C" fn(*const Packet, u64, u64, Data, PacketWriter);

/// `HSA_QUEUE_TYPE_MULTI`.
pub const MANY_WRITERS: u32 = 0;

/// An AQL packet, with the fields of a kernel dispatch. All kinds share the first and the last.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Packet {
    pub header: u16,
    pub setup: u16,
    pub workgroup: [u16; 3],
    pub reserved0: u16,
    pub grid: [u32; 3],
    pub scratch: u32,
    pub lds: u32,
    pub kernel_object: u64,
    pub arguments: u64,
    pub reserved2: u64,
    pub completion: Signal,
}

impl Packet {
    pub const TYPE_MASK: u16 = 0xff;
    pub const DISPATCH: u16 = 2;
    pub const BARRIER_AND: u16 = 3;

    pub fn is_dispatch(&self) -> bool {
        self.header & Packet::TYPE_MASK == Packet::DISPATCH
    }

    /// HIP also uses AMD's own kind of barrier, which waits for one signal to have some value.
    pub fn is_barrier(&self) -> bool {
        const VENDOR: u16 = 0;
        const BARRIER_VALUE: u16 = 2;
        let kind = self.header & Packet::TYPE_MASK;
        kind == Packet::BARRIER_AND || kind == VENDOR && self.setup & 0xff == BARRIER_VALUE
    }

    /// Makes it wait for all before it.
    pub fn after_all(self) -> Packet {
        Packet { header: self.header | 1 << 8, ..self }
    }

    /// Waits for all before it and for `dependency`, and shows the host what they wrote. Either
    /// signal may be 0.
    pub fn barrier(dependency: Signal, completion: Signal) -> Packet {
        const RELEASE_TO_SYSTEM: u16 = 2 << 11;
        let header = Packet::BARRIER_AND | RELEASE_TO_SYSTEM;
        // A barrier has one of its five dependencies where a dispatch has its kernel.
        Packet { header, kernel_object: dependency, completion, ..Packet::default() }.after_all()
    }
}

/// The start of an `hsa_queue_t`.
#[repr(C)]
pub struct QueueHead {
    pub kind_and_features: u64,
    pub packets: *const Packet,
    pub doorbell: Signal,
    pub size: u32,
}

/// The start and the end of a kernel or a copy, in nanoseconds.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Times {
    pub start: u64,
    pub end: u64,
}

/// The start of an `hsa_amd_pointer_info_t`.
#[repr(C)]
#[derive(Default)]
pub struct PointerInfo {
    pub size: u32,
    pub kind: u32,
    pub agent_base: u64,
    pub host_base: u64,
    pub bytes: u64,
    pub unused: u64,
    pub owner: Agent,
}

impl PointerInfo {
    pub const UNKNOWN: u32 = 0;
    pub const ALLOCATED: u32 = 1;
    pub const LOCKED: u32 = 2;
}

/// `hsa_pitched_ptr_t`: one end of a copy of a rectangle.
#[repr(C)]
pub struct Pitched {
    pub base: u64,
    pub pitch: u64,
    pub slice: u64,
}

/// The header of each of the runtime's tables.
#[repr(C)]
pub struct Version {
    major: u32,
    bytes: u32,
    step: u32,
    reserved: u32,
}

/// The table that the runtime gives its tools, which points to the others.
#[repr(C)]
pub struct Root {
    version: Version,
    core: *mut Version,
    amd: *mut Version,
    pub finalizer: *mut Version,
    pub image: *mut Version,
    pub tools: *mut Version,
}

/// The runtime's tables. Each is a [`Version`] and then function pointers.
pub struct Tables {
    root: *mut Root,
    core: *mut Version,
    amd: *mut Version,
}

/// Declares functions by their table and their position in it.
macro_rules! functions {
    ($($table:ident[$index:literal] $name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        /// The functions of the runtime's tables that are called or replaced here.
        #[derive(Clone, Copy)]
        pub struct Functions {
            $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        /// The table, position and name of each function.
        pub const SLOTS: &[(&str, usize, &str)] = &[$((stringify!($table), $index, stringify!($name))),*];

        impl Tables {
            pub fn functions(&self) -> Functions {
                // SAFETY: `check` found every slot within its table, and each holds a function of
                // the declared type.
                unsafe { Functions { $($name: ptr::read(slot(self.$table, $index)),)* } }
            }

            pub fn replace(&mut self, functions: &Functions) {
                // SAFETY: as for `functions`; the runtime hands its tables over to be written.
                unsafe { $(ptr::write(slot(self.$table, $index), functions.$name);)* }
            }
        }
    };
}

functions! {
    core[0] init() -> Status;
    core[1] shut_down() -> Status;
    core[2] system_get_info(u32, Data) -> Status;
    core[5] iterate_agents(Visitor, Data) -> Status;
    core[6] agent_get_info(Agent, u32, Data) -> Status;
    core[7] queue_create(Agent, u32, u32, Data, Data, u32, u32, *mut Queue) -> Status;
    core[9] queue_destroy(Queue) -> Status;
    core[11] queue_load_read_index_scacquire(Queue) -> u64;
    core[14] queue_load_write_index_relaxed(Queue) -> u64;
    core[21] queue_add_write_index_scacq_screl(Queue, u64) -> u64;
    core[22] queue_add_write_index_scacquire(Queue, u64) -> u64;
    core[23] queue_add_write_index_relaxed(Queue, u64) -> u64;
    core[24] queue_add_write_index_screlease(Queue, u64) -> u64;
    core[27] agent_iterate_regions(Agent, Visitor, Data) -> Status;
    core[33] memory_allocate(Pool, usize, *mut u64) -> Status;
    core[34] memory_free(u64) -> Status;
    core[38] signal_destroy(Signal) -> Status;
    core[40] signal_load_scacquire(Signal) -> i64;
    core[42] signal_store_screlease(Signal, i64);
    core[67] signal_subtract_screlease(Signal, i64);
    core[84] executable_destroy(Executable) -> Status;
    core[86] executable_freeze(Executable, Data) -> Status;
    core[93] executable_symbol_get_info(Handle, u32, Data) -> Status;
    core[98] system_get_major_extension_table(u16, u16, usize, Data) -> Status;
    core[102] signal_silent_store_relaxed(Signal, i64);
    core[123] executable_iterate_agent_symbols(Executable, Agent, unsafe extern "C" fn(Executable, Agent, Handle, Data) -> Status, Data) -> Status;
    amd[2] profiling_set_profiler_enabled(Queue, i32) -> Status;
    amd[3] profiling_async_copy_enable(bool) -> Status;
    amd[4] profiling_get_dispatch_time(Agent, Signal, *mut Times) -> Status;
    amd[5] profiling_get_async_copy_time(Signal, *mut Times) -> Status;
    amd[7] signal_async_handler(Signal, u32, i64, unsafe extern "C" fn(i64, Data) -> bool, Data) -> Status;
    amd[8] async_function(unsafe extern "C" fn(Data), Data) -> Status;
    amd[11] memory_pool_get_info(Pool, u32, Data) -> Status;
    amd[12] agent_iterate_memory_pools(Agent, Visitor, Data) -> Status;
    amd[13] memory_pool_allocate(Pool, usize, u32, *mut u64) -> Status;
    amd[14] memory_pool_free(u64) -> Status;
    amd[15] memory_async_copy(u64, Agent, u64, Agent, usize, u32, Data, Signal) -> Status;
    amd[16] memory_async_copy_on_engine(u64, Agent, u64, Agent, usize, u32, Data, Signal, u32, bool) -> Status;
    amd[19] agents_allow_access(u32, *const Agent, *const u32, u64) -> Status;
    amd[28] pointer_info(u64, *mut PointerInfo, usize, usize, usize) -> Status;
    amd[33] signal_create(i64, u32, usize, u64, *mut Signal) -> Status;
    amd[37] queue_intercept_create(Agent, u32, u32, Data, Data, u32, u32, *mut Queue) -> Status;
    amd[38] queue_intercept_register(Queue, PacketHandler, Data) -> Status;
    amd[40] memory_async_copy_rect(*const Pitched, Data, *const Pitched, Data, *const [u32; 3], Agent, u32, u32, Data, Signal) -> Status;
    amd[57] vmem_handle_create(Pool, usize, u32, u64, *mut Handle) -> Status;
    amd[58] vmem_handle_release(Handle) -> Status;
}

fn slot<F>(table: *mut Version, index: usize) -> *mut F {
    table.wrapping_add(1).cast::<F>().wrapping_add(index)
}

/// # Safety
/// `table` is null, or may be written for `'a`. It has the size that it states, or `fewest` slots.
unsafe fn slots<'a>(table: *mut Version, fewest: usize) -> &'a mut [usize] {
    if table.is_null() {
        return &mut [];
    }
    // SAFETY: the caller's promise.
    unsafe {
        let stated = ((*table).bytes as usize).saturating_sub(size_of::<Version>()) / 8;
        std::slice::from_raw_parts_mut(slot(table, 0), stated.max(fewest))
    }
}

/// The major versions of the root, core and AMD tables from ROCm 6.3 to 7.2.
const MAJORS: [u32; 3] = [3, 2, 2];
/// The step of the AMD table in ROCm 7.2.4, the newest runtime that our tests run. Later steps
/// bring other ways to copy and to make queues, which HIP then uses in the place of those we hook.
const NEWEST_TESTED_STEP: u32 = 8;

impl Tables {
    /// # Safety
    /// `root` is the runtime's root table, which starts in this way in every version.
    pub unsafe fn check(root: *mut Root) -> Result<Tables, String> {
        // SAFETY: the caller's promise.
        let (version, core, amd) = unsafe { (&(*root).version, &*(*root).core, &*(*root).amd) };
        let majors = [version.major, core.major, amd.major];
        let fits = |&(table, index, _): &(&str, usize, &str)| {
            let bytes = if table == "core" { core.bytes } else { amd.bytes };
            size_of::<Version>() + 8 * index < bytes as usize
        };
        if majors != MAJORS || !SLOTS.iter().all(fits) {
            return Err(format!(
                "This HSA runtime's tables have versions {majors:?}, and wavetap reads {MAJORS:?}. \
                 It supports ROCm 6.3 and later."
            ));
        }
        // SAFETY: as above.
        Ok(unsafe { Tables { root, core: (*root).core, amd: (*root).amd } })
    }

    /// The addresses of all the functions of one of HSA's four APIs.
    pub fn slots(&mut self, api: Api) -> &mut [usize] {
        // SAFETY: `check` found a version of the root that has these. Without a finalizer, which no
        // release has now, that table has its six functions and does not state its size.
        unsafe {
            match api {
                Api::HsaCore => slots(self.core, 0),
                Api::HsaAmd => slots(self.amd, 0),
                Api::HsaFinalizer => slots((*self.root).finalizer, 6),
                _ => slots((*self.root).image, 0),
            }
        }
    }

    /// The addresses of the functions that the runtime calls to tell a tool of events, or 0.
    pub fn tool_slots(&mut self) -> &mut [usize] {
        // SAFETY: as for `slots`.
        unsafe { slots((*self.root).tools, 0) }
    }

    pub fn is_tested(&self) -> bool {
        // SAFETY: `check` read the same.
        unsafe { (*self.amd).step <= NEWEST_TESTED_STEP }
    }

    /// That of AMD's table, with its step.
    pub fn version(&self) -> String {
        // SAFETY: `check` read the same.
        let amd = unsafe { &*self.amd };
        format!("{}.{}", amd.major, amd.step)
    }

    pub fn queries(&self) -> Queries {
        let Functions { iterate_agents, agent_get_info, pointer_info, .. } = self.functions();
        Queries { iterate_agents, agent_get_info, pointer_info }
    }
}

/// The functions that every route needs. They are in HSA's public API.
#[derive(Clone, Copy)]
pub struct Queries {
    pub iterate_agents: unsafe extern "C" fn(Visitor, Data) -> Status,
    pub agent_get_info: GetInfo,
    pub pointer_info: unsafe extern "C" fn(u64, *mut PointerInfo, usize, usize, usize) -> Status,
}

impl Queries {
    /// For when there is no table to take them from.
    pub fn exported() -> Option<Queries> {
        let hsa = library()?;
        // SAFETY: these are their signatures in HSA's headers.
        unsafe {
            Some(Queries {
                iterate_agents: hsa.function(c"hsa_iterate_agents")?,
                agent_get_info: hsa.function(c"hsa_agent_get_info")?,
                pointer_info: hsa.function(c"hsa_amd_pointer_info")?,
            })
        }
    }
}

pub fn library() -> Option<Library> {
    Library::first_loaded("libhsa-runtime64")
}

/// Reads an attribute through one of the `*_get_info` functions.
///
/// # Safety
/// `object` is live, and `T` is plain data with at least the size of the attribute's type.
pub unsafe fn info<T>(get: GetInfo, object: Handle, attribute: u32) -> Option<T> {
    let mut value = MaybeUninit::<T>::zeroed();
    // SAFETY: the caller's promise.
    unsafe {
        (get(object, attribute, value.as_mut_ptr().cast()) == SUCCESS).then(|| value.assume_init())
    }
}

/// Collects what one of the `*_iterate_*` functions visits.
pub fn visited(iterate: impl FnOnce(Visitor, Data) -> Status) -> Vec<Handle> {
    let mut handles = Vec::new();
    iterate(visit, (&raw mut handles).cast());
    handles
}

/// # Safety
/// `handles` is the pointer that [`visited`] gave out.
pub unsafe extern "C" fn visit(handle: Handle, handles: Data) -> Status {
    // SAFETY: the caller's promise.
    unsafe { &mut *handles.cast::<Vec<Handle>>() }.push(handle);
    SUCCESS
}

/// `ask` is `hsa_system_get_info`.
pub fn is_initialised(ask: unsafe extern "C" fn(u32, Data) -> Status) -> bool {
    const VERSION_MAJOR: u32 = 0;
    let mut version = 0u16;
    // SAFETY: the attribute is a `uint16_t`. A closed runtime answers with an error.
    unsafe { ask(VERSION_MAJOR, (&raw mut version).cast()) == SUCCESS }
}

impl Functions {
    /// A signal with the value 1. Only one that `interrupts` can be waited for without polling.
    pub fn new_signal(&self, interrupts: bool) -> Option<Signal> {
        const GPU_ONLY: u64 = 1;
        let mut signal = 0;
        let attributes = if interrupts { 0 } else { GPU_ONLY };
        // SAFETY: there are no consumers, and `signal` is writable.
        (unsafe { (self.signal_create)(1, 0, 0, attributes, &mut signal) } == SUCCESS)
            .then_some(signal)
    }
}

const _: () = assert!(size_of::<Packet>() == 64);
