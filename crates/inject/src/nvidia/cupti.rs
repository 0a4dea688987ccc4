//! Finding CUPTI, and the functions of it that are used here.

use std::ffi::{CStr, c_char, c_void};
use std::path::{Path, PathBuf};
use std::{env, fs};

use wavetap_counters::nvidia::OVERRIDE;

use super::paging::CounterConfig;
use crate::sys::library::{self, Library};
use crate::{c_text, settings};

/// `CUptiResult`.
pub type Status = u32;
pub const SUCCESS: Status = 0;
pub const INVALID_PARAMETER: Status = 1;
pub const NOT_COMPATIBLE: Status = 14;
pub const SEVERAL_SUBSCRIBERS: Status = 39;

/// A context, stream, graph or other handle of CUDA's or CUPTI's.
pub type Handle = *mut c_void;
/// The callback by which CUPTI borrows a buffer.
pub type GiveBuffer = unsafe extern "C" fn(*mut *mut u8, *mut usize, *mut usize);
/// The callback by which CUPTI gives one back, with records in it.
pub type TakeBuffer = unsafe extern "C" fn(Handle, u32, *mut u8, usize, usize);
/// A subscriber's callback. It takes its own data, a domain, an event and that event's data.
pub type Callback = unsafe extern "C" fn(Handle, u32, u32, *const c_void);

macro_rules! functions {
    (
        $($name:ident = $symbol:literal ($($argument:ty),*);)*
        @later { $($later:ident = $later_symbol:literal ($($later_argument:ty),*);)* }
    ) => {
        /// The functions of the CUPTI that is in use.
        pub struct Cupti {
            /// For the functions that only counters and sampling need.
            pub library: Library,
            $(pub $name: unsafe extern "C" fn($($argument),*) -> Status,)*
            $(pub $later: Option<unsafe extern "C" fn($($later_argument),*) -> Status>,)*
        }

        impl Cupti {
            fn bind(library: Library) -> Result<Cupti, &'static CStr> {
                // SAFETY: these are the signatures in CUPTI's headers.
                unsafe {
                    Ok(Cupti {
                        library,
                        $($name: library.function($symbol).ok_or($symbol)?,)*
                        $($later: library.function($later_symbol),)*
                    })
                }
            }
        }
    };
}

functions! {
    version = c"cuptiGetVersion"(*mut u32);
    status_text = c"cuptiGetResultString"(Status, *mut *const c_char);
    call_name = c"cuptiGetCallbackName"(u32, u32, *mut *const c_char);
    thread_id_type = c"cuptiGetThreadIdType"(*mut u32);
    set_thread_id_type = c"cuptiSetThreadIdType"(u32);
    set_clock = c"cuptiActivityRegisterTimestampCallback"(extern "C" fn() -> u64);
    set_buffers = c"cuptiActivityRegisterCallbacks"(GiveBuffer, TakeBuffer);
    enable = c"cuptiActivityEnable"(u32);
    disable = c"cuptiActivityDisable"(u32);
    enable_in_context = c"cuptiActivityEnableContext"(Handle, u32);
    disable_in_context = c"cuptiActivityDisableContext"(Handle, u32);
    flush = c"cuptiActivityFlushAll"(u32);
    next_record = c"cuptiActivityGetNextRecord"(*mut u8, usize, *mut *const u32);
    dropped = c"cuptiActivityGetNumDroppedRecords"(Handle, u32, *mut usize);
    subscribe = c"cuptiSubscribe"(*mut Handle, Callback, Handle);
    unsubscribe = c"cuptiUnsubscribe"(Handle);
    enable_callback = c"cuptiEnableCallback"(u32, Handle, u32, u32);
    stream_id = c"cuptiGetStreamIdEx"(Handle, Handle, u8, *mut u32);
    graph_id = c"cuptiGetGraphId"(Handle, *mut u32);
    node_id = c"cuptiGetGraphNodeId"(Handle, *mut u64);
    configure_paging = c"cuptiActivityConfigureUnifiedMemoryCounter"(*mut CounterConfig, u32);
    @later {
        finalise = c"cuptiFinalize"();
        enable_and_dump = c"cuptiActivityEnableAndDump"(u32);
        executable_id = c"cuptiGetGraphExecId"(Handle, *mut u32);
        enable_runtime_call = c"cuptiActivityEnableRuntimeApi"(u32, u8);
        enable_driver_call = c"cuptiActivityEnableDriverApi"(u32, u8);
    }
}

