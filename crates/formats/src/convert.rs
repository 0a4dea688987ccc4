//! From a trace to rocprofv3's files.

use std::path::PathBuf;

use enumset::{EnumSet, EnumSetType};
use wavetap_model::{Naming, Result, Source};

use crate::output::{Template, prefixes};
use crate::{csv, rocpd};

#[derive(EnumSetType, Debug)]
pub enum Format {
    /// rocprofv3's direct CSV: a file for each domain.
    Csv,
    /// A SQLite database.
    Rocpd,
}

pub type Formats = EnumSet<Format>;

/// What to write, and where. The defaults are rocprofv3's.
#[derive(Clone, Debug)]
pub struct Options {
    pub formats: Formats,
    pub directory: Template,
    /// What the files' names start with. It may hold folders.
    pub prefix: Template,
    /// Whether ranks that are not in this trace are written under the same names.
    pub has_other_ranks: bool,
    pub naming: Naming,
    /// Whether CSV output includes the `*_stats.csv` files.
    pub stats: bool,
    /// Whether CSV text that a spreadsheet would run as a formula gets a leading apostrophe.
    pub spreadsheet_guard: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            formats: Format::Rocpd.into(),
            directory: Template::default(),
            prefix: Template::host_and_pid(),
            has_other_ranks: false,
            naming: Naming::default(),
            stats: false,
            spreadsheet_guard: true,
        }
    }
}

impl Options {
    /// The deepest folder that every process's files are under.
    pub fn fixed_folder(&self) -> PathBuf {
        self.directory.fixed_folder(&self.prefix)
    }
}

/// Writes the files of every process that had events, and returns their paths.
pub fn convert(source: &dyn Source, options: &Options) -> Result<Vec<PathBuf>> {
    let mut written = Vec::new();
    for (process, prefix) in prefixes(source.catalog(), options) {
        for format in options.formats {
            match format {
                Format::Csv => written.extend(csv::write(source, process, &prefix, options)?),
                Format::Rocpd => {
                    written.push(rocpd::write(source, process, &prefix, options.naming)?);
                }
            }
        }
    }
    Ok(written)
}
