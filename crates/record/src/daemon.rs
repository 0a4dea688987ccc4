//! Carrying on in the background. Both steps are for a process that has started no thread.

use std::{fs, io};

/// The program's pipes and sockets would stay open, and whoever reads them would wait for us.
pub fn close_inherited_files() -> io::Result<()> {
    let number = |entry: fs::DirEntry| entry.file_name().to_str()?.parse().ok();
    let files: Vec<i32> = fs::read_dir("/proc/self/fd")?.flatten().filter_map(number).collect();
    for file in files.into_iter().filter(|&file| file > 2) {
        // SAFETY: nothing in this process owns a descriptor yet. That of the listing is closed.
        unsafe { libc::close(file) };
    }
    Ok(())
}

/// Returns in a child that has no terminal, as this process exits.
pub fn detach() -> io::Result<()> {
    // SAFETY: there is only this thread, so the child that carries on has all that there was.
    if unsafe { libc::daemon(0, 0) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
