//! Arrays of records. Events come in no set order, so each array waits in a file of its own.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;

use super::object::Object;

/// The arrays of one process, while they are being filled.
pub struct Arrays<'a> {
    /// That of the output, since the temporary folder may be small, or in memory.
    folder: &'a Path,
    files: BTreeMap<&'static str, BufWriter<File>>,
    text: Vec<u8>,
}

impl<'a> Arrays<'a> {
    pub fn new(folder: &'a Path) -> Arrays<'a> {
        Arrays { folder, files: BTreeMap::new(), text: Vec::new() }
    }

    pub fn push(&mut self, key: &'static str, members: impl FnOnce(&mut Object)) -> io::Result<()> {
        self.text.clear();
        let file = match self.files.entry(key) {
            Entry::Occupied(file) => {
                self.text.push(b',');
                file.into_mut()
            }
            Entry::Vacant(place) => {
                let file = tempfile::tempfile_in(self.folder)?;
                place.insert(BufWriter::with_capacity(64 << 10, file))
            }
        };
        Object::write(&mut self.text, members);
        file.write_all(&self.text)
    }

    /// Writes an array, and forgets it.
    pub fn drain(&mut self, key: &str, out: &mut impl Write) -> io::Result<()> {
        out.write_all(b"[")?;
        if let Some(file) = self.files.remove(key) {
            let mut file = file.into_inner()?;
            file.rewind()?;
            io::copy(&mut file, out)?;
        }
        out.write_all(b"]")
    }

    /// The keys of those that are left.
    pub fn keys(&self) -> Vec<&'static str> {
        self.files.keys().copied().collect()
    }
}
