fn main() {
    // Runtimes `dlclose` their tools. This one's hooks, thread and exit handlers must stay.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // By this an attach finds the copy that a process already has.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libwavetap.so");
}
