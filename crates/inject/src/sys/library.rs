//! Vendors' libraries, found at run time so that one build serves every machine.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use super::arch::DLSYM_VERSION;
use super::elf;

/// An open library. It is never closed, so its functions last as long as the process.
#[derive(Clone, Copy)]
pub struct Library(NonNull<c_void>);

// SAFETY: the loader's handles belong to no thread.
unsafe impl Send for Library {}
// SAFETY: as above.
unsafe impl Sync for Library {}

impl Library {
    /// Loads a library, without adding its symbols to the program's.
    pub fn open(path: &Path) -> Option<Library> {
        Library::dlopen(path, 0)
    }

    /// Loads a library, and adds its symbols to the program's.
    pub fn open_globally(path: &Path) -> Option<Library> {
        Library::dlopen(path, libc::RTLD_GLOBAL)
    }

    /// A library that the program has loaded, even with `RTLD_LOCAL`, by its path or `SONAME`.
    pub fn loaded(path: &Path) -> Option<Library> {
        Library::dlopen(path, libc::RTLD_NOLOAD)
    }

    /// The first of the [loaded libraries](loaded_paths) whose file names start with `prefix`.
    pub fn first_loaded(prefix: &str) -> Option<Library> {
        loaded_paths(prefix).find_map(|path| Library::loaded(&path))
    }

    fn dlopen(path: &Path, flags: c_int) -> Option<Library> {
        let path = CString::new(path.as_os_str().as_bytes()).ok()?;
        // SAFETY: `path` is a C string. A library's constructors are trusted as the library is.
        NonNull::new(unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | flags) }).map(Library)
    }

    /// The library's own, even where this library exports the same name.
    pub fn address(self, name: &CStr) -> Option<usize> {
        // SAFETY: the handle is open, and `name` is a C string.
        let address = unsafe { real_dlsym()(self.0.as_ptr(), name.as_ptr()) };
        (!address.is_null()).then_some(address as usize)
    }

    /// # Safety
    /// `F` is a function pointer type with the symbol's true signature.
    pub unsafe fn function<F: Copy>(self, name: &CStr) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<usize>()) };
        // SAFETY: the caller's promise.
        self.address(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
    }
}

/// Runs `body` if the object at `path` is wholly loaded at `base`, and keeps it so meanwhile. The
/// program's own path is empty.
pub fn while_held<T>(path: &Path, base: usize, body: impl FnOnce() -> T) -> Option<T> {
    let Library(handle) = Library::loaded(path)?;
    // SAFETY: a handle points to a `link_map`, which starts with the base.
    let result = (unsafe { handle.cast::<usize>().read() } == base).then(body);
    // SAFETY: this gives back the one reference that was taken above.
    unsafe { libc::dlclose(handle.as_ptr()) };
    result
}

/// The paths of the loaded libraries whose file names start with `prefix`, in order of loading.
pub fn loaded_paths(prefix: &str) -> impl Iterator<Item = PathBuf> {
    elf::objects().into_iter().map(|object| object.path).filter(move |path| {
        path.file_name().is_some_and(|name| name.as_bytes().starts_with(prefix.as_bytes()))
    })
}

/// The signature of `dlsym`.
pub type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

/// The C library's `dlsym`, and not the one that this library exports.
pub fn real_dlsym() -> Dlsym {
    static REAL: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
    let mut real = REAL.load(Relaxed);
    if real.is_null() {
        // SAFETY: both are C strings.
        let find =
            |scope| unsafe { libc::dlvsym(scope, c"dlsym".as_ptr(), DLSYM_VERSION.as_ptr()) };
        real = find(libc::RTLD_NEXT);
        if real.is_null() {
            // The C library was preloaded too, and so comes before this one.
            real = find(libc::RTLD_DEFAULT);
        }
        REAL.store(real, Relaxed);
    }
    // SAFETY: this library links to the one that defines that symbol, so it was found.
    unsafe { std::mem::transmute::<*mut c_void, Dlsym>(real) }
}
