//! `librocprofiler_tool.so`: preloading it is another way to run `rocprofv2`.
//!
//! Before the program's `main`, the process becomes that command, which reads its settings from the
//! environment and starts the program again without this library. So the files are whole once the
//! process has ended, and its parent sees the program's status.

use std::ffi::{CStr, OsStr, OsString, c_char, c_int, c_void};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const RUNNING: &str = "/proc/self/exe";

#[unsafe(no_mangle)]
static HSA_AMD_TOOL_PRIORITY: u32 = 1025;

/// HSA calls this only in a process that goes on without having been started again.
#[unsafe(no_mangle)]
extern "C" fn OnLoad(_: *mut c_void, _: u64, _: u64, _: *const *const c_char) -> bool {
    if !is_recorded() {
        warn("it is too late to profile this program. Name the library in LD_PRELOAD");
    }
    true
}

#[unsafe(no_mangle)]
extern "C" fn OnUnload() {}

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn(c_int, *const *const c_char) = at_load;

/// glibc gives a library's constructor the program's arguments.
extern "C" fn at_load(count: c_int, arguments: *const *const c_char) {
    let library = own_path();
    let Some(others) = other_preloads(&library).filter(|_| !is_recorded()) else { return };
    let wavetap = library.with_file_name("../../bin/wavetap");
    if is_same_file(&wavetap, RUNNING.as_ref()) {
        return;
    }
    // SAFETY: there are `count` of them, and each is a C string.
    let word = |at| unsafe { OsStr::from_bytes(CStr::from_ptr(*arguments.add(at)).to_bytes()) };
    let mut words = (0..count as usize).map(word);
    let mut command = Command::new(&wavetap);
    command
        .args(["rocprofv2", "--preloaded", "--"])
        .arg(program(words.next().unwrap_or_default()))
        .args(words);
    let error = command.env("LD_PRELOAD", others).exec();
    warn(&format!(
        "can't run {}: {error}. Lay the library out with `wavetap install`",
        wavetap.display()
    ));
}

fn is_recorded() -> bool {
    env::var_os("WAVETAP_RECORDER").is_some()
}

fn own_path() -> PathBuf {
    // SAFETY: the address is in this library, so `dladdr` fills in its path.
    let path = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(own_path as *const c_void, &mut info);
        Path::new(OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()))
    };
    path.canonicalize().unwrap_or(path.into())
}

/// `None` if this library is not among them. It may then have come while the program was running.
fn other_preloads(library: &Path) -> Option<OsString> {
    let list = env::var_os("LD_PRELOAD")?;
    let names = list.as_bytes().split(|byte| b" :".contains(byte)).map(OsStr::from_bytes);
    let is_ours =
        |name: &&OsStr| Some(*name) == library.file_name() || is_same_file(name.as_ref(), library);
    let (ours, others): (Vec<_>, Vec<_>) = names.filter(|name| !name.is_empty()).partition(is_ours);
    (!ours.is_empty()).then(|| others.join(OsStr::new(":")))
}

/// The name that the program was given, if that leads to it: Python finds its environment by that.
fn program(name: &OsStr) -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = match name.as_bytes().contains(&b'/') {
        true => Some(name.into()),
        false => env::split_paths(&path).map(|folder| folder.join(name)).find(|it| it.is_file()),
    };
    match found.is_some_and(|found: PathBuf| is_same_file(&found, RUNNING.as_ref())) {
        true => name.into(),
        false => fs::read_link(RUNNING).unwrap_or(name.into()),
    }
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    identity(a).is_some_and(|a| Some(a) == identity(b))
}

fn warn(message: &str) {
    let _ = writeln!(io::stderr(), "librocprofiler_tool: {message}.");
}
