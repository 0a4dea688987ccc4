//! Where the tests' inputs are.

use std::env;
use std::path::{Path, PathBuf};

use crate::skip;

/// The checkout's `testing` folder.
pub fn testing_dir() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the harness is inside testing/")
}

/// Where the harness keeps what it builds, inside cargo's target folder.
pub(crate) fn build_dir() -> PathBuf {
    let target = env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into());
    testing_dir().with_file_name("").join(target).join("harness")
}

/// The folder, outside the checkout, into which `testing/setup` installs.
pub fn cache_dir() -> PathBuf {
    let set = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    set("WAVETAP_TEST_CACHE").unwrap_or_else(|| {
        set("XDG_CACHE_HOME")
            .unwrap_or_else(|| set("HOME").expect("HOME is set").join(".cache"))
            .join("wavetap-test")
    })
}

/// Real files from other tools, kept in `shared/corpus` beside the checkout.
///
/// Where there is no such folder, this says that the calling test is skipped and returns `None`.
///
/// # Panics
/// If the folder is absent and `CI` is set.
pub fn corpus() -> Option<PathBuf> {
    let path = testing_dir().join("../../shared/corpus");
    let found = path.canonicalize().ok();
    if found.is_none() {
        assert!(env::var_os("CI").is_none(), "CI needs the corpus at {}", path.display());
        skip::tell(&format!("no corpus at {}", path.display()));
    }
    found
}

/// One of the folders that `testing/setup` fills.
pub fn installed(name: &str) -> PathBuf {
    let folder = cache_dir().join(name);
    assert!(folder.is_dir(), "{} is missing: run testing/setup", folder.display());
    folder
}
