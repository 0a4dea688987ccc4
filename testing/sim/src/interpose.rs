//! The C library functions that this library replaces.
//!
//! `open` and `ioctl` are variadic in C. On x86-64 a function that names the optional argument
//! receives it all the same.

use std::ffi::{CStr, c_char, c_int, c_uint, c_ulong, c_void};
use std::mem::transmute;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::driver::Driver;
use crate::ioctl::Errno;
use crate::{doorbell, ioctl, memory, topology};

type Path = *const c_char;
type Pointer = *mut c_void;

/// Defines functions that pass their call on to the C library, with the topology's paths
/// redirected. Those with an `unless` give that function the first chance to answer.
macro_rules! redirect {
    ($($($name:ident)|+: $signature:tt -> $result:ty $(, unless $first:ident)?;)*) => {
        $(redirect!(@each [$($name)+] $signature $result, [$($first)?]);)*
    };
    (@each [$($name:ident)+] $signature:tt $result:ty, $first:tt) => {
        $(redirect!(@one $name $signature $result, $first);)+
    };
    (@one $name:ident ($($before:ident: $b:ty,)* [path] $(, $after:ident: $a:ty)*) $result:ty,
        [$($first:ident)?]) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($before: $b,)* path: Path $(, $after: $a)*) -> $result {
            type Function = unsafe extern "C" fn($($b,)* Path $(, $a)*) -> $result;
            static NEXT: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
            // SAFETY: a path that is not null is a C string.
            let text = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) });
            $(if let Some(answer) = text.and_then($first) {
                return answer;
            })?
            let redirected = text.and_then(topology::redirect);
            let path = redirected.as_deref().map_or(path, CStr::as_ptr);
            let next = next(&NEXT, concat!(stringify!($name), "\0"));
            // SAFETY: the C library's function of the same name has the same signature.
            unsafe { transmute::<Pointer, Function>(next)($($before,)* path $(, $after)*) }
        }
    };
}

redirect! {
    open | open64: ([path], flags: c_int, mode: c_uint) -> c_int, unless open_device;
    __open_2 | __open64_2: ([path], flags: c_int) -> c_int, unless open_device;
    openat | openat64: (at: c_int, [path], flags: c_int, mode: c_uint) -> c_int, unless open_device;
    fopen | fopen64: ([path], mode: *const c_char) -> Pointer;
    opendir: ([path]) -> Pointer;
    access: ([path], mode: c_int) -> c_int;
    stat | stat64 | lstat | lstat64: ([path], status: Pointer) -> c_int;
    fstatat | fstatat64: (at: c_int, [path], status: Pointer, flags: c_int) -> c_int;
    statx: (at: c_int, [path], flags: c_int, mask: c_uint, status: Pointer) -> c_int;
}

/// The definition of `name`, which ends in a NUL, that this library hides.
fn next(cache: &AtomicPtr<c_void>, name: &str) -> Pointer {
    let mut function = cache.load(Ordering::Relaxed);
    if function.is_null() {
        // SAFETY: `name` is a C string.
        function = unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast()) };
        assert!(!function.is_null(), "the C library has no {name}");
        cache.store(function, Ordering::Relaxed);
    }
    function
}

fn open_device(path: &CStr) -> Option<c_int> {
    let driver = match path.to_bytes() {
        b"/dev/kfd" => Driver::start(),
        path if path.starts_with(b"/dev/dri/renderD") => Driver::current(),
        _ => None,
    };
    driver.map(Driver::open)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(fd: c_int, request: c_ulong, args: Pointer) -> c_int {
    // SAFETY: the caller made its arguments fit for the kernel.
    unsafe {
        match Driver::behind(fd).map(|driver| ioctl::handle(driver, request, args)) {
            None => libc::syscall(libc::SYS_ioctl, fd, request, args) as c_int,
            Some(Ok(())) => 0,
            Some(Err(Errno(code))) => {
                *libc::__errno_location() = code;
                -1
            }
        }
    }
}

/// Goes straight to the kernel, because allocators call it, and looking up a symbol may allocate.
#[unsafe(no_mangle)]
unsafe extern "C" fn mmap(
    address: Pointer,
    size: usize,
    access: c_int,
    flags: c_int,
    fd: c_int,
    offset: u64,
) -> Pointer {
    let position =
        if Driver::behind(fd).is_some() { doorbell::file_position(offset) } else { Some(offset) };
    // SAFETY: the mapping is of the range that the caller asked for.
    unsafe {
        match position {
            Some(at) => libc::syscall(libc::SYS_mmap, address, size, access, flags, fd, at) as _,
            None => memory::back(address, size, flags),
        }
    }
}
