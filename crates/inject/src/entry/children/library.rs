//! Where a child can load this library from.
//!
//! A container may share the capture's folder and hide the cache. The recorder then puts a copy in
//! its sidecar.

use std::ffi::{CStr, CString, c_void};
use std::io::IoSlice;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::ptr;
use std::time::Duration;

use rustix::fs::{self, Access};
use rustix::process::geteuid;
use wavetap_wire::handoff::{self, Notice};
use wavetap_wire::{Settings, sidecar};

const TIMEOUT: Duration = Duration::from_secs(5);
const PRELOAD: &[u8] = b"LD_PRELOAD=";
/// A link that leads nowhere until that namespace has its first process.
const NEXT_NAMESPACE: &CStr = c"/proc/self/ns/pid_for_children";
/// Of a program's name, in a notice.
const NAME_BYTES: usize = 200;

/// The path that this library was loaded from, and that of the recorder's copy of it.
pub struct PreloadLibrary {
    loaded: &'static CStr,
    sidecar: CString,
    /// [`PRELOAD`], and the path of the copy.
    preload_copy: CString,
}

impl PreloadLibrary {
    pub fn find(settings: &Settings) -> Option<PreloadLibrary> {
        // SAFETY: `dladdr` fills in the structure, which may be zeroed. The name that it gives
        // lasts as long as this library, which is never unloaded.
        let loaded = unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            libc::dladdr(PreloadLibrary::find as *const c_void, &mut info);
            (!info.dli_fname.is_null()).then(|| CStr::from_ptr(info.dli_fname))?
        };
        let folder = settings.sidecar();
        let copy = folder.join(sidecar::LIBRARY);
        Some(PreloadLibrary {
            loaded,
            sidecar: CString::new(folder.as_os_str().as_bytes()).ok()?,
            preload_copy: CString::new([PRELOAD, copy.as_os_str().as_bytes()].concat()).ok()?,
        })
    }

    pub fn loaded_path(&self) -> &[u8] {
        self.loaded.to_bytes()
    }

    /// `None` if `program` will not be recorded, which the user is told.
    pub fn path_for(&self, program: &[u8], settings: &Settings) -> Option<&[u8]> {
        if fs::access(self.loaded, Access::READ_OK).is_ok() {
            return Some(self.loaded_path());
        }
        // A search of `PATH` tries many that are not there.
        if program.starts_with(b"/") && fs::access(program, Access::EXEC_OK).is_err() {
            return None;
        }
        let copy = &self.preload_copy.as_c_str()[PRELOAD.len()..];
        let _ = handoff::notify(&settings.recorder, Notice::NeedsLibrary, TIMEOUT);
        let has_separator = copy.to_bytes().iter().any(|byte| b" :;".contains(byte));
        if !has_separator && is_ours(&self.sidecar) && is_ours(copy) && self.copy_loads() {
            return Some(copy.to_bytes());
        }
        report_unrecorded(program, settings);
        None
    }

    /// An older C library, or musl, ends a program whose preloaded library it can't link. So a
    /// shell tries first. This makes only system calls, as a child of `vfork` must.
    fn copy_loads(&self) -> bool {
        // After `unshare`, the first child is pid 1 of a namespace that would end with it.
        if fs::lstat(NEXT_NAMESPACE).is_ok() && fs::stat(NEXT_NAMESPACE).is_err() {
            return true;
        }
        let arguments = [c"sh".as_ptr(), c"-c".as_ptr(), c":".as_ptr(), ptr::null()];
        let environment = [self.preload_copy.as_ptr(), ptr::null()];
        let mut status = 0;
        // SAFETY: the child has a copy of this memory, and only becomes the shell or exits. Both
        // lists end with a null, and `status` is writable.
        unsafe {
            let child = libc::syscall(libc::SYS_clone, libc::SIGCHLD, 0, 0, 0, 0);
            if child == 0 {
                libc::syscall(libc::SYS_close, libc::STDERR_FILENO);
                libc::syscall(libc::SYS_execve, c"/bin/sh".as_ptr(), &arguments, &environment);
                libc::syscall(libc::SYS_exit_group, 0);
            }
            while child > 0
                && libc::syscall(libc::SYS_wait4, child, &raw mut status, 0, 0) < 0
                && *libc::__errno_location() == libc::EINTR
            {}
        }
        status == 0
    }
}

/// Whether only this user can have written it. Others may be able to write in the capture.
fn is_ours(path: &CStr) -> bool {
    fs::lstat(path).is_ok_and(|it| it.st_uid == geteuid().as_raw() && it.st_mode & 0o022 == 0)
}

fn report_unrecorded(program: &[u8], settings: &Settings) {
    let name = program.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    let name = name[..name.len().min(NAME_BYTES)].utf8_chunks().next();
    let name = name.map_or("a program", |chunk| chunk.valid());
    if handoff::notify(&settings.recorder, Notice::Unrecorded(name), TIMEOUT).is_err() {
        let cause = " is not recorded: it can reach neither wavetap's library nor its recorder. \
                     Share the capture's folder with its container, at the same path.\n";
        let line = ["wavetap: ", name, cause].map(|text| IoSlice::new(text.as_bytes()));
        // SAFETY: it is only written to, which fails if it is closed.
        let _ = rustix::io::writev(unsafe { BorrowedFd::borrow_raw(libc::STDERR_FILENO) }, &line);
    }
}
