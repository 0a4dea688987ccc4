//! NVTX. Every library that uses it has a table of function pointers of its own, and on its first
//! call asks the library that `NVTX_INJECTION64_PATH` names to fill that in.
//!
//! # Safety
//! Every pointer is null or what NVTX's header says, and every handle is one that was made here.

/// Functions, each after the number of its slot in one of NVTX's tables.
macro_rules! numbered {
    ($($number:literal $function:expr),* $(,)?) => { [$(($number, $function as *const () as usize)),*] };
}

mod abi;
mod counters;
mod extensions;
mod payload;
mod registry;
mod semantics;
mod state;
mod types;
mod values;

use std::ffi::{c_char, c_int, c_uint};

use wavetap_wire::{NVTX_SCOPE, TORCH_SCOPE};

use self::abi::Attributes;
use self::payload::Payload;
use self::state::INHERITED;
pub use self::state::{ProcessState, SessionState};
use super::{Arguments, Scope};
use crate::state::process::Process;
use crate::state::thread;
use crate::{c_bytes, guard, lock, lossy};

const DEFAULT: &Scope = &Scope { number: NVTX_SCOPE, name: None };

#[repr(C)]
struct Callbacks {
    size: usize,
    module_table: unsafe extern "C" fn(c_int, *mut *const *mut usize, *mut c_uint) -> c_int,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtx2(
    export: unsafe extern "C" fn(u32) -> *const Callbacks,
) -> c_int {
    const CALLBACKS: u32 = 1;
    const CORE: c_int = 1;
    const DOMAINS: c_int = 5;
    let core = numbered![
        1 mark_ex, 2 mark::<c_char>, 3 mark::<Wide>,
        4 start_ex, 5 start::<c_char>, 6 start::<Wide>, 7 stop,
        8 push_ex, 9 push::<c_char>, 10 push::<Wide>, 11 pop,
        12 name_category::<c_char>, 13 name_category::<Wide>,
        14 name_thread::<c_char>, 15 name_thread::<Wide>,
    ];
    let domains = numbered![
        1 domain_mark, 2 domain_start, 3 domain_stop, 4 domain_push, 5 domain_pop,
        8 domain_name_category::<c_char>, 9 domain_name_category::<Wide>,
        10 register::<c_char>, 11 register::<Wide>, 12 domain::<c_char>, 13 domain::<Wide>,
    ];
    // SAFETY: NVTX passes its own function, which gives null or a table that lasts.
    let Some(callbacks) = (unsafe { export(CALLBACKS).as_ref() }) else { return 0 };
    // SAFETY: the numbers and signatures are those of NVTX's header.
    unsafe { c_int::from(fill(callbacks, CORE, &core) && fill(callbacks, DOMAINS, &domains)) }
}

/// # Safety
/// Each function has the signature that NVTX gives to its number in `module`.
unsafe fn fill(callbacks: &Callbacks, module: c_int, functions: &[(usize, usize)]) -> bool {
    let (mut table, mut size) = (std::ptr::null(), 0);
    // SAFETY: both pointers are writable.
    if unsafe { (callbacks.module_table)(module, &mut table, &mut size) } == 0 {
        return false;
    }
    for &(number, function) in functions.iter().filter(|(number, _)| *number < size as usize) {
        // SAFETY: the table has `size` entries, each null or pointing to a function pointer.
        if let Some(slot) = unsafe { table.add(number).read().as_mut() } {
            *slot = function;
        }
    }
    true
}

/// One of the three ways to give NVTX a name.
trait Text {
    /// # Safety
    /// The module's contract.
    unsafe fn with<T>(text: *const Self, body: impl FnOnce(&[u8]) -> T) -> T;
}

impl Text for c_char {
    #[inline(always)]
    unsafe fn with<T>(text: *const c_char, body: impl FnOnce(&[u8]) -> T) -> T {
        // SAFETY: the caller's promise.
        body(unsafe { c_bytes(text) })
    }
}

/// `wchar_t`: UTF-32.
type Wide = u32;

impl Text for Wide {
    unsafe fn with<T>(text: *const Wide, body: impl FnOnce(&[u8]) -> T) -> T {
        if text.is_null() {
            return body(&[]);
        }
        // SAFETY: the caller's promise: a string that a zero ends.
        let units = unsafe { std::slice::from_raw_parts(text, libc::wcslen(text.cast())) };
        let letter = |&unit| char::from_u32(unit).unwrap_or(char::REPLACEMENT_CHARACTER);
        body(units.iter().map(letter).collect::<String>().as_bytes())
    }
}

impl Text for Attributes {
    #[inline(always)]
    unsafe fn with<T>(attributes: *const Attributes, body: impl FnOnce(&[u8]) -> T) -> T {
        // SAFETY: the caller's promise; the type says which kind of pointer the message is.
        unsafe {
            match attributes.as_ref().map(|given| (given.message_type, given.message)) {
                Some((1, text)) => c_char::with(text.cast(), body),
                Some((2, text)) => Wide::with(text.cast(), body),
                Some((3, handle)) => {
                    body(handle.cast::<Registered>().as_ref().map_or(&[], |text| text))
                }
                _ => body(&[]),
            }
        }
    }
}

unsafe extern "C" fn mark<T: Text>(text: *const T) {
    // SAFETY: the module's contract.
    unsafe { T::with(text, |name| super::mark(DEFAULT, name)) }
}

unsafe extern "C" fn start<T: Text>(text: *const T) -> u64 {
    // SAFETY: the module's contract.
    unsafe { T::with(text, |name| super::start(DEFAULT, name)) }
}

extern "C" fn stop(id: u64) {
    super::stop(id);
}

unsafe extern "C" fn push<T: Text>(text: *const T) -> c_int {
    // SAFETY: the module's contract.
    unsafe { T::with(text, |name| super::push(DEFAULT, name)) }
}

extern "C" fn pop() -> c_int {
    super::pop(DEFAULT)
}

unsafe extern "C" fn mark_ex(given: *const Attributes) {
    // SAFETY: the module's contract.
    unsafe { domain_mark(None, given) }
}

unsafe extern "C" fn start_ex(given: *const Attributes) -> u64 {
    // SAFETY: the module's contract.
    unsafe { domain_start(None, given) }
}

unsafe extern "C" fn push_ex(given: *const Attributes) -> c_int {
    // SAFETY: the module's contract.
    unsafe { domain_push(None, given) }
}

unsafe extern "C" fn name_category<T: Text>(category: u32, text: *const T) {
    // SAFETY: the module's contract.
    unsafe { domain_name_category(None, category, text) }
}

unsafe extern "C" fn name_thread<T: Text>(tid: u32, text: *const T) {
    // SAFETY: the module's contract.
    unsafe { T::with(text, |name| super::name_thread(tid, name)) }
}

/// A domain's handle. Null is the default domain.
type Domain = Option<&'static Scope>;

#[inline(always)]
fn scope(domain: Domain) -> &'static Scope {
    domain.unwrap_or(DEFAULT)
}

