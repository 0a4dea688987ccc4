//! Links the two libraries. They are C because version 2's symbols have a version, and with GNU's
//! linker a Rust library can't have that.

use std::env;
use std::path::PathBuf;

fn main() {
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let compiler = cc::Build::new().opt_level(2).debug(false).pic(true).get_compiler();
    for major in [1, 2] {
        let name = format!("librocprofiler64.so.{major}");
        let mut command = compiler.to_command();
        command.args(["-shared", "-s", &format!("src/v{major}.c"), "-ldl"]);
        command.args((major == 2).then_some("-Wl,--version-script=src/v2.map"));
        command.arg(format!("-Wl,-soname,{name}")).arg("-o").arg(folder.join(&name));
        assert!(command.status().expect("the C compiler runs").success(), "{name} failed to build");
    }
    println!("cargo::rerun-if-changed=src");
}
