fn main() {
    // Runtimes `dlclose` their tools. This one's hooks, thread and exit handlers must stay.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