/// Begins a marker: by `plain` if it has neither a category nor a payload, and else by `full`.
///
/// # Safety
/// The module's contract.
#[inline(always)]
unsafe fn begin<T>(
    domain: Domain,
    given: *const Attributes,
    plain: impl FnOnce(&Scope, &[u8]) -> T,
    full: fn(&Scope, &[u8], Arguments<'_>) -> T,
) -> T {
    // SAFETY: the caller's promise.
    unsafe {
        match given.as_ref().filter(|given| given.category | given.payload_type != 0) {
            None => Attributes::with(given, |name| plain(scope(domain), name)),
            Some(given) => begin_with_payload(scope(domain), given, full),
        }
    }
}

/// # Safety
/// The module's contract.
#[inline(never)]
unsafe fn begin_with_payload<T>(
    scope: &Scope,
    given: &Attributes,
    begin: fn(&Scope, &[u8], Arguments<'_>) -> T,
) -> T {
    let mut payload = Payload::default();
    // SAFETY: the caller's promise.
    unsafe {
        if super::is_recorded() {
            guard(|| payload.add_attributes(scope, given));
        }
        let begin =
            |name: &[u8]| begin(scope, payload.message().unwrap_or(name), payload.arguments());
        Attributes::with(given, begin)
    }
}

unsafe extern "C" fn domain_mark(domain: Domain, given: *const Attributes) {
    // SAFETY: the module's contract.
    unsafe { begin(domain, given, super::mark, super::mark_with) }
}

unsafe extern "C" fn domain_start(domain: Domain, given: *const Attributes) -> u64 {
    // SAFETY: the module's contract.
    unsafe { begin(domain, given, super::start, super::start_with) }
}

extern "C" fn domain_stop(_: Domain, id: u64) {
    super::stop(id);
}

unsafe extern "C" fn domain_push(domain: Domain, given: *const Attributes) -> c_int {
    // SAFETY: the module's contract.
    unsafe { begin(domain, given, super::push, super::push_with) }
}

extern "C" fn domain_pop(domain: Domain) -> c_int {
    super::pop(scope(domain))
}

unsafe extern "C" fn domain_name_category<T: Text>(domain: Domain, category: u32, text: *const T) {
    let name = |name: &[u8]| {
        if INHERITED
            .category_names
            .get(scope(domain), category.into())
            .is_none_or(|known| **known != *name)
        {
            INHERITED.category_names.insert(scope(domain), Some(category.into()), name.into());
        }
    };
    // SAFETY: the module's contract.
    guard(|| unsafe { T::with(text, name) });
}

/// Whether what the calling thread does now is to be recorded.
fn is_wanted() -> bool {
    thread::with(|thread| thread.wants_marker()) == Some(true)
}

/// # Safety
/// `start` is null, or the address of `count` items that last for `'a`.
unsafe fn array<'a, T>(start: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start, count) } }
}

/// Past 65,000 domains, new ones are the default domain.
unsafe extern "C" fn domain<T: Text>(text: *const T) -> Domain {
    let find = |name: &[u8]| {
        let mut domains = lock(&Process::current().nvtx.domains);
        if !domains.contains_key(name) {
            let number = u16::try_from(u64::from(NVTX_SCOPE) + INHERITED.domain_numbers.next())
                .ok()
                .filter(|&number| number < TORCH_SCOPE)?;
            let scope = Scope { number, name: Some(lossy(name).leak()) };
            domains.insert(name.to_vec().leak(), Box::leak(Box::new(scope)));
        }
        domains.get(name).copied()
    };
    // SAFETY: the module's contract.
    guard(|| unsafe { T::with(text, find) }).flatten()
}

/// What a registered string's handle points to.
type Registered = &'static [u8];

unsafe extern "C" fn register<T: Text>(_: Domain, text: *const T) -> Option<&'static Registered> {
    let find = |text: &[u8]| {
        let mut strings = lock(&Process::current().nvtx.strings);
        if !strings.contains_key(text) {
            let text: Registered = text.to_vec().leak();
            strings.insert(text, Box::leak(Box::new(text)));
        }
        strings[text]
    };
    // SAFETY: the module's contract.
    guard(|| unsafe { T::with(text, find) })
}
