//! Builds the C libraries that `wavetap install` lays out, to be embedded: every `wavetap-c-*`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() {
    let variable = |name| env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"));
    // A target folder of its own, placed as `wavetap-record` places its library's.
    let (out, target) = (PathBuf::from(variable("OUT_DIR")), variable("TARGET"));
    let folder = out.ancestors().nth(3).expect("it is PROFILE/build/PACKAGE/out").join("c");
    let status = Command::new(variable("CARGO"))
        .args(["build", "--locked", "--package", "wavetap-c-*", "--profile", "inject"])
        .args(["--config", "profile.inject.strip=true", "--target", &target, "--target-dir"])
        .arg(&folder)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .expect("cargo runs");
    assert!(status.success(), "the C libraries failed to build");

    let libraries = folder.join(target).join("inject");
    println!("cargo::rustc-env=WAVETAP_C_LIBRARIES={}", libraries.display());
    // A new library or dependency shows in the lock file.
    let manifests = ["../../Cargo.toml", "../../Cargo.lock"].map(String::from);
    for source in sources(&libraries).into_iter().chain(manifests) {
        println!("cargo::rerun-if-changed={source}");
    }
}

/// What the libraries were made from. Cargo writes a rule for make beside each.
fn sources(libraries: &Path) -> Vec<String> {
    let files = fs::read_dir(libraries).expect("cargo has made the folder").flatten();
    let rules = files.map(|file| file.path()).filter(|path| path.extension() == Some("d".as_ref()));
    let rules: String = rules.filter_map(|path| fs::read_to_string(path).ok()).collect();
    let rules = rules.replace("\\ ", "\0");
    let words = rules.split_whitespace().filter(|word| !word.ends_with(':'));
    words.map(|word| word.replace('\0', " ")).collect()
}
