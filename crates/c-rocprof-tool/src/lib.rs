//! A library whose preloading is another way to run a command: `rocprofv2` if it is installed as
//! `librocprofiler_tool.so`, and `rocprofv3` as `librocprofiler-sdk-tool.so`.
//!
//! Before the program's `main`, the process becomes that command, which reads its settings from the
//! environment and starts the program again without this library. So the files are whole once the
//! process has ended, and its parent sees the program's status.

use std::ffi::{CStr, OsStr, OsString, c_char, c_void};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, ptr};

const RUNNING: &str = "/proc/self/exe";
const TOOLS: &str = "ROCP_TOOL_LIBRARIES";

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
static AT_LOAD: extern "C" fn() = at_load;

extern "C" fn at_load() {
    let library = own_path();
    let Some(others) = other_preloads(&library).filter(|_| !is_recorded()) else { return };
    let wavetap = library.with_file_name("../../bin/wavetap");
    if is_same_file(&wavetap, RUNNING.as_ref()) {
        return;
    }
    // Unlike `main`'s arguments, these still have the loader's, in `ld.so ./app`.
    let words = strings("/proc/self/cmdline");
    let Some((name, arguments)) = words.split_first() else { return };
    let Some(program) = program(name) else {
        return warn("this program is not profiled, since it has no file to be started again from");
    };
    let mut command = Command::new(&wavetap);
    let is_of_sdk = library.ends_with("librocprofiler-sdk-tool.so");
    command.arg(if is_of_sdk { "rocprofv3" } else { "rocprofv2" });
    if let Some(tools) = env::var_os(TOOLS) {
        // AMD's SDK would refuse this library as a tool.
        command.env(TOOLS, without(&library, tools.as_bytes()).unwrap_or(tools));
    }
    command.arg(["--preloaded".as_ref(), &**name].join(OsStr::new("=")));
    command.arg("--").arg(program).args(arguments).env("LD_PRELOAD", others);
    keep_pipe_signal(&mut command);
    let error = command.exec();
    warn(&format!(
        "can't run {}: {error}. Lay the library out with `wavetap install`",
        wavetap.display()
    ));
}

/// Those that the process was started with, from a file in which a NUL ends each.
fn strings(path: &str) -> Vec<OsString> {
    let bytes = fs::read(path).unwrap_or_default();
    let Some(bytes) = bytes.strip_suffix(b"\0") else { return Vec::new() };
    bytes.split(|&byte| byte == 0).map(|string| OsStr::from_bytes(string).into()).collect()
}

/// `Command` would stop ignoring SIGPIPE.
fn keep_pipe_signal(command: &mut Command) {
    // SAFETY: a zeroed `sigaction` is a valid one to fill in, and it is only put back as it was.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGPIPE, ptr::null(), &mut action);
        command.pre_exec(move || {
            libc::sigaction(libc::SIGPIPE, &action, ptr::null_mut());
            Ok(())
        });
    }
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

/// `None` unless the process was started with this library. A program that sets the variable for
/// its children and then opens the library must not begin again.
fn other_preloads(library: &Path) -> Option<OsString> {
    let variables = strings("/proc/self/environ");
    let list = variables.iter().find_map(|it| it.as_bytes().strip_prefix(b"LD_PRELOAD="))?;
    without(library, list)
}

/// `None` unless the list of libraries has this one.
fn without(library: &Path, list: &[u8]) -> Option<OsString> {
    let names = list.split(|byte| b" :".contains(byte)).map(OsStr::from_bytes);
    let is_ours =
        |name: &&OsStr| Some(*name) == library.file_name() || is_same_file(name.as_ref(), library);
    let (ours, others): (Vec<_>, Vec<_>) = names.filter(|name| !name.is_empty()).partition(is_ours);
    (!ours.is_empty()).then(|| others.join(OsStr::new(":")))
}

/// A path to what is running. Its name comes first: some programs act by the link that ran them.
fn program(name: &OsStr) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let named = match name.as_bytes().contains(&b'/') {
        true => Some(name.into()),
        false => env::split_paths(&path).map(|folder| folder.join(name)).find(|it| it.is_file()),
    };
    let is_running = |path: &PathBuf| is_same_file(path, RUNNING.as_ref());
    // To the command, that name would mean the command.
    match named.filter(|path| is_running(path) && path != Path::new(RUNNING)) {
        Some(_) => Some(name.into()),
        None => fs::read_link(RUNNING).ok().filter(is_running),
    }
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    identity(a).is_some_and(|a| Some(a) == identity(b))
}

fn warn(message: &str) {
    let _ = writeln!(
        io::stderr(),
        "{}: {message}.",
        own_path().file_stem().unwrap_or_default().display()
    );
}
