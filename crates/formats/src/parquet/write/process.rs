//! The files of one process.
//!
//! Calls and ranges are sorted by time, and get their ids and enclosing ranges in one walk. The
//! other events meet their calls in a sort by correlation, and are then sorted by time themselves.

use std::collections::btree_map::{BTreeMap, Entry};
use std::mem;
use std::path::PathBuf;

use bytemuck::{Pod, Zeroable};
use foldhash::HashMap;
use wavetap_model::*;
use wavetap_spill::Sorter;

use super::Writer;
use super::file::TableFile;
use crate::parquet::columns::Columns;
use crate::parquet::packer::Packer;
use crate::parquet::rows::{CountRow, KernelRow, Named, ProcessRow};
use crate::parquet::{Table, Tables};

/// Of an id, below those of its part. Two million parts then fit the 53 bits of a float.
const ROW_BITS: u32 = 32;

/// The next id of each table, in one part.
pub struct Ids {
    first: i64,
    taken: [i64; Tables::variant_count() as usize],
}

impl Ids {
    pub fn of_part(part: u32) -> Ids {
        Ids { first: i64::from(part) << ROW_BITS, taken: Default::default() }
    }

    fn peek(&self, table: Table) -> i64 {
        self.first + self.taken[table as usize]
    }

    fn next(&mut self, table: Table) -> i64 {
        self.taken[table as usize] += 1;
        self.peek(table) - 1
    }
}

/// Follows a packed call or range.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Frame {
    thread: u64,
    correlation: u64,
}

/// Follows any other packed event.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Work {
    table: u64,
    start: u64,
    launch: Launch,
}

/// The ids of a call and of its range.
type Launch = [i64; 2];
const NO_ID: i64 = -1;

/// Of those that start together, ranges come before calls.
const RANGE: u64 = 0;
const CALL: u64 = 1;
const WORK: u64 = 2;

#[derive(Default)]
struct Sorts {
    /// By start, and from the longest.
    frames: Sorter<3>,
    /// By correlation.
    meeting: Sorter<2>,
    /// By table and start.
    work: Sorter<2>,
}

pub struct ProcessFiles<'a> {
    tables: Tables,
    naming: Naming,
    /// With a table's name as its extension, this is the path of that table's file.
    stem: PathBuf,
    ids: &'a mut Ids,
    id: i64,
    packer: Packer,
    open: BTreeMap<Table, TableFile>,
    closed: BTreeMap<Table, PathBuf>,
}

