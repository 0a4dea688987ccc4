//! How the files of an archive come into being together.
//!
//! Readers open the anchor. So an earlier archive's is the first thing to go, and ours the last
//! to come.

use std::fs::{self, DirEntry, File};
use std::hash::BuildHasher;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use wavetap_model::{At, Error, Process, Result};

use super::definitions::{self, Summary};
use super::encoding::{END, Encode, START};
use super::events;
use crate::output::{Prefix, Staged, hidden_name, remove_replaced};

/// An OTF2 archive in the making. It appears whole or not at all.
pub struct Archive {
    anchor: Staged,
    /// Where the locations' files will be.
    folder: PathBuf,
    /// A hidden folder beside that. It holds ours until it is published, and then the one that
    /// ours replaces.
    stage: TempDir,
}

impl Archive {
    pub fn create(prefix: &Prefix) -> Result<Archive> {
        let anchor = Staged::create(prefix.file("results.otf2"))?;
        let folder = prefix.file("results");
        let parent = folder.parent().unwrap_or(Path::new(""));
        let stage = TempDir::with_prefix_in(hidden_name(&folder), parent).at(&folder)?;
        let archive = Archive { anchor, folder, stage };
        archive.has_predecessor()?;
        fs::create_dir(archive.staged()).at(&archive.folder)?;
        Ok(archive)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn file(&self, location: u32, extension: &str) -> Result<File> {
        File::create(self.staged().join(format!("{location}.{extension}"))).at(&self.folder)
    }

    pub fn publish(
        mut self,
        summary: Summary,
        processes: &[&Process],
        notes: &[String],
    ) -> Result<Vec<PathBuf>> {
        self.anchor.write_all(&anchor(&summary, processes, notes)).at(self.anchor.destination())?;
        let has_predecessor = self.has_predecessor()?;
        remove_replaced(self.anchor.destination())?;
        let definitions = summary.file.publish()?;
        if has_predecessor {
            fs::rename(&self.folder, self.stage.path().join("old")).at(&self.folder)?;
        }
        fs::rename(self.staged(), &self.folder).at(&self.folder)?;
        Ok(vec![self.anchor.publish()?, definitions, self.folder])
    }

    fn staged(&self) -> PathBuf {
        self.stage.path().join("new")
    }

    /// Whether there is a folder to replace. It is an error if that is not an archive's.
    fn has_predecessor(&self) -> Result<bool> {
        match fs::symlink_metadata(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Ok(found) if found.is_dir() && self.holds_only_locations().at(&self.folder)? => {
                Ok(true)
            }
            Ok(_) => Err(Error::new(
                &self.folder,
                "this is not the folder of an OTF2 archive, so it is not replaced. \
                 Move it, or choose another name for the output",
            )),
            Err(error) => Err(Error::new(&self.folder, error)),
        }
    }

    fn holds_only_locations(&self) -> io::Result<bool> {
        let has_anchor = self.anchor.destination().is_file();
        let entries = fs::read_dir(&self.folder)?.collect::<io::Result<Vec<_>>>()?;
        Ok(entries.iter().all(|entry| has_anchor && is_of_a_location(entry)))
    }
}

fn is_of_a_location(entry: &DirEntry) -> bool {
    let name = entry.file_name();
    let parts = name.to_str().and_then(|name| name.split_once('.'));
    entry.file_type().is_ok_and(|kind| kind.is_file())
        && matches!(parts, Some((id, "evt" | "def")) if id.parse::<u64>().is_ok())
}

fn anchor(summary: &Summary, processes: &[&Process], notes: &[String]) -> Vec<u8> {
    const POSIX_FILES: u8 = 1;
    const UNCOMPRESSED: u8 = 1;
    let identity = Vec::from_iter(processes.iter().map(|p| (&p.host.name, p.pid, p.span.start)));
    let mut out = Vec::from(START);
    out.text("OTF2");
    // The versions of the anchor and of the other files, then that of OTF2.
    out.extend([3, 2, 3, 0, 0]);
    out.extend((events::CHUNK_BYTES as u64).to_le_bytes());
    out.extend((definitions::CHUNK_BYTES as u64).to_le_bytes());
    out.extend([POSIX_FILES, UNCOMPRESSED]);
    out.extend(summary.locations.to_le_bytes());
    out.extend(summary.definitions.to_le_bytes());
    // The machine, the creator and the description.
    out.text(&processes[0].host.name);
    out.text(concat!("wavetap ", env!("CARGO_PKG_VERSION")));
    out.text(&notes.join(" "));
    // No properties, the trace's id, no snapshots and no thumbnails.
    out.extend([0; 4]);
    out.extend(foldhash::quality::FixedState::default().hash_one(identity).to_le_bytes());
    out.extend([0; 8]);
    out.extend(END);
    out
}
