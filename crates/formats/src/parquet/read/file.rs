//! The rows of one Parquet file, whoever saved it last.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use flate2::CrcWriter;
use parquet::basic::Compression::{GZIP, SNAPPY, UNCOMPRESSED, ZSTD};
use parquet::errors::ParquetError;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::statistics::Statistics;
use wavetap_model::{At, Error, Result};

use super::column::ColumnCells;
use crate::input::gather::Names;
use crate::parquet::Table;
use crate::parquet::columns::{Cell, Column};
use crate::parquet::layout::{CHECKSUM, CREATOR};

const BATCH_ROWS: usize = 1024;

pub const NEXT_STEP: &str = "Copy the data set again, or convert the trace again";

pub struct TableFile<'a> {
    path: &'a Path,
    reader: SerializedFileReader<File>,
    columns: Vec<Column>,
    /// Where each of the table's columns is in the file, if it is read.
    places: Vec<Option<usize>>,
}

impl<'a> TableFile<'a> {
    pub fn open(path: &'a Path, table: Table) -> Result<TableFile<'a>> {
        let file = File::open(path).at(path)?;
        let reader = guarded(path, || SerializedFileReader::new(file))?;
        let (columns, _) = table.columns();
        let stored = reader.metadata().file_metadata().schema_descr().columns();
        let place = |column: &Column| {
            let is_it =
                |name: &[String]| matches!(name, [name] if name.eq_ignore_ascii_case(&column.name));
            match stored.iter().position(|it| is_it(it.path().parts())) {
                None if column.is_read && !column.is_optional => {
                    let (name, table) = (&column.name, table.name());
                    let cause =
                        format!("this has no column {name}, so it is not a file of {table}");
                    Err(Error::new(path, format!("{cause}. Move it out of the data set")))
                }
                place => Ok(place.filter(|_| column.is_read)),
            }
        };
        let places = columns.iter().map(place).collect::<Result<_>>()?;
        Ok(TableFile { path, reader, columns, places })
    }

    /// The last `count` columns are then null.
    pub fn leaving_out(mut self, count: usize) -> TableFile<'a> {
        self.places.iter_mut().rev().take(count).for_each(|place| *place = None);
        self
    }

    /// How many rows each process has. Only a file that mixes processes has to be read for that.
    pub fn census(&self) -> Result<BTreeMap<i64, u64>> {
        let mut counts = BTreeMap::<i64, u64>::new();
        let mut add = |process, rows: u64| {
            let count = counts.entry(process).or_default();
            *count = count.saturating_add(rows);
        };
        for (number, group) in self.reader.metadata().row_groups().iter().enumerate() {
            match self.only_process(group) {
                Some(process) => add(process, group.num_rows().try_into().unwrap_or(0)),
                None => self.group(number, 1, &mut |process, _| {
                    add(process, 1);
                    Ok(())
                })?,
            }
        }
        Ok(counts)
    }

    /// Gives `see` the process and the cells of each row: of one process, or of all.
    pub fn rows(
        &self,
        of: Option<i64>,
        mut see: impl FnMut(i64, &[Cell]) -> Result<()>,
    ) -> Result<()> {
        self.check_sum()?;
        let is_wanted = |process| of.is_none_or(|wanted| wanted == process);
        for (number, group) in self.reader.metadata().row_groups().iter().enumerate() {
            if self.only_process(group).is_none_or(is_wanted) {
                self.group(number, self.columns.len(), &mut |process, cells| {
                    if is_wanted(process) { see(process, cells) } else { Ok(()) }
                })?;
            }
        }
        Ok(())
    }

    fn only_process(&self, group: &RowGroupMetaData) -> Option<i64> {
        let Statistics::Int64(all) = group.columns().get(self.places[0]?)?.statistics()? else {
            return None;
        };
        all.min_opt().copied().filter(|_| all.min_opt() == all.max_opt())
    }

    /// Reads the first `width` columns of a row group.
    fn group(
        &self,
        number: usize,
        width: usize,
        see: &mut dyn FnMut(i64, &[Cell]) -> Result<()>,
    ) -> Result<()> {
        let group = self.reader.metadata().row_group(number);
        let is_known = |codec| matches!(codec, SNAPPY | ZSTD(_) | GZIP(_) | UNCOMPRESSED);
        if !group.columns().iter().all(|column| is_known(column.compression())) {
            let cause = "wavetap lacks this file's codec. Save it with snappy, zstd or gzip";
            return Err(Error::new(self.path, cause));
        }
        let mut readers = guarded(self.path, || self.readers(number, width))?;
        let mut left = usize::try_from(group.num_rows()).unwrap_or(usize::MAX);
        let (mut cells, mut names) =
            (vec![Cell::Null; left.min(BATCH_ROWS) * width], Names::default());
        while left > 0 {
            let batch = &mut cells[..left.min(BATCH_ROWS) * width];
            guarded(self.path, || {
                readers.iter_mut().try_for_each(|(at, reader)| {
                    reader.fill(batch[*at..].iter_mut().step_by(width), &mut names)
                })
            })?;
            for row in batch.chunks(width) {
                let Cell::Integer(process) = row[0] else {
                    return Err(bad_cell(self.path, "process_id"));
                };
                see(process, row)?;
            }
            left = left.saturating_sub(BATCH_ROWS);
        }
        Ok(())
    }

    fn readers(
        &self,
        group: usize,
        width: usize,
    ) -> Result<Vec<(usize, ColumnCells)>, ParquetError> {
        let (group, mut readers) = (self.reader.get_row_group(group)?, Vec::new());
        for (at, (column, place)) in self.columns.iter().zip(&self.places).enumerate().take(width) {
            if let Some(place) = *place {
                readers.push((at, ColumnCells::new(&*group, place, column)?));
            }
        }
        Ok(readers)
    }

    /// Pages have no checksums of their own, and a flipped bit would be just another time.
    fn check_sum(&self) -> Result<()> {
        let about = self.reader.metadata().file_metadata();
        let stored = about.key_value_metadata().into_iter().flatten().find(|it| it.key == CHECKSUM);
        let stored = stored.and_then(|it| it.value.as_ref()?.split_once(' '));
        // Other programs may carry it over into a file of their own.
        let is_ours = about.created_by().is_some_and(|by| by.starts_with(CREATOR));
        let Some((bytes, sum)) = stored.filter(|_| is_ours) else { return Ok(()) };
        let pages = File::open(self.path).at(self.path)?.take(bytes.parse().unwrap_or(0));
        let mut summed = CrcWriter::new(io::sink());
        io::copy(&mut BufReader::with_capacity(1 << 16, pages), &mut summed).at(self.path)?;
        if summed.crc().sum().to_string() == sum {
            return Ok(());
        }
        Err(Error::new(self.path, format!("this file is damaged: its checksum fails. {NEXT_STEP}")))
    }
}

pub fn bad_cell(path: &Path, column: &str) -> Error {
    let cause = format!("a row's {column} is missing, rounded or not valid. {NEXT_STEP}");
    Error::new(path, cause)
}

/// The library asserts some of what a damaged file can make untrue.
fn guarded<T>(path: &Path, read: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
    let cause = match catch_unwind(AssertUnwindSafe(read)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(ParquetError::General(cause) | ParquetError::EOF(cause))) => cause,
        Ok(Err(other)) => other.to_string(),
        Err(_) => "it contradicts itself".into(),
    };
    Err(Error::new(path, format!("this can't be read as a table ({cause}). {NEXT_STEP}")))
}
