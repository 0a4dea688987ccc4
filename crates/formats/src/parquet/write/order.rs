//! Puts a process's events in order of time, and gives them ids and links.
//!
//! Calls and ranges are sorted by time, and meet their enclosing ranges in one walk. The other
//! events meet their calls in a sort by correlation, and are then sorted by time themselves.

use bytemuck::{Pod, Zeroable};
use wavetap_analysis::attribution::EnclosingRanges;
use wavetap_model::{Correlation, Event, Naming, Process, Result, Span, Tid};
use wavetap_spill::Sorter;

use super::process::ProcessFiles;
use crate::parquet::columns::Columns;
use crate::parquet::packer::Packer;
use crate::parquet::rows::KernelRow;
use crate::parquet::{Table, Tables};

/// Follows a packed call or range.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Frame {
    thread: u32,
    token: u32,
    correlation: u64,
}

/// Follows any other packed event.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Work {
    table: u32,
    token: u32,
    start: u64,
    launch: Launch,
}

/// The numbers of a call and of its range.
type Launch = [u32; 2];
const NONE: u32 = u32::MAX;

/// Orders those whose keys start alike.
const RANGE: u64 = 0;
const CALL: u64 = 1;
const WORK: u64 = 2;

/// The sorts that one process's events pass through.
pub struct Sorts {
    enclosing: EnclosingRanges,
    /// By start, and from the longest.
    frames: Sorter<3>,
    /// By correlation.
    meeting: Sorter<2>,
    /// By table and start.
    work: Sorter<2>,
}

impl Sorts {
    pub fn of(process: &Process) -> Sorts {
        let (frames, meeting, work) = Default::default();
        Sorts { enclosing: EnclosingRanges::of(process), frames, meeting, work }
    }

    pub fn add(&mut self, event: &Event, naming: Naming, out: &mut Packer) -> Result<()> {
        let (span, token) = (event.span(), self.enclosing.see(event));
        out.bytes.clear();
        let (table, thread, correlation) = pack(event, naming, out);
        if let Some((Tid(thread), Correlation(correlation))) = thread.zip(correlation) {
            out.bytes.extend(bytemuck::bytes_of(&Frame { thread, token, correlation }));
            let what = if table == Table::Ranges { RANGE } else { CALL };
            return self.frames.push([span.start.0, what, !span.end.0], &out.bytes);
        }
        let work = Work { table: table as u32, token, start: span.start.0, launch: [NONE; 2] };
        out.bytes.extend(bytemuck::bytes_of(&work));
        match correlation {
            Some(correlation) => self.meeting.push([correlation.0, WORK], &out.bytes),
            None => self.work.push([table as u64, work.start], &out.bytes),
        }
    }

    pub fn write(self, files: &mut ProcessFiles) -> Result<()> {
        let Sorts { mut enclosing, frames, mut meeting, mut work } = self;
        walk(frames, &mut enclosing, &mut meeting, files)?;
        files.close()?;
        meet(meeting, &mut work)?;
        write_work(work, &mut enclosing, files)
    }
}

/// Gives its table, its thread if it is a call or a range, and its correlation.
fn pack(
    event: &Event,
    naming: Naming,
    out: &mut Packer,
) -> (Table, Option<Tid>, Option<Correlation>) {
    macro_rules! row {
        ($row:expr, $table:ident, $thread:expr, $correlation:expr) => {{
            $row.pack(out);
            (Table::$table, $thread, $correlation)
        }};
    }
    match event {
        Event::Marker(it) => row!(it, Ranges, Some(it.thread), Some(it.correlation)),
        Event::Call(it) => row!(it, Calls, Some(it.thread), Some(it.correlation)),
        Event::Kernel(it) => {
            KernelRow::new(it, naming).pack(out);
            it.counters.iter().for_each(|value| value.pack(out));
            (Table::Kernels, None, it.origin.correlation)
        }
        Event::Transfer(it) => row!(it, Copies, None, it.origin.correlation),
        Event::Allocation(it) => row!(it, Allocations, None, it.origin.correlation),
        Event::Graph(it) => row!(it, GraphSteps, None, it.origin.correlation),
        Event::GraphLaunch(it) => row!(it, GraphLaunches, None, it.origin.correlation),
        Event::Barrier(it) => row!(it, Barriers, None, it.origin.correlation),
        Event::Paging(it) => row!(it, Paging, None, None),
        Event::Reading(it) => row!(it, Readings, None, None),
        Event::Slice(it) => row!(it, Slices, None, None),
        Event::Sample(it) => row!(it, Samples, None, it.correlation),
    }
}

fn walk(
    frames: Sorter<3>,
    enclosing: &mut EnclosingRanges,
    meeting: &mut Sorter<2>,
    files: &mut ProcessFiles,
) -> Result<()> {
    let mut frames = frames.finish()?;
    while let Some(([start, what, from_last], record)) = frames.pop()? {
        let (mut packed, Frame { thread, token, correlation }) = split(record);
        let thread = Tid(thread);
        let span = Span::new(start, !from_last);
        let table = if what == RANGE { Table::Ranges } else { Table::Calls };
        let number = files.number(table)?;
        let range = match what {
            RANGE => enclosing.range(thread, span, token, number),
            _ => enclosing.call(thread, span, token),
        };
        files.push(table, [Some(number), range, None, None], &mut packed)?;
        if what == CALL {
            meeting
                .push([correlation, CALL], bytemuck::bytes_of(&[number, range.unwrap_or(NONE)]))?;
        }
    }
    Ok(())
}

/// Gives each piece of work the first call that has its correlation.
fn meet(meeting: Sorter<2>, by_time: &mut Sorter<2>) -> Result<()> {
    let mut meeting = meeting.finish()?;
    let mut call = None;
    let mut bytes = Vec::new();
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
        by_time.push([work.table.into(), work.start], &bytes)?;
    }
    Ok(())
}

fn write_work(
    work: Sorter<2>,
    enclosing: &mut EnclosingRanges,
    files: &mut ProcessFiles,
) -> Result<()> {
    let mut work = work.finish()?;
    let tables = Vec::from_iter(Tables::all());
    while let Some((_, record)) = work.pop()? {
        let (mut packed, Work { table, token, launch, .. }) = split(record);
        let table = tables[table as usize];
        let [call, range] = launch.map(|number| (number != NONE).then_some(number));
        let numbers = [Some(files.number(table)?), call, range, enclosing.capture(token)];
        files.push(table, numbers, &mut packed)?;
        while !packed.is_empty() {
            files.push(Table::Counters, numbers, &mut packed)?;
        }
    }
    Ok(())
}

fn split<T: Pod>(record: &[u8]) -> (&[u8], T) {
    let (packed, tail) = record.split_at(record.len() - size_of::<T>());
    (packed, bytemuck::pod_read_unaligned(tail))
}
