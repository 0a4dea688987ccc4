//! Builds the injected library, to be embedded.

use std::fs;

fn main() {
    let libraries = wavetap_embed::build("inject", &["--package=wavetap-inject"]);
    let library = libraries.join("libwavetap_inject.so");
    let checksum = crc32fast::hash(&fs::read(&library).expect("cargo has written the library"));
    println!("cargo::rustc-env=WAVETAP_LIBRARY={}", library.display());
    println!("cargo::rustc-env=WAVETAP_LIBRARY_CHECKSUM={checksum:08x}");
}
