//! librocprofiler-sdk-rocattach: attaching from a C program.
//!
//! Each attach is a run of the `rocprof-attach` that is installed beside this library. So the
//! caller gets no recorder's threads or signal masks, and the files are written even if it dies.

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::ptr;
use std::sync::{Mutex, MutexGuard, PoisonError};

type Status = u32;

const SUCCESS: Status = 0;
const ERROR: Status = 1;
const INVALID_ARGUMENT: Status = 2;
const VERSION: [u32; 3] = [1, 1, 0];

/// The name and the meaning of each.
const STATUSES: [(&CStr, &CStr); 7] = [
    (c"ROCATTACH_STATUS_SUCCESS", c"Success"),
    (c"ROCATTACH_STATUS_ERROR", c"It failed, and standard error says why"),
    (c"ROCATTACH_STATUS_ERROR_INVALID_ARGUMENT", c"An argument is not valid"),
    (c"ROCATTACH_STATUS_ERROR_NOT_SUPPORTED", c"That program or tool library is not supported"),
    (c"ROCATTACH_STATUS_ERROR_PTRACE_ERROR", c"The process could not be made to load the library"),
    (
        c"ROCATTACH_STATUS_ERROR_PTRACE_OPERATION_NOT_PERMITTED",
        c"Attaching to that process is not permitted",
    ),
    (c"ROCATTACH_STATUS_ERROR_PTRACE_PROCESS_NOT_FOUND", c"There is no such process"),
];

struct Attachment {
    pid: c_int,
    is_tree: bool,
    command: Child,
    /// The command's input. It sends a status after each step, and detaches at the input's end.
    line: UnixStream,
}

fn attachments() -> MutexGuard<'static, Vec<Attachment>> {
    static ALL: Mutex<Vec<Attachment>> = Mutex::new(Vec::new());
    ALL.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Attachment {
    fn start(pid: c_int, is_tree: bool) -> io::Result<Attachment> {
        let (line, theirs) = UnixStream::pair()?;
        let mut command = Command::new(tool());
        command.args([format!("--pid={pid}"), format!("--attach-children={is_tree}")]);
        // In a group of its own, a Ctrl-C that the caller handles does not end the recording.
        command.env("WAVETAP_ROCATTACH", "1").stdin(OwnedFd::from(theirs)).process_group(0);
        Ok(Attachment { pid, is_tree, command: command.spawn()?, line })
    }

    fn status(&mut self) -> Status {
        let mut status = [0];
        self.line.read_exact(&mut status).map_or(ERROR, |()| status[0].into())
    }

    fn end(mut self) -> Status {
        // Closing would not be enough while a child of the caller has the descriptor.
        let _ = self.line.shutdown(Shutdown::Write);
        let status = self.status();
        let _ = self.command.wait();
        status
    }
}

/// `bin/rocprof-attach`, from this library's own path in `lib`.
fn tool() -> PathBuf {
    // SAFETY: the address is in this library, so `dladdr` fills in its path.
    let library = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(tool as *const libc::c_void, &mut info);
        Path::new(OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()))
    };
    library.canonicalize().unwrap_or(library.into()).with_file_name("../bin/rocprof-attach")
}

fn attach(pid: c_int, is_tree: bool) -> Status {
    if pid <= 0 || attachments().iter().any(|attachment| attachment.pid == pid) {
        return INVALID_ARGUMENT;
    }
    let mut attachment = match Attachment::start(pid, is_tree) {
        Ok(attachment) => attachment,
        Err(error) => {
            let remedy = "Lay the library out with `wavetap install`";
            let _ = writeln!(
                io::stderr(),
                "rocattach: can't run {}: {error}. {remedy}",
                tool().display()
            );
            return ERROR;
        }
    };
    let status = attachment.status();
    if status == SUCCESS {
        attachments().push(attachment);
    } else {
        attachment.end();
    }
    status
}

/// Gives the last failure, or `None` if nothing was chosen.
fn detach(is_chosen: impl Fn(&Attachment) -> bool) -> Option<Status> {
    let chosen: Vec<_> = attachments().extract_if(.., |it| is_chosen(it)).collect();
    let statuses = chosen.into_iter().map(Attachment::end);
    statuses.reduce(|before, status| if status == SUCCESS { before } else { status })
}

#[unsafe(no_mangle)]
extern "C" fn rocattach_attach(pid: c_int) -> Status {
    attach(pid, false)
}

#[unsafe(no_mangle)]
extern "C" fn rocattach_attach_tree(pid: c_int) -> Status {
    attach(pid, true)
}

#[unsafe(no_mangle)]
extern "C" fn rocattach_detach(pid: c_int) -> Status {
    match pid {
        0 => detach(|_| true).unwrap_or(SUCCESS),
        _ => detach(|attachment| attachment.pid == pid).unwrap_or(INVALID_ARGUMENT),
    }
}

#[unsafe(no_mangle)]
extern "C" fn rocattach_detach_tree(pid: c_int) -> Status {
    detach(|attachment| attachment.pid == pid && attachment.is_tree).unwrap_or(INVALID_ARGUMENT)
}

#[unsafe(no_mangle)]
extern "C" fn rocattach_get_version(
    major: Option<&mut u32>,
    minor: Option<&mut u32>,
    patch: Option<&mut u32>,
) -> Status {
    for (place, number) in [major, minor, patch].into_iter().zip(VERSION) {
        if let Some(place) = place {
            *place = number;
        }
    }
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn rocattach_get_version_triplet(version: Option<&mut [u32; 3]>) -> Status {
    let Some(version) = version else { return INVALID_ARGUMENT };
    *version = VERSION;
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn rocattach_get_status_name(status: Status) -> *const c_char {
    STATUSES.get(status as usize).map_or(ptr::null(), |(name, _)| name.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn rocattach_get_status_string(status: Status) -> *const c_char {
    STATUSES.get(status as usize).map_or(ptr::null(), |(_, meaning)| meaning.as_ptr())
}
