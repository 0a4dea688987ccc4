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

/// Points imports at the wrappers, or without `on`, at the real functions, in every loaded object
/// whose file name starts with `prefix`.
pub fn redirect_imports(prefix: &str, functions: &[Redirect], on: bool) {
    let is_chosen = |object: &elf::Object| {
        object
            .path
            .file_name()
            .unwrap_or_default()
            .as_encoded_bytes()
            .starts_with(prefix.as_bytes())
    };
    for object in elf::objects().into_iter().filter(is_chosen) {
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
