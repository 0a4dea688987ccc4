//! Builds the injected library, to be embedded. `cargo install` copies only executables, so this is
//! what lets one file be the whole product.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

/// Those of this workspace that the library is made of.
const CRATES: [&str; 5] = ["inject", "wire", "model", "devices", "counters"];

fn main() {
    let variable = |name| env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"));
    // A target folder of its own, since the outer build holds the lock of the usual one. It is above
    // `OUT_DIR`, which differs between a build, clippy and each set of features.
    let (out, target) = (PathBuf::from(variable("OUT_DIR")), variable("TARGET"));
    let folder = out.ancestors().nth(3).expect("it is PROFILE/build/PACKAGE/out").join("inject");
    let status = Command::new(variable("CARGO"))
        .args(["build", "--locked", "--package", "wavetap-inject", "--profile", "inject"])
        .args(["--target", &target, "--target-dir"])
        .arg(&folder)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .expect("cargo runs");
    assert!(status.success(), "the injected library failed to build");

    let library = folder.join(target).join("inject/libwavetap_inject.so");
    println!("cargo::rustc-env=WAVETAP_LIBRARY={}", library.display());
    for name in CRATES {
        println!("cargo::rerun-if-changed=../{name}/src");
        println!("cargo::rerun-if-changed=../{name}/Cargo.toml");
    }
    for file in ["../inject/build.rs", "../../Cargo.toml", "../../Cargo.lock"] {
        println!("cargo::rerun-if-changed={file}");
    }
    let checksum = crc32fast::hash(&fs::read(&library).expect("cargo has written the library"));
    println!("cargo::rustc-env=WAVETAP_LIBRARY_CHECKSUM={checksum:08x}");
}
