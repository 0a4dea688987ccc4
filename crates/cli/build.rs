//! Builds the C libraries that `wavetap install` lays out, to be embedded: every `wavetap-c-*`.

fn main() {
    let arguments = ["--package=wavetap-c-*", "--config=profile.inject.strip=true"];
    let libraries = wavetap_embed::build("c", &arguments);
    println!("cargo::rustc-env=WAVETAP_C_LIBRARIES={}", libraries.display());
}
