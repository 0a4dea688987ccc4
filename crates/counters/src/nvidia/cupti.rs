//! An installed CUPTI, of which only the part is used that needs no GPU.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use libloading::Library;

/// As for the injected library.
const OVERRIDE: &str = "WAVETAP_CUPTI";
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

    fn open(path: &Path) -> Option<Cupti> {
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

    /// Calls `cuptiProfilerHost` and `name`. Each takes a block that has its own size, a reserved
    /// word, and then a word for each parameter. Gives the parameters back, as CUPTI left them.
    ///
    /// # Safety
    /// These are the function's parameters, and their pointers are to as much as they say.
    pub unsafe fn call<const N: usize>(&self, name: &str, words: [usize; N]) -> Option<[usize; N]> {
        #[repr(C)]
        struct Block<const N: usize>(usize, usize, [usize; N]);
        // The size is up to the end of the last parameter, which for this one has four bytes.
        let padding = if name == "GetMetricProperties" { 4 } else { 0 };
        let mut block = Block(size_of::<Block<N>>() - padding, 0, words);
        let name = format!("cuptiProfilerHost{name}");
        // SAFETY: the caller's promise.
        let status = unsafe {
            self.library.get::<unsafe extern "C" fn(*mut Block<N>) -> u32>(&*name).ok()?(&mut block)
        };
        (status == 0).then_some(block.2)
    }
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