impl Cupti {
    /// The CUPTI that the program has loaded, since two in one process fight; else an installed
    /// one. Also gives its description.
    pub fn find() -> Result<(Cupti, String), String> {
        let loaded = library::loaded_paths("libcupti.so")
            .find_map(|path| Some((Library::loaded(&path)?, path)));
        let installed =
            || candidates().into_iter().find_map(|path| Some((Library::open(&path)?, path)));
        let (library, path) = loaded.or_else(installed).ok_or_else(|| {
            format!(
                "no CUPTI library was found. Install the CUDA toolkit or the nvidia-cuda-cupti \
                 wheel, or set {OVERRIDE} to the path of libcupti.so"
            )
        })?;
        let path = path.display();
        let cupti = Cupti::bind(library)
            .map_err(|symbol| format!("{path} has no {symbol:?}. Use CUDA 12 or 13"))?;
        let version = cupti.release();
        let major = match version {
            18..100 => 12,
            130_000..140_000 => 13,
            _ => {
                return Err(format!(
                    "{path} has version {version}, which wavetap can't read. Use CUDA 12 or 13"
                ));
            }
        };
        Ok((cupti, format!("CUPTI {major} ({path})")))
    }

    /// 18 is CUDA 12.0's, and 130000 is 13.0's.
    pub fn release(&self) -> u32 {
        let mut version = 0;
        // SAFETY: `version` is writable.
        unsafe { (self.version)(&mut version) };
        version
    }

    pub fn check(&self, status: Status) -> Result<(), String> {
        match status {
            SUCCESS => Ok(()),
            SEVERAL_SUBSCRIBERS => {
                Err("another profiler or a debugger has CUPTI. Run the program without it".into())
            }
            _ => Err(format!("CUPTI failed with {}", self.describe(status))),
        }
    }

    /// Its name and its number.
    pub fn describe(&self, status: Status) -> String {
        let mut text = std::ptr::null();
        // SAFETY: `text` is left null, or pointed at a static string.
        let text = unsafe {
            (self.status_text)(status, &mut text);
            c_text(text)
        };
        format!("{text} ({status})")
    }
}

/// Where CUPTI may be, best first. One of a later major release than the driver would load, and not
/// work.
fn candidates() -> Vec<PathBuf> {
    if let Some(path) = env::var_os(OVERRIDE) {
        return vec![path.into()];
    }
    // A wheel or a toolkit keeps CUPTI near the CUDA runtime. The empty path is the loader's own.
    let runtime =
        library::loaded_paths("libcudart.so").filter_map(|path| Some(path.parent()?.to_owned()));
    let toolkits = ["CUDA_HOME", "CUDA_PATH"]
        .into_iter()
        .filter_map(env::var_os)
        .chain(["/usr/local/cuda".into()]);
    let near = |libraries: PathBuf| {
        ["", "../../cuda_cupti/lib", "../extras/CUPTI/lib64", "../../../extras/CUPTI/lib64"]
            .map(|to| libraries.join(to))
    };
    let folders: Vec<PathBuf> = (runtime.flat_map(near))
        .chain(beside_wavetap())
        .chain([PathBuf::new()])
        .chain(toolkits.flat_map(|toolkit| near(Path::new(&toolkit).join("lib64"))))
        .collect();
    let names = if driver_major() == Some(12) {
        &["libcupti.so.12"][..]
    } else {
        &["libcupti.so.13", "libcupti.so.12"]
    };
    folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))).collect()
}

/// Where pip puts NVIDIA's wheels, in the environment that the `wavetap` command is part of.
fn beside_wavetap() -> Vec<PathBuf> {
    let prefix = settings::get().and_then(|settings| settings.command.ancestors().nth(2));
    let Some(prefix) = prefix else { return Vec::new() };
    let inside = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let pythons = ["lib", "lib64"].into_iter().flat_map(|name| inside(prefix.join(name)));
    let pythons = pythons.filter(|it| it.file_name().as_encoded_bytes().starts_with(b"python"));
    let packages =
        pythons.flat_map(|it| ["site-packages", "dist-packages"].map(|name| it.path().join(name)));
    let wheels = packages.flat_map(|folder| inside(folder.join("nvidia")));
    wheels.map(|wheel| wheel.path().join("lib")).collect()
}

fn driver_major() -> Option<i32> {
    let driver = super::driver::library()?;
    let mut version = 0;
    // SAFETY: this is its signature, and it needs no initialised driver.
    unsafe {
        driver.function::<unsafe extern "C" fn(*mut i32) -> u32>(c"cuDriverGetVersion")?(
            &mut version,
        )
    };
    Some(version / 1000)
}
