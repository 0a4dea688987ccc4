//! A data set comes into being in a hidden folder, which any number of writers fill.

mod destination;
mod file;
mod order;
mod process;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::{io, mem};

use tempfile::TempDir;
use wavetap_model::{At, Catalog, Naming, Process, Result, Severity, Source};

use super::layout::{MANIFEST, Manifest, VERSION, partition};
use super::{NO_OPERATORS, OperatorRows, Tables};
pub(crate) use destination::check_destination;
use destination::check_replaceable;
use file::TableFile;
use process::{Part, ProcessFiles};

/// In a draft, where files are until they are whole. What a killed writer leaves goes with it.
const SCRATCH: &str = ".scratch";

/// Writes the chosen tables of a whole trace, in place of any data set that is at `destination`.
pub fn write(
    source: &dyn Source,
    destination: &Path,
    tables: Tables,
    naming: Naming,
) -> Result<PathBuf> {
    write_as(None, source, destination, tables, naming, NO_OPERATORS)
}

/// As one `part` if other ranks get data sets of their own, so that their ids differ.
pub(crate) fn write_as(
    part: Option<u32>,
    source: &dyn Source,
    destination: &Path,
    tables: Tables,
    naming: Naming,
    operators: OperatorRows,
) -> Result<PathBuf> {
    let processes = &source.catalog().processes;
    let draft = Draft::begin(destination, processes.iter().map(|process| &process.file))?;
    let writer = Writer { draft: draft.path(), tables, naming, operators };
    match part {
        Some(part) => writer.write(part, source, processes),
        None => processes.iter().try_for_each(|it| writer.write(it.id.0, source, [it])),
    }?;
    draft.finish(source.catalog())
}

/// A data set in the making. Unless it is finished, dropping it removes it.
#[derive(Debug)]
pub struct Draft {
    folder: TempDir,
    destination: PathBuf,
}

impl Draft {
    /// Refuses a destination that holds any of `inputs`, or anything but a data set.
    pub fn begin(
        destination: &Path,
        inputs: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Draft> {
        check_destination(destination, inputs)?;
        let beside = path::absolute(destination).at(destination)?.with_file_name("");
        fs::create_dir_all(&beside).at(&beside)?;
        let folder = hidden_folder(&beside)?;
        fs::create_dir(folder.path().join(SCRATCH)).at(destination)?;
        Ok(Draft { folder, destination: destination.into() })
    }

    /// An absolute path, for [`Writer::draft`].
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Puts the data set in the place of any earlier one. It keeps the warnings and notes of `catalog`.
    pub fn finish(mut self, catalog: &Catalog) -> Result<PathBuf> {
        let root = self.folder.path();
        let destination = &self.destination;
        let scratch = root.join(SCRATCH);
        let outgoing = hidden_folder(&root.with_file_name(""))?;
        fs::rename(scratch, outgoing.path().join(SCRATCH)).at(destination)?;
        // A query of a table with no rows should find its columns.
        for table in Tables::all().iter().filter(|table| !root.join(table.name()).exists()) {
            let folder = partition(root, table, None);
            fs::create_dir_all(&folder).at(&folder)?;
            TableFile::create(folder.join("empty.parquet"), table)?.close()?;
        }
        let warnings = catalog.texts(Severity::Warning);
        let notes = catalog.texts(Severity::Note);
        let manifest = Manifest { version: VERSION, warnings, notes };
        let text = format!("{:#}\n", serde_json::json!(manifest));
        fs::write(root.join(MANIFEST), text).at(destination)?;

        // Shared file systems can't exchange two folders, so for a moment there is none.
        check_replaceable(destination)?;
        let earlier = outgoing.path().join("earlier");
        match fs::rename(destination, &earlier) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            moved => moved.at(destination)?,
        }
        let put_back = |_: &_| drop(fs::rename(&earlier, destination));
        fs::rename(root, destination).inspect_err(put_back).at(destination)?;
        self.folder.disable_cleanup(true);
        Ok(mem::take(&mut self.destination))
    }
}

fn hidden_folder(parent: &Path) -> Result<TempDir> {
    let permissions = Permissions::from_mode(0o777); // Less the umask, as for any new folder.
    tempfile::Builder::new()
        .prefix(".wavetap-")
        .permissions(permissions)
        .tempdir_in(parent)
        .at(parent)
}

/// Adds processes to a [`Draft`], from any thread or from any machine that sees its folder.
#[derive(Clone, Copy, Debug)]
pub struct Writer<'a> {
    pub draft: &'a Path,
    /// The others are left with no rows, but that counters bring their kernels.
    pub tables: Tables,
    /// For the kernels' `name`.
    pub naming: Naming,
    pub operators: OperatorRows,
}

impl Writer<'_> {
    /// `part` starts every id and file name, so each task needs a number of its own. Writing a part
    /// again gives the same files. None appears until all are whole.
    pub fn write<'p>(
        &self,
        part: u32,
        source: &dyn Source,
        processes: impl IntoIterator<Item = &'p Process>,
    ) -> Result<()> {
        let scratch = hidden_folder(&self.draft.join(SCRATCH))?;
        let (mut rows, mut moves) = (Part::new(part), Vec::new());
        for (number, process) in processes.into_iter().enumerate() {
            let name = format!("{part}-{number}.parquet");
            let rank = process.rank.map(|it| it.index);
            let files = ProcessFiles::new(self, process, &mut rows, scratch.path().join(&name));
            let place = |(table, file)| (file, partition(self.draft, table, rank).join(&name));
            moves.extend(files.write(source)?.into_iter().map(place));
        }
        moves.into_iter().try_for_each(|(file, place)| {
            fs::create_dir_all(place.with_file_name(""))
                .and_then(|()| fs::rename(file, &place))
                .at(&place)
        })
    }
}
