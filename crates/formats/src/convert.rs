//! From a trace to rocprofv3's files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::slice;

use enumset::{EnumSet, EnumSetType};
use wavetap_model::{Error, Naming, Process, Result, Source};

use crate::input::in_real_folder;
use crate::output::{IS_INPUT, Prefix, Template, prefixes};
use crate::{AgentIndex, csv, json, otf2, parquet, perfetto, rocpd};

#[derive(EnumSetType, Debug)]
pub enum Format {
    /// A file for each domain.
    Csv,
    /// Of the CSV files, only those of statistics.
    Statistics,
    /// rocprofv3's JSON.
    Json,
    Perfetto,
    Otf2,
    /// A SQLite database.
    Rocpd,
    /// A [data set](parquet), always of all processes.
    Parquet,
}

pub type Formats = EnumSet<Format>;

/// Whose files to imitate, where the tools differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    /// Every process has its own files.
    #[default]
    Rocprofv3,
    /// As `rocpd convert`: one set of files for all, and CSV with a `Guid` column, sorted by time.
    Rocpd,
    /// As `Rocprofv3`, but one Perfetto or OTF2 timeline for all, laid out as `Rocpd`'s.
    Native,
}

/// What a Perfetto slice may carry beyond its own fields.
#[derive(EnumSetType, Debug)]
pub enum Annotation {
    Arguments,
    Counters,
    Paging,
}

/// What to write, and where. The defaults are rocprofv3's.
#[derive(Clone, Debug)]
pub struct Options {
    pub formats: Formats,
    pub directory: Template,
    /// What the files' names start with. It may hold folders.
    pub prefix: Template,
    /// Whether ranks that are not in this trace are written under the same names.
    pub has_other_ranks: bool,
    pub layout: Layout,
    pub naming: Naming,
    pub agent_index: AgentIndex,
    /// Whether timelines have a track for each hardware queue, rather than for each stream.
    pub group_by_queue: bool,
    pub annotations: EnumSet<Annotation>,
    /// Cuts a Perfetto trace into files of about this many bytes, each of which opens by itself.
    pub split_bytes: Option<u64>,
    /// Whether CSV output has kernels in a file of their own, and not only beside their counters.
    pub kernel_trace: bool,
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
            layout: Layout::default(),
            naming: Naming::default(),
            agent_index: AgentIndex::default(),
            group_by_queue: false,
            annotations: Annotation::Counters | Annotation::Paging,
            split_bytes: None,
            kernel_trace: true,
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
    let named = prefixes(source.catalog(), options);
    let all: Vec<&Process> = named.iter().map(|&(process, _)| process).collect();
    let Some(first) = all.first() else { return Ok(Vec::new()) };
    let shared = Prefix::plain(first, options);
    let mut jobs = Vec::new();
    for format in options.formats {
        // One rank's timeline must not take the name of the whole job's.
        if options.layout.is_shared(format) && !options.has_other_ranks {
            jobs.push((format, &all[..], &shared));
        } else if format == Format::Parquet {
            jobs.push((format, &all[..], &named[0].1));
        } else {
            jobs.extend(named.iter().map(|(one, prefix)| (format, slice::from_ref(one), prefix)));
        }
    }
    let inputs = InputNames::of(source);
    jobs.iter().try_for_each(|&(format, _, prefix)| inputs.check(format, prefix))?;
    let mut written = Vec::new();
    for (format, processes, prefix) in jobs {
        written.extend(write(format, source, processes, prefix, options)?);
    }
    Ok(written)
}

/// Stands for every suffix of a CSV set, of which a process names only one file.
const ANY: &str = "*.csv";

/// The files that are being read, by their real paths.
struct InputNames<'a>(HashMap<PathBuf, &'a Path>);

impl InputNames<'_> {
    fn of(source: &dyn Source) -> InputNames<'_> {
        let mut names = HashMap::new();
        for Process { file, .. } in &source.catalog().processes {
            for path in [in_real_folder(file)].into_iter().chain(file.canonicalize()) {
                names.extend(csv::prefix_of(&path).map(|set| (Prefix(set).file(ANY), &**file)));
                names.insert(path, file);
            }
        }
        InputNames(names)
    }

    /// Refuses to write over one.
    fn check(&self, format: Format, prefix: &Prefix) -> Result<()> {
        let output = match format {
            Format::Csv => prefix.file(ANY),
            Format::Json => prefix.file("results.json"),
            Format::Rocpd => prefix.file("results.db"),
            _ => return Ok(()),
        };
        let input = self.0.get(&in_real_folder(&output));
        input.map_or(Ok(()), |input| Err(Error::new(input, IS_INPUT)))
    }
}

impl Layout {
    /// Whether all processes go into the same files.
    pub fn is_shared(self, format: Format) -> bool {
        match format {
            Format::Statistics | Format::Json | Format::Rocpd => false,
            Format::Csv => self == Layout::Rocpd,
            Format::Perfetto | Format::Otf2 => self != Layout::Rocprofv3,
            Format::Parquet => true,
        }
    }
}

fn write(
    format: Format,
    source: &dyn Source,
    processes: &[&Process],
    prefix: &Prefix,
    options: &Options,
) -> Result<Vec<PathBuf>> {
    match format {
        Format::Csv if options.layout == Layout::Rocpd => {
            csv::write_converted(source, processes, prefix, options)
        }
        Format::Csv => csv::write(source, processes[0], prefix, options),
        Format::Statistics => csv::write_statistics(source, processes[0], prefix, options),
        Format::Json => Ok(vec![json::write(source, processes[0], prefix, options)?]),
        Format::Perfetto => perfetto::write(source, processes, prefix, options),
        Format::Otf2 => otf2::write(source, processes, prefix, options),
        Format::Rocpd => Ok(vec![rocpd::write(source, processes[0], prefix, options)?]),
        Format::Parquet => {
            let (path, tables) = (prefix.file("results.parquet"), parquet::Tables::all());
            let rank = processes[0].rank.filter(|_| options.has_other_ranks);
            let part = rank.map(|rank| rank.index);
            Ok(vec![parquet::write_as(part, source, &path, tables, options.naming)?])
        }
    }
}
