//! The cells of one column, in whichever type it was saved.

use parquet::basic::{ConvertedType, LogicalType};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::RowGroupReader;

use crate::input::gather::Names;
use crate::parquet::columns::{Cell, Column, Type};

/// A float holds every integer below this.
const EXACT: f64 = (1u64 << 53) as f64;

/// Reads one column of one row group.
pub struct ColumnCells {
    reader: ColumnReader,
    of: Type,
    is_unsigned: bool,
}

impl ColumnCells {
    pub fn new(group: &dyn RowGroupReader, place: usize, column: &Column) -> Result<ColumnCells> {
        use LogicalType::{Enum, Integer, Json, String, Unknown};
        let chunk = group.metadata().column(place);
        let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
        if start < 0 || chunk.compressed_size() < 0 {
            return Err(ParquetError::General(format!("{} lies outside it", column.name)));
        }
        let stored = chunk.column_descr();
        // The numbers of a time stamp or a decimal would be in another unit.
        if !matches!(
            stored.logical_type_ref(),
            None | Some(Integer(_) | String | Enum | Json | Unknown)
        ) {
            return Err(ParquetError::General(format!("{} has another type", column.name)));
        }
        let is_unsigned = stored.converted_type() == ConvertedType::UINT_32;
        Ok(ColumnCells { reader: group.get_column_reader(place)?, of: column.of, is_unsigned })
    }

    pub fn fill<'a>(&mut self, cells: impl Cells<'a>, names: &mut Names) -> Result<()> {
        let is_real = self.of == Type::Real;
        let integer =
            |value: i64| if is_real { Cell::Real(value as f64) } else { Cell::Integer(value) };
        let real = |value: f64| match !is_real && value.abs() < EXACT && value.fract() == 0.0 {
            true => Cell::Integer(value as i64),
            false => Cell::Real(value),
        };
        match &mut self.reader {
            ColumnReader::Int64ColumnReader(it) => fill(it, cells, integer),
            ColumnReader::Int32ColumnReader(it) if self.is_unsigned => {
                fill(it, cells, |value| integer((value as u32).into()))
            }
            ColumnReader::Int32ColumnReader(it) => fill(it, cells, |value| integer(value.into())),
            ColumnReader::BoolColumnReader(it) => fill(it, cells, |flag| integer(flag.into())),
            ColumnReader::DoubleColumnReader(it) => fill(it, cells, real),
            ColumnReader::ByteArrayColumnReader(it) => {
                fill(it, cells, |text| Cell::Text(names.of_bytes(text.data())))
            }
            _ => Err(ParquetError::General("a column has another type".into())),
        }
    }
}

/// The places that the next values of a column are read into.
pub trait Cells<'a>: ExactSizeIterator<Item = &'a mut Cell> {}

impl<'a, T: ExactSizeIterator<Item = &'a mut Cell>> Cells<'a> for T {}

fn fill<'a, T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    cells: impl Cells<'a>,
    mut cell_of: impl FnMut(T::T) -> Cell,
) -> Result<()> {
    let mut levels = Vec::new();
    let mut values = Vec::with_capacity(cells.len());
    let (rows, ..) = reader.read_records(cells.len(), Some(&mut levels), None, &mut values)?;
    if rows != cells.len() {
        return Err(ParquetError::General("a column ends too soon".into()));
    }
    let mut values = values.into_iter();
    for (row, cell) in cells.enumerate() {
        // A column that can't be null has no levels.
        let value = if levels.get(row) == Some(&0) { None } else { values.next() };
        *cell = value.map_or(Cell::Null, &mut cell_of);
    }
    Ok(())
}
