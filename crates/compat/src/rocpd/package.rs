//! `rocpd merge` and `rocpd package`, which gather databases and leave them as they are.

use std::fs::{self, File, Permissions};
use std::io::{self, BufReader, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use tempfile::NamedTempFile;
use wavetap_engine::{Job, Keep, paths};
use wavetap_formats::output::{check_not_input, check_ours, permitted, write_text};
use wavetap_formats::sql::{check_database, merge};
use wavetap_frontend::progress::{self, Interrupts};
use wavetap_frontend::reading;

use super::inputs::{Destination, Inputs, is_named_as_database};
use super::say;

/// Put databases into one file
#[derive(Args)]
#[command(mut_arg("output_file", |flag| flag.help("The file's name [default: merged]")))]
pub struct Merge {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    destination: Destination,
}

impl Merge {
    pub fn run(self) -> Result<()> {
        let (inputs, job) = databases(&self.inputs)?;
        let output = with_extension(self.destination.stem("merged", &job)?, "db");
        if !self.destination.is_named() {
            check_not_input(&output, &inputs).and_then(|()| check_ours(&output))?;
        }
        let interrupts = Interrupts::hold()?;
        let bar = progress::bar("Merging", inputs.len() as u64);
        let merged = merge(&inputs, &output, |input| {
            bar.inc(1);
            interrupts.check(input)
        })?;
        drop(bar);
        say(format_args!("Merged {} databases into {}", inputs.len(), merged.display()))
    }
}

/// List databases in an index, which any command takes in their place
#[derive(Args)]
pub struct Package {
    #[command(flatten)]
    inputs: Inputs,
    /// Copy the databases into the package
    #[arg(short, long)]
    consolidate: bool,
    /// The same: the originals always stay
    #[arg(long)]
    copy: bool,
    /// The package, to which .rpdb is added [default: the working folder, or with -c a new one]
    #[arg(short = 'd', long, value_name = "DIR")]
    output_path: Option<PathBuf>,
}

impl Package {
    pub fn run(self) -> Result<()> {
        let (inputs, _) = databases(&self.inputs)?;
        let is_consolidated = self.consolidate || self.copy;
        let dated = || jiff::Zoned::now().strftime("rocpd-%Y%m%d-%H%M%S").to_string().into();
        let folder = match self.output_path.or_else(|| is_consolidated.then(dated)) {
            Some(name) if name.file_name().is_some() => with_extension(name, "rpdb"),
            other => other.unwrap_or(".".into()),
        };
        fs::create_dir_all(&folder).with_context(|| folder.display().to_string())?;
        let folder = folder.canonicalize()?;
        let interrupts = Interrupts::hold()?;
        let listing = folder.join(paths::INDEX_NAME);
        if !paths::is_index(&listing) {
            check_ours(&listing)?;
        }
        let mut files = already_in(&folder);
        let mut copies = Vec::new();
        for input in progress::bar("Packaging", inputs.len() as u64).wrap_iter(inputs.iter()) {
            interrupts.check(input)?;
            match input.canonicalize()? {
                real if !is_consolidated || real.starts_with(&folder) => files.push(real),
                _ => copies.push((copy_into(&folder, input)?, input)),
            }
        }
        for (copy, input) in copies {
            files.push(name_copy(copy, &folder.join(input.file_name().unwrap_or_default()))?);
        }
        let mut files: Vec<PathBuf> =
            files.iter().map(|file| file.strip_prefix(&folder).unwrap_or(file).into()).collect();
        files.sort();
        files.dedup();
        let count = files.len();
        let index = write_text(listing, paths::index_text(files)?)?;
        say(format_args!("Listed {count} databases in {}", index.display()))
    }
}

/// The inputs, each of which has been found to be a rocpd database.
fn databases(inputs: &Inputs) -> Result<(Vec<PathBuf>, Job)> {
    let paths = inputs.paths()?;
    for path in &paths {
        ensure!(path.is_file(), "{}: this folder has no *.db files", path.display());
        check_database(path)?;
    }
    let first = reading::open(&paths[..1], Keep::Few)?;
    Ok((paths, first))
}

/// What was copied into a package before. An index that left it out would hide it.
fn already_in(folder: &Path) -> Vec<PathBuf> {
    let is_package = folder.extension().is_some_and(|end| end == "rpdb");
    let mut files = if is_package { paths::files_in(folder) } else { Vec::new() };
    files.retain(|file| is_named_as_database(file) || check_database(file).is_ok());
    files
}

fn with_extension(path: PathBuf, extension: &str) -> PathBuf {
    let has_it = path.extension().is_some_and(|end| end == extension);
    if has_it { path } else { path.with_added_extension(extension) }
}

fn copy_into(folder: &Path, input: &Path) -> Result<NamedTempFile> {
    let mut journal = path::absolute(input)?.into_os_string();
    journal.push("-wal");
    ensure!(
        fs::metadata(journal).map_or(0, |journal| journal.len()) == 0,
        "{}: part of it is still in its -wal file. Close whatever is writing it",
        input.display()
    );
    let permitted = permitted(folder, &[input])?;
    let copy = || {
        let mut original = File::open(input)?;
        let mut copy = tempfile::Builder::new().prefix(".wavetap-").tempfile_in(folder)?;
        io::copy(&mut original, copy.as_file_mut())?;
        let mode = original.metadata()?.mode() & permitted;
        copy.as_file().set_permissions(Permissions::from_mode(mode)).map(|()| copy)
    };
    copy().with_context(|| format!("can't copy {} into {}", input.display(), folder.display()))
}

/// Gives a copy the name `wanted`, or else `wanted` with a number. It replaces nothing, and
/// is dropped for an equal file that has one of those names.
fn name_copy(mut copy: NamedTempFile, wanted: &Path) -> Result<PathBuf> {
    let name = wanted.file_name().unwrap_or_default().display();
    let numbered = (2..).map(|number| wanted.with_file_name(format!("{number}_{name}")));
    for path in [wanted.to_owned()].into_iter().chain(numbered) {
        if are_equal(copy.path(), &path).unwrap_or(false) {
            return Ok(path);
        }
        match copy.persist_noclobber(&path) {
            Ok(_) => return Ok(path),
            Err(taken) if taken.error.kind() == io::ErrorKind::AlreadyExists => copy = taken.file,
            Err(other) => return Err(other.error).with_context(|| path.display().to_string()),
        }
    }
    unreachable!("the numbers do not end")
}

fn are_equal(one: &Path, other: &Path) -> io::Result<bool> {
    let bytes = |path| File::open(path).map(|file| BufReader::new(file).bytes().map(Result::ok));
    Ok(bytes(one)?.eq(bytes(other)?))
}
