//! Allocations from the runtime, on the host and on devices.

use foldhash::HashMap;
use wavetap_wire::activity::{Action, Allocation, Work};
use wavetap_wire::clock;

use super::agents::Agents;
use super::hsa::{Functions, Handle, Pool, SUCCESS, Status, visited};
use super::{hip, runtime};
use crate::state::thread;

/// The device that each memory pool or region is on.
pub type Pools = HashMap<Pool, u32>;

pub fn pools(hsa: &Functions, agents: &Agents) -> Pools {
    let mut pools = Pools::default();
    for (handle, agent) in agents.iter() {
        for iterate in [hsa.agent_iterate_memory_pools, hsa.agent_iterate_regions] {
            // SAFETY: the agent is live, and `visited` gives a matching pair of arguments.
            for pool in visited(|visit, data| unsafe { iterate(handle, visit, data) }) {
                // CPUs come first, and GPUs list the CPUs' regions among their own.
                pools.entry(pool).or_insert(agent.device);
            }
        }
    }
    pools
}

pub fn hook(hooks: &mut Functions) {
    hooks.memory_pool_allocate = pool_allocate;
    hooks.memory_pool_free = pool_free;
    hooks.memory_allocate = region_allocate;
    hooks.memory_free = region_free;
    hooks.vmem_handle_create = virtual_allocate;
    hooks.vmem_handle_release = virtual_free;
}

unsafe extern "C" fn pool_allocate(pool: Pool, bytes: usize, flags: u32, out: *mut u64) -> Status {
    let real = runtime().real.memory_pool_allocate;
    // SAFETY: the program's own call, which on success has written to `out`.
    unsafe {
        trace(Action::Allocate, Some((pool, bytes)), || real(pool, bytes, flags, out), || *out)
    }
}

unsafe extern "C" fn region_allocate(region: Pool, bytes: usize, out: *mut u64) -> Status {
    let real = runtime().real.memory_allocate;
    // SAFETY: as in `pool_allocate`.
    unsafe { trace(Action::Allocate, Some((region, bytes)), || real(region, bytes, out), || *out) }
}

unsafe extern "C" fn virtual_allocate(
    pool: Pool,
    bytes: usize,
    kind: u32,
    flags: u64,
    out: *mut Handle,
) -> Status {
    let real = runtime().real.vmem_handle_create;
    // SAFETY: as in `pool_allocate`.
    unsafe {
        trace(
            Action::VirtualAllocate,
            Some((pool, bytes)),
            || real(pool, bytes, kind, flags, out),
            || *out,
        )
    }
}

unsafe extern "C" fn pool_free(address: u64) -> Status {
    // SAFETY: the program's own call.
    trace(Action::Free, None, || unsafe { (runtime().real.memory_pool_free)(address) }, || address)
}

unsafe extern "C" fn region_free(address: u64) -> Status {
    // SAFETY: the program's own call.
    trace(Action::Free, None, || unsafe { (runtime().real.memory_free)(address) }, || address)
}

unsafe extern "C" fn virtual_free(handle: Handle) -> Status {
    // SAFETY: the program's own call.
    trace(
        Action::VirtualFree,
        None,
        || unsafe { (runtime().real.vmem_handle_release)(handle) },
        || handle,
    )
}

/// `address` is asked for only once `call` has succeeded.
fn trace(
    action: Action,
    asked: Option<(Pool, usize)>,
    call: impl FnOnce() -> Status,
    address: impl FnOnce() -> u64,
) -> Status {
    let runtime = runtime();
    let start = clock::boottime();
    let status = call();
    let end = clock::boottime();
    if status == SUCCESS
        && runtime.is_traced()
        && let Some(origin) = hip::origin()
    {
        let device = asked.and_then(|(pool, _)| runtime.pools.get(&pool).copied());
        let bytes = asked.map(|(_, bytes)| bytes as u64);
        let allocation =
            Allocation { action, device, address: address(), bytes, stream: origin.stream };
        thread::report(origin.activity(start..end, Work::Allocation(allocation)));
    }
    status
}
