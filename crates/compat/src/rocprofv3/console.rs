//! The streams that may be named in place of a folder or a file.

use std::ffi::OsStr;
use std::io::{self, Read};

/// Standard output or standard error.
#[derive(Clone, Copy)]
pub enum Console {
    Out,
    Error,
}

impl Console {
    pub fn named(name: &OsStr) -> Option<Console> {
        let all = [("stdout", Console::Out), ("stderr", Console::Error)];
        all.into_iter().find(|(known, _)| name.eq_ignore_ascii_case(known)).map(|(_, one)| one)
    }

    /// A reader that has left, as `head` does, is no error.
    pub fn print(self, mut text: impl Read) -> io::Result<()> {
        let copied = match self {
            Console::Out => io::copy(&mut text, &mut io::stdout().lock()),
            Console::Error => io::copy(&mut text, &mut io::stderr().lock()),
        };
        match copied {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
            _ => Ok(()),
        }
    }
}