impl<'a> ProcessFiles<'a> {
    pub fn new(writer: &Writer, stem: PathBuf, ids: &'a mut Ids) -> ProcessFiles<'a> {
        let (id, mut packer) = (ids.next(Table::Processes), Packer::default());
        packer.symbols.first = ids.peek(Table::Symbols);
        packer.counters.first = ids.peek(Table::CounterDefinitions);
        let (open, closed) = Default::default();
        let Writer { mut tables, naming, .. } = *writer;
        // A kernel's counters are packed behind it.
        if tables.contains(Table::Counters) {
            tables |= Table::Kernels;
        }
        ProcessFiles { tables, naming, stem, ids, id, packer, open, closed }
    }

    /// Gives the file of each table that has rows, with the process's own last.
    pub fn write(
        mut self,
        source: &dyn Source,
        process: &Process,
    ) -> Result<BTreeMap<Table, PathBuf>> {
        let mut sorts = Sorts::default();
        // Kernels' names are the longest, and so have first call on the packer's dictionary.
        let (all, frames) = (kinds(self.tables), Kind::Marker | Kind::Call | Kind::Detail);
        for kinds in [all - frames, all & frames].into_iter().filter(|kinds| !kinds.is_empty()) {
            source.read(process.id, kinds, &mut |events| {
                events.iter().try_for_each(|event| self.gather(event, &mut sorts))
            })?;
        }
        self.walk(sorts.frames, &mut sorts.meeting)?;
        self.close()?;
        meet(sorts.meeting, &mut sorts.work)?;
        self.work(sorts.work)?;
        self.catalog(process)?;
        self.close()?;
        if self.ids.taken.iter().any(|&rows| rows > 1 << ROW_BITS) {
            let cause = "a table has too many rows for one process. Convert it in time windows";
            return Err(Error::new(&process.file, cause));
        }
        Ok(self.closed)
    }

    fn gather(&mut self, event: &Event, sorts: &mut Sorts) -> Result<()> {
        let (out, span) = (&mut self.packer, event.span());
        out.bytes.clear();
        let mut frame = |out: &mut Packer, what, thread: Tid, correlation: Correlation| {
            let frame = Frame { thread: thread.0.into(), correlation: correlation.0 };
            out.bytes.extend(bytemuck::bytes_of(&frame));
            sorts.frames.push([span.start.0, what, !span.end.0], &out.bytes)
        };
        let (table, correlation) = match event {
            Event::Marker(it) => return frame(packed(out, it), RANGE, it.thread, it.correlation),
            Event::Call(it) => return frame(packed(out, it), CALL, it.thread, it.correlation),
            Event::Kernel(it) => {
                KernelRow::new(it, self.naming).pack(out);
                it.counters.iter().for_each(|value| value.pack(out));
                (Table::Kernels, it.origin.correlation)
            }
            Event::Transfer(it) => row(out, it, Table::Copies, it.origin.correlation),
            Event::Allocation(it) => row(out, it, Table::Allocations, it.origin.correlation),
            Event::Graph(it) => row(out, it, Table::GraphSteps, it.origin.correlation),
            Event::GraphLaunch(it) => row(out, it, Table::GraphLaunches, it.origin.correlation),
            Event::Barrier(it) => row(out, it, Table::Barriers, it.origin.correlation),
            Event::Paging(it) => row(out, it, Table::Paging, None),
            Event::Reading(it) => row(out, it, Table::Readings, None),
            Event::Sample(it) => row(out, it, Table::Samples, it.correlation),
        };
        let work = Work { table: table as u64, start: span.start.0, launch: [NO_ID; 2] };
        out.bytes.extend(bytemuck::bytes_of(&work));
        match correlation {
            Some(correlation) => sorts.meeting.push([correlation.0, WORK], &out.bytes),
            None => sorts.work.push([work.table, work.start], &out.bytes),
        }
    }

    /// What a thread begins is in the range that it began last, of those that have not ended.
    fn walk(&mut self, frames: Sorter<3>, meeting: &mut Sorter<2>) -> Result<()> {
        let mut frames = frames.finish()?;
        // The end and the id of each thread's ranges.
        let mut threads = HashMap::<u64, Vec<(u64, i64)>>::default();
        while let Some(([start, what, from_last], record)) = frames.pop()? {
            let (mut packed, Frame { thread, correlation }) = split(record);
            let open = threads.entry(thread).or_default();
            while open.pop_if(|(end, _)| *end <= start).is_some() {}
            let range = open.last().map(|&(_, id)| id);
            let table = if what == RANGE { Table::Ranges } else { Table::Calls };
            let id = self.ids.next(table);
            self.push(table, &[Some(self.id), Some(id), range], &mut packed)?;
            if what == RANGE {
                // Those that end sooner can't be innermost again.
                while open.pop_if(|(end, _)| *end <= !from_last).is_some() {}
                open.push((!from_last, id));
            } else {
                meeting
                    .push([correlation, CALL], bytemuck::bytes_of(&[id, range.unwrap_or(NO_ID)]))?;
            }
        }
        Ok(())
    }

    fn work(&mut self, work: Sorter<2>) -> Result<()> {
        let (mut work, tables) = (work.finish()?, Vec::from_iter(Tables::all()));
        while let Some((_, record)) = work.pop()? {
            let (mut packed, Work { table, launch, .. }) = split(record);
            let table = tables[table as usize];
            let [call, range] = launch.map(|id| (id != NO_ID).then_some(id));
            let keys = [Some(self.id), Some(self.ids.next(table)), call, range];
            self.push(table, &keys, &mut packed)?;
            while !packed.is_empty() {
                self.push(Table::Counters, &keys, &mut packed)?;
            }
        }
        Ok(())
    }

    fn catalog(&mut self, process: &Process) -> Result<()> {
        for symbol in mem::take(&mut self.packer.symbols.all) {
            self.put(Table::Symbols, &*symbol)?;
        }
        for counter in mem::take(&mut self.packer.counters.all) {
            self.put(Table::CounterDefinitions, &*counter)?;
        }
        process.devices.iter().try_for_each(|device| self.put(Table::Devices, device))?;
        process.code_objects.iter().try_for_each(|code| self.put(Table::CodeObjects, code))?;
        for (&id, name) in &process.thread_names {
            self.put(Table::Threads, &Named { id, name: name.clone() })?;
        }
        for (&id, name) in &process.stream_names {
            self.put(Table::Streams, &Named { id, name: name.clone() })?;
        }
        for (&kind, &count) in &process.counts {
            self.put(Table::Counts, &CountRow { kind, count })?;
        }
        self.put(Table::Processes, &ProcessRow::new(process))
    }

    /// For a row that needs no sorting.
    fn put(&mut self, table: Table, row: &impl Columns) -> Result<()> {
        let id = (table != Table::Processes).then(|| self.ids.next(table));
        self.packer.row(row);
        let packed = mem::take(&mut self.packer.bytes);
        self.push(table, &[Some(self.id), id], &mut &*packed)
    }

    fn push(&mut self, table: Table, keys: &[Option<i64>], packed: &mut &[u8]) -> Result<()> {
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
        file.push(keys, &self.packer, packed)
    }

    fn close(&mut self) -> Result<()> {
        for (table, file) in mem::take(&mut self.open) {
            self.closed.insert(table, file.close()?);
        }
        Ok(())
    }
}

/// What has to be read for `tables`. Ids are the same whichever are chosen.
fn kinds(tables: Tables) -> Kinds {
    let needs = |table: Table| match table {
        Table::Ranges => Kind::Marker.into(),
        Table::Calls => Kind::Marker | Kind::Call | Kind::Detail,
        Table::Symbols => Kind::Kernel.into(),
        Table::Counters | Table::Readings | Table::CounterDefinitions => {
            Kind::Kernel | Kind::Counter | Kind::Reading | Kind::Marker | Kind::Call
        }
        _ => table.kind().map_or(Kinds::new(), |kind| kind | Kind::Marker | Kind::Call),
    };
    tables.iter().flat_map(needs).collect()
}

fn packed<'a>(out: &'a mut Packer, row: &impl Columns) -> &'a mut Packer {
    row.pack(out);
    out
}

fn row<T>(out: &mut Packer, row: &impl Columns, table: Table, correlation: T) -> (Table, T) {
    row.pack(out);
    (table, correlation)
}

fn split<T: Pod>(record: &[u8]) -> (&[u8], T) {
    let (packed, tail) = record.split_at(record.len() - size_of::<T>());
    (packed, bytemuck::pod_read_unaligned(tail))
}

/// Gives each piece of work the first call that has its correlation.
fn meet(meeting: Sorter<2>, by_time: &mut Sorter<2>) -> Result<()> {
    let (mut meeting, mut call, mut bytes) = (meeting.finish()?, None, Vec::new());
    while let Some(([correlation, what], record)) = meeting.pop()? {
        call = call.filter(|&(of, _)| of == correlation);
        if what == CALL {
            // A runtime's call and the driver's call inside it may share a correlation.
            call = call.or(Some((correlation, split::<Launch>(record).1)));
            continue;
        }
        let (packed, mut work) = split::<Work>(record);
        work.launch = call.map_or(work.launch, |(_, launch)| launch);
        bytes.clear();
        bytes.extend(packed);
        bytes.extend(bytemuck::bytes_of(&work));
        by_time.push([work.table, work.start], &bytes)?;
    }
    Ok(())
}
