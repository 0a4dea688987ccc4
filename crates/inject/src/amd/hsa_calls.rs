//! Calls to HSA.
//!
//! The wrappers go around the functions that wavetap has replaced, so the work that those record
//! carries the call. wavetap's own calls go to the functions as they were, and are not seen.

use std::ptr;
use std::sync::LazyLock;

use wavetap_wire::{Api, TraceDomain, TraceDomains};

use super::hsa::Tables;
use crate::state::thread;
use crate::sys::arch::{self, Arguments, Handler};
use crate::tracing::calls;

pub const TABLES: [(Api, TraceDomain); 4] = [
    (Api::HsaCore, TraceDomain::HsaCoreCalls),
    (Api::HsaAmd, TraceDomain::HsaAmdCalls),
    (Api::HsaFinalizer, TraceDomain::HsaFinalizerCalls),
    (Api::HsaImage, TraceDomain::HsaImageCalls),
];

/// The one function that takes more on the stack than a wrapper passes on, and how many words.
pub const LARGE_FUNCTION: (&str, usize) = ("hsa_ext_program_finalize", 18);

/// One of HSA's functions, as the trace names it.
pub struct Function {
    pub api: Api,
    pub name: &'static str,
}

/// For each of those tables, in the order of its slots. A table only ever grows at its end.
pub static FUNCTIONS: LazyLock<Vec<Vec<Function>>> = LazyLock::new(|| {
    let tables = include_str!("hsa_functions.txt").split("\n\n").zip(TABLES);
    tables
        .map(|(names, (api, _))| names.lines().map(|name| Function { api, name }).collect())
        .collect()
});

pub fn hook(tables: &mut Tables, trace_domains: TraceDomains) {
    let wanted = TABLES.into_iter().enumerate().filter(|(_, (_, of))| trace_domains.contains(*of));
    for (index, (api, _)) in wanted {
        let slots = tables.slots(api);
        let functions = &FUNCTIONS[index];
        for (slot, function) in slots.iter_mut().zip(functions).filter(|(slot, _)| **slot != 0) {
            let handler: Handler = if function.name == LARGE_FUNCTION.0 {
                traced::<{ LARGE_FUNCTION.1 }>
            } else {
                traced::<{ arch::STACK_WORDS }>
            };
            *slot = arch::wrap(*slot, handler, ptr::from_ref(function) as usize).unwrap_or(*slot);
        }
        if slots.len() > functions.len() {
            thread::warn(
                "Calls to the functions that HSA has gained since ROCm 7.2 were not recorded.",
            );
        }
    }
}

/// # Safety
/// `key` is the address of the [`Function`] that `real` is, and that was called with `arguments`.
unsafe fn traced<const STACK: usize>(key: usize, real: usize, arguments: &Arguments) -> u64 {
    // SAFETY: the caller's promise.
    let function = unsafe { &*(key as *const Function) };
    let call = calls::enter(function.api, function.name);
    // SAFETY: the caller's promise.
    let result = unsafe { arguments.call_with::<STACK>(real) };
    if let Some(call) = call {
        call.leave();
    }
    result
}
