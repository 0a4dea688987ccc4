//! Memory for aqlprofile's commands and results, which the host and a GPU can both reach.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::{ptr, slice};

use crate::amd::hsa::{self, Agent, Data, Functions, Pool, SUCCESS, Status};

/// The allocator that aqlprofile is given for one GPU.
pub struct Memory {
    hsa: Functions,
    gpu: Agent,
    pool: Pool,
    results: Cell<&'static [AtomicU64]>,
}

impl Memory {
    /// From the pool of kernels' arguments, which no GPU caches. It is never freed, since
    /// aqlprofile keeps the pointer.
    pub fn new(hsa: &Functions, gpu: Agent) -> Option<&'static Memory> {
        const GLOBAL_FLAGS: u32 = 1;
        const FOR_ARGUMENTS: u32 = 1;
        // SAFETY: the runtime is initialised, `visited` gives a matching pair of arguments, and the
        // attribute is a 32-bit number.
        let pool = unsafe {
            let agents = hsa::visited(|visit, data| (hsa.iterate_agents)(visit, data)).into_iter();
            let pools = |agent| {
                hsa::visited(|visit, data| (hsa.agent_iterate_memory_pools)(agent, visit, data))
            };
            let flags = |pool| hsa::info::<u32>(hsa.memory_pool_get_info, pool, GLOBAL_FLAGS);
            agents
                .flat_map(pools)
                .find(|&pool| flags(pool).is_some_and(|flags| flags & FOR_ARGUMENTS != 0))?
        };
        Some(Box::leak(Box::new(Memory { hsa: *hsa, gpu, pool, results: Cell::new(&[]) })))
    }

    /// The buffer for results that was last asked for. It is not to be read once HSA has shut down.
    pub fn take_results(&self) -> &'static [AtomicU64] {
        self.results.take()
    }
}

pub unsafe extern "C" fn allocate(
    address: &mut u64,
    bytes: usize,
    flags: u32,
    memory: &Memory,
) -> Status {
    const EXECUTABLE: u32 = 1 << 2;
    const UNCACHED: u32 = 2;
    let Memory { hsa, gpu, pool, results } = memory;
    // SAFETY: the pool and the GPU are live. The host can write what that pool gives.
    unsafe {
        let status = (hsa.memory_pool_allocate)(*pool, bytes, EXECUTABLE, address);
        if status != SUCCESS {
            return status;
        }
        (*address as *mut u8).write_bytes(0, bytes);
        if flags >> 2 & 0x3f == UNCACHED {
            results.set(slice::from_raw_parts(*address as *const AtomicU64, bytes / 8));
        }
        (hsa.agents_allow_access)(1, gpu, ptr::null(), *address)
    }
}

/// aqlprofile calls this from its destructors, when the runtime may be gone. The memory goes with
/// the runtime.
pub extern "C" fn keep(_: Data, _: &Memory) {}

pub unsafe extern "C" fn copy(to: *mut u8, from: *const u8, bytes: usize, _: &Memory) -> Status {
    // SAFETY: aqlprofile copies commands of its own into what `allocate` gave it.
    unsafe { to.copy_from(from, bytes) };
    SUCCESS
}
