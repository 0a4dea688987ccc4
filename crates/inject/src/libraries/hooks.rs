//! The wrappers that record calls, and pass each on to the function that it would have reached.

use std::ffi::{CString, c_void};
use std::path::PathBuf;
use std::ptr;
use std::sync::{Mutex, OnceLock};

use wavetap_wire::Api;

use super::communicators::{self, UniqueId};
use super::elf::{self, Object};
use super::functions::{self, Function, Role};
use crate::arch::{self, Arguments};
use crate::calls::{self, Call};
use crate::library::Library;
use crate::{dlsym, guard, lock};

/// One function of one copy of a library.
struct Hook {
    function: &'static Function,
    /// What the wrapper took the place of.
    original: usize,
    /// If the loader had yet to bind that, whose import it is.
    importer: Option<Object>,
    target: OnceLock<Target>,
}

struct Target {
    address: usize,
    /// Its API and path, unless the function proves to be another library's.
    library: Option<(Api, PathBuf)>,
}

/// What `dlsym` is to give, having found `theirs`.
pub fn replacement(name: &[u8], theirs: *mut c_void) -> Option<*mut c_void> {
    wrap(functions::followed(name)?, theirs as usize, &elf::objects()).map(|ours| ours as _)
}

pub fn wrap(function: &'static Function, address: usize, objects: &[Object]) -> Option<usize> {
    let target = Some(Target::at(address, objects)).filter(|target| target.library.is_some())?;
    wrapper(Hook { function, original: address, importer: None, target: target.into() })
}

/// `stub` is the way into the loader. It can't be called, since the loader would then put the
/// function itself in the place of the wrapper.
pub fn wrap_unbound(function: &'static Function, stub: usize, importer: &Object) -> Option<usize> {
    let importer = Some(importer.clone());
    wrapper(Hook { function, original: stub, importer, target: OnceLock::new() })
}

/// The same for the same function, so that its addresses still compare equal.
fn wrapper(hook: Hook) -> Option<usize> {
    static MADE: Mutex<Vec<(&Hook, usize)>> = Mutex::new(Vec::new());
    let mut made = lock(&MADE);
    let is_same =
        |old: &Hook| old.original == hook.original && ptr::eq(old.function, hook.function);
    if let Some(&(_, wrapper)) = made.iter().find(|(old, _)| is_same(old)) {
        return Some(wrapper);
    }
    let hook = &*Box::leak(Box::new(hook));
    let wrapper = match hook.function.role {
        Role::Join => JOIN_WRAPPERS[JOINS.iter().position(|free| free.set(hook).is_ok())?] as usize,
        _ => arch::wrap(hook.original, traced, ptr::from_ref(hook) as usize)?,
    };
    made.push((hook, wrapper));
    Some(wrapper)
}

/// # Safety
/// `key` is the address of the [`Hook`] that was called with `arguments`.
unsafe fn traced(key: usize, _: usize, arguments: &Arguments) -> u64 {
    let word = |index| arguments.word(index).unwrap_or(0);
    // SAFETY: the caller's promise.
    unsafe { (*(key as *const Hook)).call(word, |target| arguments.call(target)) }
}

/// `ncclCommInitRankConfig`, or `ncclCommInitRank`, which ignores the last argument. They take an
/// id by value, which is more than the wrapper for any signature passes on.
type Join = unsafe extern "C-unwind" fn(u64, u64, UniqueId, u64, u64) -> u64;

macro_rules! joins {
    ($($index:literal)*) => { &[$(join::<$index>),*] };
}

const JOIN_WRAPPERS: &[Join] = joins!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
static JOINS: [OnceLock<&Hook>; JOIN_WRAPPERS.len()] = [const { OnceLock::new() }; _];

unsafe extern "C-unwind" fn join<const INDEX: usize>(
    made: u64,
    ranks: u64,
    id: UniqueId,
    rank: u64,
    config: u64,
) -> u64 {
    let words = [made, ranks, (&raw const id) as u64];
    // SAFETY: the hook was set before this was handed out, and its function is a `Join`.
    unsafe {
        JOINS[INDEX].wait().call(
            |index| words[index],
            |target| std::mem::transmute::<usize, Join>(target)(made, ranks, id, rank, config),
        )
    }
}

/// Ends a call even if an exception passes through it, as one from a parser's callback may.
struct Leaving(Call);

impl Drop for Leaving {
    fn drop(&mut self) {
        self.0.leave();
    }
}

impl Hook {
    /// # Safety
    /// `word` gives the arguments of a call to this function.
    unsafe fn call(&self, word: impl Fn(usize) -> u64, pass_on: impl FnOnce(usize) -> u64) -> u64 {
        let Target { address, library } = self.target.get_or_init(|| self.bind());
        let Some((api, path)) = library else { return pass_on(*address) };
        let Function { name, role, .. } = *self.function;
        // SAFETY: the caller's promise.
        let (collective, making) = guard(|| unsafe {
            (communicators::count(role, &word, path), communicators::prepare(role, &word))
        })
        .unwrap_or_default();
        let leaving = calls::enter(*api, name).map(Leaving);
        if let (Some(Leaving(call)), Some((operation, collective))) = (&leaving, collective) {
            call.collective(operation, collective);
        }
        let result = pass_on(*address);
        drop(leaving);
        // SAFETY: the call has only just returned.
        guard(|| unsafe { communicators::returned(role, making, result as u32) });
        result
    }

    /// Looks where the loader would have. If there is no such function, the loader gets to say so.
    #[cold]
    fn bind(&self) -> Target {
        let objects = elf::objects();
        let found = || {
            let (name, importer) =
                (CString::new(self.function.name).ok()?, self.importer.as_ref()?);
            // SAFETY: both handles are the C library's own, and `name` is a C string.
            let global = |handle| unsafe { dlsym::real()(handle, name.as_ptr()) } as usize;
            let libraries = objects.iter().filter(|one| functions::api_of(&one.path).is_some());
            let local = std::iter::once(importer).chain(libraries);
            ([libc::RTLD_DEFAULT, libc::RTLD_NEXT].into_iter().map(global))
                .chain(local.filter_map(|object| Library::loaded(&object.path)?.address(&name)))
                // A program that is not position-independent lends its stub to `dlsym`.
                .find(|&address| address != 0 && !importer.contains(address))
        };
        Target::at(found().unwrap_or(self.original), &objects)
    }
}

impl Target {
    fn at(address: usize, objects: &[Object]) -> Target {
        let owner = objects.iter().find(|object| object.contains(address));
        let library = owner.and_then(|it| Some((functions::api_of(&it.path)?, it.path.clone())));
        Target { address, library }
    }
}
