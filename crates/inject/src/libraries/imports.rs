//! Points the imports of loaded code at our wrappers, as soon as it is loaded.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use wavetap_wire::TraceDomain;

use super::functions::{self, Function};
use super::{INHERITED, hooks};
use crate::state::process::Process;
use crate::state::session;
use crate::sys::elf::{self, Object};
use crate::sys::slow_path::SlowPathGuard;
use crate::{guard, lock};

pub fn begin() {
    let calls =
        TraceDomain::Collectives | TraceDomain::VideoDecodeCalls | TraceDomain::JpegDecodeCalls;
    if !session::trace_domains().is_disjoint(calls) {
        INHERITED.are_followed.store(true, Relaxed);
        redirect_new_objects();
    }
}

/// Every library's start-up code calls this hook of `gprof`'s, if it exists: once all that is being
/// loaded has been relocated, and before the library's constructors. Wrapping `dlopen` would be too
/// late for those, and would hide the caller, whose search path it uses.
#[unsafe(no_mangle)]
extern "C" fn __gmon_start__() {
    if INHERITED.are_followed.load(Relaxed) {
        let _slow_path = SlowPathGuard::new();
        guard(redirect_new_objects);
    }
}

fn redirect_new_objects() {
    let objects = elf::objects();
    if !objects.iter().any(|object| functions::api_of(&object.path).is_some()) {
        return;
    }
    let mut done = lock(&Process::current().backends.libraries.redirected);
    if done.0 != objects[0].unloads {
        *done = (objects[0].unloads, BTreeSet::new());
    }
    for object in objects.iter().filter(|object| done.1.insert(object.base)) {
        let visit = |name: &[u8], slot: &AtomicUsize| {
            let wrapper = functions::followed(name)
                .and_then(|function| wrapper(function, slot.load(Relaxed), object, &objects));
            if let Some(wrapper) = wrapper {
                object.store(slot, wrapper);
            }
        };
        // SAFETY: this runs inside the loader, which unloads nothing meanwhile.
        unsafe { object.imports(visit) };
    }
}

/// A slot that is bound lazily points into its own object until the first call.
fn wrapper(
    function: &'static Function,
    bound_to: usize,
    importer: &Object,
    objects: &[Object],
) -> Option<usize> {
    if importer.contains(bound_to) {
        hooks::wrap_unbound(function, bound_to, importer)
    } else {
        hooks::wrap(function, bound_to, objects)
    }
}
