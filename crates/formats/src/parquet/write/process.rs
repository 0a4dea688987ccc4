//! The files of one process.

use std::collections::btree_map::{BTreeMap, Entry};
use std::mem;
use std::path::PathBuf;

use wavetap_model::{Api, Error, Event, Kind, Kinds, Naming, Process, Result, Source};

use super::Writer;
use super::file::TableFile;
use super::order::Sorts;
use crate::parquet::columns::Columns;
use crate::parquet::packer::Packer;
use crate::parquet::rows::{CountRow, Named, ProcessRow};
use crate::parquet::{OperatorRows, Table, Tables};

/// An id is the part's number and then 32 bits of the row's. Up to two million parts, it fits the
/// 53 bits of a float.
#[derive(Clone)]
pub struct Part {
    first_id: i64,
    /// Of each table, so far.
    rows: [u32; Tables::variant_count() as usize],
}

impl Part {
    pub fn new(number: u32) -> Part {
        Part { first_id: i64::from(number) << 32, rows: Default::default() }
    }

    fn next_id(&self, table: Table) -> i64 {
        self.first_id + i64::from(self.rows[table as usize])
    }
}

/// Writes one process's file of each table.
pub struct ProcessFiles<'a> {
    process: &'a Process,
    id: i64,
    part: &'a mut Part,
    tables: Tables,
    naming: Naming,
    operators: OperatorRows,
    /// With a table's name as its extension, this is the path of that table's file.
    stem: PathBuf,
    packer: Packer,
    open: BTreeMap<Table, TableFile>,
    closed: BTreeMap<Table, PathBuf>,
}

impl<'a> ProcessFiles<'a> {
    pub fn new(writer: &Writer, process: &'a Process, part: &'a mut Part, stem: PathBuf) -> Self {
        let id = part.next_id(Table::Processes);
        let mut packer = Packer::default();
        packer.symbols.first = part.next_id(Table::Symbols);
        packer.counters.first = part.next_id(Table::CounterDefinitions);
        packer.stacks.first = part.next_id(Table::Stacks);
        let Writer { mut tables, naming, operators, .. } = *writer;
        // A kernel's counters are packed behind it.
        if tables.contains(Table::Counters) {
            tables |= Table::Kernels;
        }
        let (open, closed) = Default::default();
        ProcessFiles { process, id, part, tables, naming, operators, stem, packer, open, closed }
    }

    /// Gives the file of each table that has rows, with the process's own last.
    pub fn write(mut self, source: &dyn Source) -> Result<BTreeMap<Table, PathBuf>> {
        let before = self.part.clone();
        let mut sorts = Sorts::of(self.process);
        // Kernels' names are the longest, and so have first call on the packer's dictionary.
        let all = kinds(self.tables);
        let frames = Kind::Marker | Kind::Call | Kind::Detail;
        let mut has_operators = false;
        for kinds in [all - frames, all & frames].into_iter().filter(|kinds| !kinds.is_empty()) {
            source.read(self.process.id, kinds, &mut |events| {
                let is_operator =
                    |it: &Event| matches!(it, Event::Call(it) if it.api == Api::Operator);
                has_operators = has_operators || events.iter().any(is_operator);
                events.iter().try_for_each(|event| sorts.add(event, self.naming, &mut self.packer))
            })?;
        }
        sorts.write(&mut self)?;
        if has_operators && self.tables.contains(Table::Operators) {
            let rows = (self.operators)(source, self.process, self.naming)?;
            rows.iter().try_for_each(|row| self.put(Table::Operators, row))?;
        }
        self.counts(&before)?;
        self.catalog()?;
        self.close()?;
        Ok(self.closed)
    }

