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
use wavetap_model::{At, Error, Result, Span};

use super::column::ColumnCells;
use crate::input::gather::Names;
use crate::parquet::Table;
use crate::parquet::columns::{Cell, Column};
use crate::parquet::layout::{CHECKSUM, CREATOR};

const BATCH_ROWS: usize = 1024;

pub const NEXT_STEP: &str = "Copy the data set again, or convert the trace again";

/// A file of one table, open for reading.
pub struct TableFile<'a> {
    path: &'a Path,
    reader: SerializedFileReader<File>,
    columns: Vec<Column>,
    /// Where each of the table's columns is in the file, if it is read.
    positions: Vec<Option<usize>>,
    /// Which columns have the start and the end of an event. Both are one for an instant.
    times: Option<[usize; 2]>,
}

impl<'a> TableFile<'a> {
    pub fn open(path: &'a Path, table: Table) -> Result<TableFile<'a>> {
        let file = File::open(path).at(path)?;
        let reader = guarded(path, || SerializedFileReader::new(file))?;
        let (columns, _) = table.columns();
        let stored = reader.metadata().file_metadata().schema_descr().columns();
        let locate = |column: &Column| {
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
        let positions = columns.iter().map(locate).collect::<Result<_>>()?;
        let position = |name| columns.iter().position(|column| column.name == name);
        let start = position("start_ns").filter(|_| table.kind().is_some());
        let times = start.map(|start| [start, position("end_ns").unwrap_or(start)]);
        Ok(TableFile { path, reader, columns, positions, times })
    }

    /// The last `count` columns are then null.
    pub fn leaving_out(mut self, count: usize) -> TableFile<'a> {
        self.positions.iter_mut().rev().take(count).for_each(|place| *place = None);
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

    /// Gives `see` the process and the cells of each row: of one process, or of all. It skips the
    /// row groups and rows that do not touch `span`.
    pub fn rows(
        &self,
        of: Option<i64>,
        span: Span,
        mut see: impl FnMut(i64, &[Cell]) -> Result<()>,
    ) -> Result<()> {
        let is_wanted = |process| of.is_none_or(|wanted| wanted == process);
        // A kernel that has no times is at 0, and the statistics leave it out.
        let is_inside = |times: Option<Span>| times.is_none_or(|times| times.touches(span));
        for (number, group) in self.reader.metadata().row_groups().iter().enumerate() {
            if self.only_process(group).is_none_or(is_wanted)
                && (span.start.0 == 0 || is_inside(self.bounds(group)))
            {
                self.group(number, self.columns.len(), &mut |process, cells| {
                    let is_kept = is_wanted(process) && is_inside(self.span(cells));
                    if is_kept { see(process, cells) } else { Ok(()) }
                })?;
            }
        }
        Ok(())
    }

    /// From the start of a process's first timed row to the end of its last.
    pub fn extent(&self, of: i64) -> Result<Option<Span>> {
        let mut extent = None::<Span>;
        let mut add =
            |span: Option<Span>| extent = extent.into_iter().chain(span).reduce(Span::union);
        for (number, group) in self.reader.metadata().row_groups().iter().enumerate() {
            match self.only_process(group).zip(self.bounds(group)) {
                Some((process, bounds)) => add(Some(bounds).filter(|_| process == of)),
                None => self.group(number, self.columns.len(), &mut |process, cells| {
                    add(self.span(cells).filter(|_| process == of));
                    Ok(())
                })?,
            }
        }
        Ok(extent)
    }

    fn span(&self, cells: &[Cell]) -> Option<Span> {
        let [start, end] = self.times?.map(|column| &cells[column]);
        let (&Cell::Integer(start), &Cell::Integer(end)) = (start, end) else { return None };
        Some(Span::new(start.cast_unsigned(), end.cast_unsigned()))
    }

    /// The times of all the rows of a group, if its statistics have them.
    fn bounds(&self, group: &RowGroupMetaData) -> Option<Span> {
        let [starts, ends] = self.times?.map(|column| self.range(group, column));
        let (least_start, most_start) = starts?;
        let most = most_start.max(ends?.1);
        Some(Span::new(least_start.try_into().ok()?, most.try_into().ok()?))
    }

    fn only_process(&self, group: &RowGroupMetaData) -> Option<i64> {
        self.range(group, 0).filter(|(least, most)| least == most).map(|(process, _)| process)
    }

    /// The least and the greatest value of a column in a group.
    fn range(&self, group: &RowGroupMetaData, column: usize) -> Option<(i64, i64)> {
        let Statistics::Int64(all) = group.columns().get(self.positions[column]?)?.statistics()?
        else {
            return None;
        };
        all.min_opt().copied().zip(all.max_opt().copied())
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
        let group = self.reader.get_row_group(group)?;
        let mut readers = Vec::new();
        for (at, (column, place)) in
            self.columns.iter().zip(&self.positions).enumerate().take(width)
        {
            if let Some(place) = *place {
                readers.push((at, ColumnCells::new(&*group, place, column)?));
            }
        }
        Ok(readers)
    }

    pub fn is_ours(&self) -> bool {
        self.reader
            .metadata()
            .file_metadata()
            .created_by()
            .is_some_and(|by| by.starts_with(CREATOR))
    }

    /// Pages have no checksums of their own, and a flipped bit would be just another time.
    pub fn checked(self) -> Result<TableFile<'a>> {
        let about = self.reader.metadata().file_metadata();
        let stored = about.key_value_metadata().into_iter().flatten().find(|it| it.key == CHECKSUM);
        let stored = stored.and_then(|it| it.value.as_ref()?.split_once(' '));
        // Other programs may carry it over into a file of their own.
        let Some((bytes, sum)) = stored.filter(|_| self.is_ours()) else { return Ok(self) };
        let pages = File::open(self.path).at(self.path)?.take(bytes.parse().unwrap_or(0));
        let mut summed = CrcWriter::new(io::sink());
        io::copy(&mut BufReader::with_capacity(1 << 16, pages), &mut summed).at(self.path)?;
        if summed.crc().sum().to_string() == sum {
            return Ok(self);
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
