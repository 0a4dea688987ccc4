//! Temporary folders that go however the process ends.
//!
//! Their files can't be nameless: SQLite opens a file by its name, and a trace may have more inputs
//! than a process may have descriptors. So a shell waits for a pipe from this process to close, and
//! then removes the folder.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::{env, io};

use tempfile::TempDir;

/// A private folder in `TMPDIR`, which is removed when this is dropped.
#[derive(Debug)]
pub struct Scratch {
    path: TempDir,
    _folder: Arc<SweptFolder>,
}

impl Scratch {
    /// All that exist at a time share one sweeper.
    pub fn create() -> io::Result<Scratch> {
        static IN_USE: Mutex<Weak<SweptFolder>> = Mutex::new(Weak::new());
        let mut in_use = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
        let create = || SweptFolder::create_in(env::temp_dir()).map(Arc::new);
        let folder = in_use.upgrade().map_or_else(create, Ok)?;
        *in_use = Arc::downgrade(&folder);
        Ok(Scratch { path: TempDir::new_in(&*folder)?, _folder: folder })
    }

    pub fn path(&self) -> &Path {
        self.path.path()
    }
}

/// A private folder, which is removed when this is dropped.
#[derive(Debug)]
pub struct SweptFolder {
    path: TempDir,
    /// A container may have no shell.
    _sweeper: Option<Sweeper>,
}

impl SweptFolder {
    pub fn create_in(parent: PathBuf) -> io::Result<SweptFolder> {
        let mut builder = tempfile::Builder::new();
        builder.prefix(".wavetap-").permissions(Permissions::from_mode(0o700));
        let path = builder.tempdir_in(parent)?;
        Ok(SweptFolder { _sweeper: Sweeper::start(path.path()).ok(), path })
    }
}

impl AsRef<Path> for SweptFolder {
    fn as_ref(&self) -> &Path {
        self.path.path()
    }
}

/// Removes a folder if this process ends before this is dropped.
#[derive(Debug)]
struct Sweeper(Child);

impl Sweeper {
    fn start(folder: &Path) -> io::Result<Sweeper> {
        Command::new("/bin/sh")
            .args(["-c", r#"read line; command -p rm -rf -- "$1""#, "wavetap-sweeper"])
            .arg(folder)
            .process_group(0) // Out of the reach of Ctrl-C.
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map(Sweeper)
    }
}

impl Drop for Sweeper {
    fn drop(&mut self) {
        // To close the pipe is not enough, since a forked child may have it too.
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
