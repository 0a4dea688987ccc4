//! Databases that are read, and never changed.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags};
use tempfile::{NamedTempFile, TempPath};
use wavetap_model::{At, Result};

use super::bytes;

pub(super) const MAGIC: &[u8; 16] = b"SQLite format 3\0";

/// A database's file. It is not held open, since a trace may have thousands.
#[derive(Debug)]
pub struct Sqlite {
    path: PathBuf,
    /// SQLite has to seek, so it gets a copy of what was compressed.
    unpacked: Option<TempPath>,
}

impl Sqlite {
    pub fn open(path: &Path) -> Result<Sqlite> {
        let mut magic = [0; MAGIC.len()];
        File::open(path).and_then(|mut file| file.read_exact(&mut magic)).at(path)?;
        let unpack = || {
            let mut copy = NamedTempFile::new().at(path)?;
            io::copy(&mut bytes(path)?, &mut copy).at(path)?;
            Ok(copy.into_temp_path())
        };
        Ok(Sqlite { path: path.into(), unpacked: (&magic != MAGIC).then(unpack).transpose()? })
    }

    /// What the user calls it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What to give `ATTACH`, so that it opens the file as [`Sqlite::connect`] does.
    pub fn uri(&self) -> String {
        let file = self.unpacked.as_deref().unwrap_or(&self.path);
        let bytes = file.as_os_str().as_encoded_bytes();
        format!("file:{}?mode=ro", bytes.iter().map(|b| format!("%{b:02x}")).collect::<String>())
    }

    pub fn connect(&self) -> Result<Connection> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY
            | OpenFlags::SQLITE_OPEN_URI
            | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        Connection::open_with_flags(self.uri(), flags).at(&self.path)
    }

    /// The names of its tables.
    pub fn tables(&self) -> Result<Vec<String>> {
        let connection = self.connect()?;
        let names = || -> rusqlite::Result<_> {
            let mut query =
                connection.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'")?;
            query.query_map([], |row| row.get(0))?.collect()
        };
        names().at(&self.path)
    }
}