    /// A reader holds these against the rows that it finds, so they must be exact.
    fn counts(&mut self, before: &Part) -> Result<()> {
        let mut counts = self.process.counts.clone();
        for table in self.tables {
            let rows = self.part.rows[table as usize] - before.rows[table as usize];
            if let Some(kind) = table.kind().filter(|kind| rows > 0 || counts.contains_key(kind)) {
                counts.entry(kind).or_default().kept = rows.into();
            }
        }
        counts
            .into_iter()
            .try_for_each(|(kind, count)| self.put(Table::Counts, &CountRow { kind, count }))
    }

    fn catalog(&mut self) -> Result<()> {
        let process = self.process;
        for symbol in mem::take(&mut self.packer.symbols.all) {
            self.put(Table::Symbols, &*symbol)?;
        }
        for counter in mem::take(&mut self.packer.counters.all) {
            self.put(Table::CounterDefinitions, &*counter)?;
        }
        for stack in mem::take(&mut self.packer.stacks.all) {
            self.put(Table::Stacks, &stack.to_vec())?;
        }
        process.devices.iter().try_for_each(|device| self.put(Table::Devices, device))?;
        process.code_objects.iter().try_for_each(|code| self.put(Table::CodeObjects, code))?;
        for (&id, name) in &process.thread_names {
            self.put(Table::Threads, &Named { id, name: name.clone() })?;
        }
        for (&id, name) in &process.stream_names {
            self.put(Table::Streams, &Named { id, name: name.clone() })?;
        }
        self.put(Table::Processes, &ProcessRow::new(process))
    }

    /// For a row that needs no sorting.
    fn put(&mut self, table: Table, row: &impl Columns) -> Result<()> {
        let number = self.number(table)?;
        self.packer.bytes.clear();
        row.pack(&mut self.packer);
        let packed = mem::take(&mut self.packer.bytes);
        self.push(table, [Some(number), None, None, None], &mut &*packed)
    }

    /// That of a table's next row, in this part.
    pub fn number(&mut self, table: Table) -> Result<u32> {
        let rows = &mut self.part.rows[table as usize];
        let cause = "a table has too many rows for one process. Convert it in time windows";
        let next = rows.checked_add(1).ok_or_else(|| Error::new(&self.process.file, cause))?;
        Ok(mem::replace(rows, next))
    }

    /// `numbers` are the row's own and those that it links to, as far as the table has these.
    pub fn push(
        &mut self,
        table: Table,
        numbers: [Option<u32>; 4],
        packed: &mut &[u8],
    ) -> Result<()> {
        let file = match self.open.entry(table) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) if self.tables.contains(table) => {
                entry.insert(TableFile::create(self.stem.with_extension(table.name()), table)?)
            }
            Entry::Vacant(_) => {
                *packed = &[];
                return Ok(());
            }
        };
        let ids = numbers.map(|number| Some(self.part.first_id + i64::from(number?)));
        file.push([Some(self.id)].into_iter().chain(ids), &self.packer, packed)
    }

    pub fn close(&mut self) -> Result<()> {
        for (table, file) in mem::take(&mut self.open) {
            self.closed.insert(table, file.close()?);
        }
        Ok(())
    }
}

/// What has to be read for `tables`. Ids are the same whichever are chosen.
fn kinds(tables: Tables) -> Kinds {
    let links = Kind::Marker | Kind::Call;
    let work = links | Kind::Kernel | Kind::Transfer | Kind::Graph;
    let needs = |table: Table| match table {
        Table::Ranges => Kind::Marker.into(),
        Table::Calls => links | Kind::Detail,
        Table::Operators => Kind::Call.into(),
        Table::Symbols => Kind::Kernel.into(),
        Table::Slices | Table::Stacks => Kind::Slice.into(),
        Table::Kernels | Table::Copies => work,
        Table::Counters | Table::Readings | Table::CounterDefinitions => {
            work | Kind::Counter | Kind::Reading
        }
        _ => table.kind().map_or(Kinds::new(), |kind| kind | links),
    };
    tables.iter().flat_map(needs).collect()
}
