//! One Parquet file, filled a row at a time.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use flate2::CrcWriter;
use parquet::basic::{self, Compression, Encoding, LogicalType, Repetition};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{ColumnPath, Type as Field};
use serde_json::json;
use wavetap_model::{At, Result};

use crate::parquet::Table;
use crate::parquet::columns::{Cell, Column, Type};
use crate::parquet::layout::{CHECKSUM, CREATOR};
use crate::parquet::packer::Packer;

/// A row group is held in memory, and ends at either of these.
const GROUP_ROWS: usize = 1 << 16;
const GROUP_TEXT_BYTES: usize = 32 << 20;

/// A file of one table, open for writing.
pub struct TableFile {
    path: PathBuf,
    writer: SerializedFileWriter<CrcWriter<File>>,
    buffers: Vec<Buffer>,
    keys: usize,
    text_bytes: usize,
}

/// One column of a row group. Only the values of its type are used.
#[derive(Default)]
struct Buffer {
    /// For each row, 0 if it is null.
    levels: Vec<i16>,
    integers: Vec<i64>,
    reals: Vec<f64>,
    texts: Vec<ByteArray>,
}

impl TableFile {
    pub fn create(path: PathBuf, table: Table) -> Result<TableFile> {
        let (columns, keys) = table.columns();
        let file = CrcWriter::new(File::create(&path).at(&path)?);
        let schema = schema(table, &columns).at(&path)?;
        let writer = SerializedFileWriter::new(file, schema, properties(&columns)).at(&path)?;
        let buffers = columns.iter().map(|_| Buffer::default()).collect();
        Ok(TableFile { path, writer, buffers, keys, text_bytes: 0 })
    }

    /// Takes as many `keys` as the table has, and the other cells off the start of `packed`.
    pub fn push(
        &mut self,
        keys: impl Iterator<Item = Option<i64>>,
        packer: &Packer,
        packed: &mut &[u8],
    ) -> Result<()> {
        let (first, rest) = self.buffers.split_at_mut(self.keys);
        for (buffer, key) in first.iter_mut().zip(keys) {
            buffer.push(key.map_or(Cell::Null, Cell::Integer), &mut self.text_bytes);
        }
        rest.iter_mut().for_each(|it| it.push(packer.unpack(packed), &mut self.text_bytes));
        if self.buffers[0].levels.len() >= GROUP_ROWS || self.text_bytes >= GROUP_TEXT_BYTES {
            self.end_group().at(&self.path)?;
        }
        Ok(())
    }

    fn end_group(&mut self) -> Result<(), ParquetError> {
        if self.buffers[0].levels.is_empty() {
            return Ok(());
        }
        let mut group = self.writer.next_row_group()?;
        for buffer in &mut self.buffers {
            let mut column = group.next_column()?.expect("each buffer has a column");
            buffer.drain_into(column.untyped())?;
            column.close()?;
        }
        self.text_bytes = 0;
        group.close().map(drop)
    }

    pub fn close(mut self) -> Result<PathBuf> {
        self.end_group().at(&self.path)?;
        self.writer.flush().at(&self.path)?;
        let bytes = self.writer.bytes_written();
        let sum = self.writer.inner().crc().sum();
        let checksum = KeyValue::new(CHECKSUM.into(), format!("{bytes} {sum}"));
        self.writer.append_key_value_metadata(checksum);
        self.writer.close().at(&self.path)?;
        Ok(self.path)
    }
}

impl Buffer {
    #[inline]
    fn push(&mut self, cell: Cell<ByteArray>, text_bytes: &mut usize) {
        self.levels.push((!matches!(cell, Cell::Null)).into());
        match cell {
            Cell::Null => {}
            Cell::Integer(value) => self.integers.push(value),
            Cell::Real(value) => self.reals.push(value),
            Cell::Text(text) => {
                *text_bytes += text.len();
                self.texts.push(text);
            }
        }
    }

    fn drain_into(&mut self, column: &mut ColumnWriter) -> Result<(), ParquetError> {
        let Buffer { levels, integers, reals, texts } = self;
        match column {
            ColumnWriter::Int64ColumnWriter(it) => it.write_batch(integers, Some(levels), None),
            ColumnWriter::DoubleColumnWriter(it) => it.write_batch(reals, Some(levels), None),
            ColumnWriter::ByteArrayColumnWriter(it) => it.write_batch(texts, Some(levels), None),
            ColumnWriter::BoolColumnWriter(it) => {
                let flags = Vec::from_iter(integers.iter().map(|&flag| flag != 0));
                it.write_batch(&flags, Some(levels), None)
            }
            _ => unreachable!("the schema has no other type"),
        }?;
        levels.clear();
        integers.clear();
        reals.clear();
        texts.clear();
        Ok(())
    }
}

fn schema(table: Table, columns: &[Column]) -> Result<Arc<Field>, ParquetError> {
    let field = |column: &Column| {
        let (physical, logical) = match column.of {
            Type::Integer => (basic::Type::INT64, None),
            Type::Real => (basic::Type::DOUBLE, None),
            Type::Flag => (basic::Type::BOOLEAN, None),
            Type::Text => (basic::Type::BYTE_ARRAY, Some(LogicalType::String)),
        };
        let repetition =
            if column.is_optional { Repetition::OPTIONAL } else { Repetition::REQUIRED };
        let field = Field::primitive_type_builder(&column.name, physical);
        field.with_logical_type(logical).with_repetition(repetition).build().map(Arc::new)
    };
    let fields = columns.iter().map(field).collect::<Result<_, _>>()?;
    Field::group_type_builder(table.name()).with_fields(fields).build().map(Arc::new)
}

fn properties(columns: &[Column]) -> Arc<WriterProperties> {
    let mut all = WriterProperties::builder()
        .set_created_by([CREATOR, env!("CARGO_PKG_VERSION")].concat())
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_offset_index_disabled(true)
        .set_dictionary_page_size_limit(GROUP_TEXT_BYTES)
        .set_key_value_metadata(Some(vec![for_pandas(columns)]));
    for column in columns.iter().filter(|column| column.of == Type::Integer) {
        let path = || ColumnPath::from(&*column.name);
        all = all
            .set_column_dictionary_enabled(path(), false)
            .set_column_encoding(path(), Encoding::DELTA_BINARY_PACKED)
            .set_column_statistics_enabled(path(), EnabledStatistics::Chunk);
    }
    all.build().into()
}

/// Without this, pandas rounds a column of integers to floats if one of them is null.
fn for_pandas(columns: &[Column]) -> KeyValue {
    let described = columns.iter().filter(|column| column.is_optional).filter_map(|column| {
        let (plain, nullable) = match column.of {
            Type::Integer => ("int64", "Int64"),
            Type::Flag => ("bool", "boolean"),
            Type::Real | Type::Text => return None,
        };
        Some(json!({ "name": column.name, "pandas_type": plain, "numpy_type": nullable }))
    });
    let all = json!({ "index_columns": [], "columns": Vec::from_iter(described) });
    KeyValue::new("pandas".into(), all.to_string())
}
