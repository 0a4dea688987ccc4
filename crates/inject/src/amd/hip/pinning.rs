//! Whether the memory that a program gives to a copy is pinned.
//!
//! The copy itself can't say. HIP moves pageable memory through a pinned buffer of its own, or pins
//! it for the while. Nor is HIP asked, since other tools would see that call.

use std::collections::BTreeMap;
use std::sync::Mutex;

use wavetap_wire::activity::Memory;

use super::functions::Role;
use crate::amd::hsa::PointerInfo;
use crate::amd::state::ProcessState;
use crate::lock;
use crate::state::thread;

/// The sizes of what `hipHostRegister` has pinned, by address.
#[derive(Default)]
pub struct Registered(Mutex<BTreeMap<u64, u64>>);

impl Registered {
    pub fn get() -> &'static Registered {
        &ProcessState::get().registered
    }

    pub fn add(&self, address: u64, bytes: u64) {
        lock(&self.0).insert(address, bytes);
    }

    pub fn remove(&self, address: u64) {
        lock(&self.0).remove(&address);
    }

    fn contains(&self, address: u64) -> bool {
        lock(&self.0).range(..=address).next_back().is_some_and(|(at, &bytes)| address - at < bytes)
    }
}

/// The source and the destination that the program gave to the call that this thread is in.
pub fn copy_operands() -> Option<[u64; 2]> {
    thread::with(|thread| {
        let call = thread.backends.hip_call.as_ref()?;
        matches!(call.function.role, Some((Role::Copy, _))).then_some(call.operands)
    })?
}

/// That of one of those operands, of which HSA says `info`.
pub fn host_memory(operand: u64, info: &PointerInfo) -> Memory {
    // Locked memory has a second address, for the GPU.
    let on_host = match operand.checked_sub(info.agent_base) {
        Some(offset) if info.kind == PointerInfo::LOCKED && offset < info.bytes => {
            info.host_base + offset
        }
        _ => operand,
    };
    match info.kind {
        PointerInfo::ALLOCATED => Memory::Pinned,
        _ if Registered::get().contains(on_host) => Memory::Pinned,
        PointerInfo::UNKNOWN | PointerInfo::LOCKED => Memory::Pageable,
        _ => Memory::Host,
    }
}
