//! An installed CUPTI, as the command uses it: for its metrics, and to sample them from outside.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use libloading::Library;

/// Names the CUPTI to use. One that a recorded program has loaded itself comes first.
pub const OVERRIDE: &str = "WAVETAP_CUPTI";
const NAMES: [&str; 2] = ["libcupti.so.13", "libcupti.so.12"];

/// A loaded copy of CUPTI.
pub struct Cupti {
    library: Library,
    /// CUPTI asks for this by name alone, and a wheel's folder is not on the loader's path.
    _chips: Option<Library>,
}

impl Cupti {
    pub fn installed() -> Option<&'static Cupti> {
        static FOUND: LazyLock<Option<Cupti>> =
            LazyLock::new(|| candidates().iter().find_map(|path| Cupti::open(path)));
        FOUND.as_ref()
    }

    pub fn open(path: &Path) -> Option<Cupti> {
        // SAFETY: a vendor's library is made to be loaded by any program, and the symbol is not used.
        unsafe {
            let library = Library::new(path).ok()?;
            library.get::<fn()>("cuptiProfilerHostInitialize").ok()?;
            Some(Cupti {
                library,
                _chips: Library::new(path.with_file_name("libnvperf_host.so")).ok(),
            })
        }
    }

    /// Calls `cuptiProfilerHost` and `name`.
    ///
    /// # Safety
    /// As for [`Cupti::try_call`].
    pub unsafe fn call<const N: usize>(&self, name: &str, words: [usize; N]) -> Option<[usize; N]> {
        // SAFETY: the caller's promise.
        unsafe { self.try_call(&format!("ProfilerHost{name}"), words) }.ok()
    }

    /// Calls `cupti` and `name`. Each takes a block that has its own size, a reserved word, and then
    /// a word for each parameter. Gives the parameters back, as CUPTI left them.
    ///
    /// # Safety
    /// These are the function's parameters, and their pointers are to as much as they say.
    pub unsafe fn try_call<const N: usize>(
        &self,
        name: &str,
        words: [usize; N],
    ) -> Result<[usize; N]> {
        #[repr(C)]
        struct Block<const N: usize>(usize, usize, [usize; N]);
        // The size is up to the end of the last parameter, which for these two is not a whole word.
        let padding = match name {
            "ProfilerHostGetMetricProperties" => 4,
            "PmSamplingDecodeData" => 3,
            _ => 0,
        };
        let mut block = WithRoom::new(Block(size_of::<Block<N>>() - padding, 0, words));
        let name = format!("cupti{name}");
        // SAFETY: the caller's promise.
        let status = unsafe {
            let function = self.library.get::<unsafe extern "C" fn(*mut Block<N>) -> u32>(&*name);
            function.ok().context(TOO_OLD)?(block.as_mut_ptr())
        };
        match (status, remedy(status)) {
            (0, _) => Ok(block.0.2),
            (_, Some(remedy)) => bail!(remedy),
            (_, None) => bail!("{name} failed with error {status}"),
        }
    }

    /// The time now, by the clock of its records.
    pub fn now(&self) -> Option<u64> {
        type Function = unsafe extern "C" fn(*mut u64) -> u32;
        let mut time = 0;
        // SAFETY: this is its signature, and `time` is writable.
        let status = unsafe { self.library.get::<Function>("cuptiGetTimestamp").ok()?(&mut time) };
        (status == 0).then_some(time)
    }
}

/// A block of parameters, followed by zeros for the fields that later releases add. CUPTI 13.5 writes
/// to one of those even when the block's size says that it is not there.
#[repr(C)]
pub struct WithRoom<T>(pub T, [usize; 16]);

impl<T> WithRoom<T> {
    pub fn new(block: T) -> WithRoom<T> {
        WithRoom(block, [0; 16])
    }

    pub fn as_mut_ptr(&mut self) -> *mut T {
        std::ptr::from_mut(self).cast()
    }
}

pub const TOO_OLD: &str = "this CUPTI is too old. Use that of CUDA 12.6.3 or later";

/// CUPTI's numbers for the failures that have a [`remedy`].
pub mod status {
    pub const BUSY: u32 = 26;
    pub const FORBIDDEN: u32 = 35;
    pub const FORBIDDEN_TO_GUESTS: u32 = 40;
}

/// The cause of a failure to use the counters, and what to do about it.
pub fn remedy(status: u32) -> Option<&'static str> {
    Some(match status {
        status::BUSY => {
            "another program has the GPU's counters. End it, or for DCGM run `dcgmi profile --pause`"
        }
        status::FORBIDDEN => {
            "the driver keeps counters for administrators. Run as root, in a container with \
             --cap-add SYS_ADMIN, or put `options nvidia NVreg_RestrictProfilingToAdminUsers=0` in \
             /etc/modprobe.d and reboot"
        }
        status::FORBIDDEN_TO_GUESTS => {
            "this virtual GPU may not use counters. Have its host's administrator enable profiling"
        }
        _ => return None,
    })
}

/// On the loader's path, in a toolkit, or among the wheels of a Python on the `PATH`.
fn candidates() -> Vec<PathBuf> {
    if let Some(path) = env::var_os(OVERRIDE) {
        return vec![path.into()];
    }
    let toolkits = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::var_os);
    let toolkits = toolkits.chain(["/usr/local/cuda".into()]).flat_map(|toolkit| {
        ["lib64", "extras/CUPTI/lib64"].map(|folder| Path::new(&toolkit).join(folder))
    });
    let path = env::var_os("PATH").unwrap_or_default();
    let wheels = env::split_paths(&path).filter_map(|programs| {
        let programs = glob::Pattern::escape(programs.to_str()?);
        glob::glob(&format!("{programs}/../lib/python3*/*-packages/nvidia/cu*/lib")).ok()
    });
    let folders = [PathBuf::new()].into_iter().chain(toolkits).chain(wheels.flatten().flatten());
    folders.flat_map(|folder| NAMES.map(|name| folder.join(name))).collect()
}
