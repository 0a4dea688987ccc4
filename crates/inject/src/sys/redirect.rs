//! Replaces functions in a program that is running already. A library that an attach loaded can't
//! do that by exporting them, so the program's imports are pointed at wrappers, and back again.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{elf, library};

/// A function of another library, and the address of our wrapper for it.
pub struct Redirect {
    pub name: &'static [u8],
    pub real: usize,
    pub wrapper: usize,
}

/// Points every loaded object's imports at the wrappers, or without `on`, at the real functions.
pub fn redirect_imports(functions: &[Redirect], on: bool) {
    for object in elf::objects() {
        let visit = |name: &[u8], slot: &AtomicUsize| {
            let Some(function) = functions.iter().find(|it| it.name == name) else { return };
            let bound_to = slot.load(Relaxed);
            // A slot that is bound lazily points into its own object until the first call.
            if on && (bound_to == function.real || object.contains(bound_to)) {
                object.store(slot, function.wrapper);
            } else if !on && bound_to == function.wrapper {
                object.store(slot, function.real);
            }
        };
        // SAFETY: the object is held meanwhile.
        library::while_held(&object.path, object.base, || unsafe { object.imports(visit) });
    }
}
