//! For build scripts: builds shared libraries of this workspace, to be embedded. `cargo install`
//! copies only executables, so this is what lets one file be the whole product.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Runs `cargo build` with `arguments` in a target folder called `name`, and gives the folder of the
/// libraries. The script is run again when anything that they are made of changes.
pub fn build(name: &str, arguments: &[&str]) -> PathBuf {
    let variable = |name| env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"));
    // A target folder of its own, since the outer build holds the lock of the usual one. It is above
    // `OUT_DIR`, which differs between a build, clippy and each set of features.
    let out = PathBuf::from(variable("OUT_DIR"));
    let target = variable("TARGET");
    let folder = out.ancestors().nth(3).expect("it is PROFILE/build/PACKAGE/out").join(name);
    let status = Command::new(variable("CARGO"))
        .args(["build", "--locked", "--profile", "inject", "--target", &target, "--target-dir"])
        .arg(&folder)
        .args(arguments)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .expect("cargo runs");
    assert!(status.success(), "`cargo build {}` failed", arguments.join(" "));

    let libraries = folder.join(target).join("inject");
    for source in sources(&libraries).into_iter().chain(manifests()) {
        println!("cargo::rerun-if-changed={}", source.display());
    }
    libraries
}

/// Cargo writes a rule for make beside each library.
fn sources(libraries: &Path) -> Vec<PathBuf> {
    let rules = entries(libraries).filter(|path| path.extension() == Some("d".as_ref()));
    let rules: String = rules.filter_map(|path| fs::read_to_string(path).ok()).collect();
    let rules = rules.replace("\\ ", "\0");
    let words = rules.split_whitespace().filter(|word| !word.ends_with(':'));
    words.map(|word| word.replace('\0', " ").into()).collect()
}

/// Cargo's rules leave these out. A script runs in the folder of its crate.
fn manifests() -> impl Iterator<Item = PathBuf> {
    let crates = entries(Path::new("..")).map(|folder| folder.join("Cargo.toml"));
    let workspace = ["../../Cargo.toml", "../../Cargo.lock"].map(PathBuf::from);
    crates.chain(workspace).filter(|path| path.exists())
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).expect("the folder can be read").flatten().map(|entry| entry.path())
}
