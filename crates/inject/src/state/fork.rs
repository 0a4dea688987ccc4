//! Locks that outlive a `fork`. Another thread may hold one at that moment, and the child, which
//! lacks that thread, would wait for it for ever. So the forking thread takes each one first.

/// Defines a static mutex that is held across every `fork`. They are taken in no set order, so
/// nothing that holds one may take another, or start a process.
macro_rules! held_across_forks {
    ($(#[$about:meta])* $visibility:vis static $name:ident: Mutex<$type:ty> = $value:expr;) => {
        $(#[$about])*
        $visibility static $name: Mutex<$type> = $value;

        const _: () = {
            use std::cell::Cell;
            use std::mem::ManuallyDrop;
            use std::sync::MutexGuard;

            thread_local! {
                /// With no destructor, it needs no allocation and lasts while the thread exits.
                static HELD: Cell<Option<ManuallyDrop<MutexGuard<'static, $type>>>> =
                    const { Cell::new(None) };
            }
            extern "C" fn take() {
                HELD.set(Some(ManuallyDrop::new($crate::lock(&$name))));
            }
            extern "C" fn release() {
                drop(HELD.take().map(ManuallyDrop::into_inner));
            }
            extern "C" fn at_load() {
                // SAFETY: the handlers are plain functions of a library that is never unloaded.
                unsafe { libc::pthread_atfork(Some(take), Some(release), Some(release)) };
            }
            #[used]
            #[unsafe(link_section = ".init_array")]
            static AT_LOAD: extern "C" fn() = at_load;
        };
    };
}
pub(crate) use held_across_forks;
