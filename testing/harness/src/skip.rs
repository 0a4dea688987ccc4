//! What a test has to go without on this machine.

use std::io::{self, Write};
use std::thread;

/// The test runner hides what `eprintln!` prints in a test that passes, and shows this.
pub(crate) fn tell(cause: &str) {
    let thread = thread::current();
    let _ = writeln!(io::stderr(), "SKIPPED {}: {cause}", thread.name().unwrap_or("a test"));
}

/// For a test that becomes another user. Says so if it can't.
pub fn is_root() -> bool {
    let is_root = rustix::process::geteuid().is_root();
    if !is_root {
        tell("only root can become another user");
    }
    is_root
}
