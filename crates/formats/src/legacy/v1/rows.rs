//! The rows of rocprof's tables, which its CSV and its timeline show too.

use super::Detail;
use crate::legacy::records::{Column, Dispatch, Record, RecordKind};
use crate::legacy::sheet::Cell;
use crate::legacy::{Layer, Part, Parts};

/// The numbers of the timeline's sections.
const MARKERS: u64 = 0;
const COPIES: u64 = 1;
const FIRST_GPU: u64 = 6;

pub fn section_of(layer: Layer) -> u64 {
    if layer == Layer::Hip { 2 } else { 3 }
}

/// One of the tables of rocprof's database.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Table {
    Kern,
    Hip,
    Hsa,
    Copy,
    Ops,
    Roctx,
}

impl Table {
    pub fn name(self) -> &'static str {
        ["KERN", "HIP", "HSA", "COPY", "OPS", "rocTX"][self as usize]
    }

    /// Of its section in the timeline. Each GPU has a section of its own.
    pub fn heading(self) -> &'static str {
        ["", "CPU HIP API", "CPU HSA API", "COPY", "", "Markers and Ranges"][self as usize]
    }
}

const KERN: &str = "Index KernelName gpu-id queue-id queue-index pid tid grd wgr lds scr arch_vgpr \
                    accum_vgpr sgpr wave_size sig obj";
const TIMES: [&str; 5] = ["DispatchNs", "BeginNs", "EndNs", "CompleteNs", "DurationNs"];
const CALL: &str = "BeginNs EndNs pid tid Name args Index Data __section __lane DurationNs";
const HSA_COPY: &str = "BeginNs EndNs Name pid tid Index Data __section __lane DurationNs";
const OPS: &str = "BeginNs EndNs dev-id queue-id Name pid tid roctx-range stream-id Index Data \
                   __section __lane DurationNs";
const ROCTX: &str = "BeginNs EndNs pid tid Name Index __section __lane";

/// One event, as a row of its table.
pub struct Row<'a> {
    pub table: Table,
    pub name: &'a str,
    /// Its section of the timeline, and its lane in that.
    pub lane: [u64; 2],
    pub cells: Vec<Cell<'a>>,
}

/// Makes the row of each event.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub columns: &'a [Column],
    pub parts: Parts,
    pub detail: Detail,
}

impl<'a> Rows<'a> {
    pub fn titles(self, table: Table) -> Vec<&'a str> {
        let titles = match table {
            Table::Kern => {
                let counters = self.columns.iter().map(|column| column.name.as_str());
                let times = TIMES.into_iter().take(self.times());
                return KERN.split(' ').chain(counters).chain(times).collect();
            }
            Table::Hip | Table::Hsa => CALL,
            Table::Copy if self.parts.contains(Part::HsaCopies) => HSA_COPY,
            Table::Copy | Table::Ops => OPS,
            Table::Roctx => ROCTX,
        };
        titles.split(' ').collect()
    }

    fn times(self) -> usize {
        [0, 4, 5][self.detail as usize]
    }

    pub fn of(self, record: &Record) -> Row<'_> {
        let name = record.name.as_str();
        let thread = record.thread.unwrap_or(0);
        let [start, end, pid, nanos] =
            [record.start, record.end, record.pid, record.nanos()].map(Cell::from);
        let [tid, index] = [record.thread, record.correlation].map(Cell::from);
        let (table, name, lane, mut cells) = match &record.what {
            RecordKind::Kernel(dispatch) => {
                let cells = self.kernel(record, dispatch);
                return Row { table: Table::Kern, name, lane: gpu_lane(record), cells };
            }
            RecordKind::Copy { bytes } if !self.parts.contains(Part::HsaCopies) => {
                let lane = [COPIES, gpu_lane(record)[1]];
                return operation(Table::Copy, record, lane, "", (*bytes).into());
            }
            RecordKind::Copy { bytes } => {
                let name = "async-copy";
                let cells = vec![start, end, Cell::Text(name), pid, tid, index, (*bytes).into()];
                (Table::Copy, name, [COPIES, thread], cells)
            }
            RecordKind::Call { layer, arguments } => {
                let [function, arguments, data] = [name, arguments, ""].map(Cell::Text);
                let cells = vec![start, end, pid, tid, function, arguments, index, data];
                let table = if *layer == Layer::Hip { Table::Hip } else { Table::Hsa };
                (table, name, [section_of(*layer), thread], cells)
            }
            marker => {
                // A mark lasts 1 ns. Ranges that need not nest share lane 0.
                let end = record.end.max(record.start.saturating_add(1)).into();
                let lane =
                    if let RecordKind::Range { is_pushed: false } = marker { 0 } else { thread };
                let cells = vec![start, end, pid, tid, Cell::Label(name), index];
                (Table::Roctx, name, [MARKERS, lane], cells)
            }
        };
        cells.extend(lane.map(Cell::from));
        cells.extend((table != Table::Roctx).then_some(nanos));
        Row { table, name, lane, cells }
    }

    /// A kernel's second row, which ties it to its call.
    pub fn operation(self, record: &Record) -> Option<Row<'_>> {
        let RecordKind::Kernel(dispatch) = &record.what else { return None };
        let row =
            || operation(Table::Ops, record, gpu_lane(record), &dispatch.range, Cell::Text(""));
        self.parts.contains(Part::HipWork).then(row)
    }

    fn kernel<'r>(self, record: &'r Record, dispatch: &Dispatch) -> Vec<Cell<'r>> {
        let mut cells = vec![dispatch.index.into(), Cell::Label(&record.name)];
        let place = [record.gpu, queue(record), Some(dispatch.queue_index)];
        let sizes =
            place.into_iter().chain([Some(record.pid), record.thread]).chain(dispatch.sizes);
        cells.extend(sizes.map(Cell::from));
        // rocprof too shows no signal, since ROCm 5.
        cells.extend([Cell::Address(0), dispatch.descriptor.map_or(Cell::Unknown, Cell::Address)]);
        for (at, column) in self.columns.iter().enumerate() {
            let decimals = (self.detail != Detail::Stats && !column.is_count).then_some(10);
            let value = dispatch.values.get(at).copied().flatten();
            cells.push(value.map_or(Cell::Unknown, |value| Cell::Real(value, decimals)));
        }
        let launch = Cell::from(record.launch.map(|launch| launch.start));
        let times = [record.start, record.end, record.end, record.nanos()].map(Cell::from);
        cells.extend([launch].into_iter().chain(times).take(self.times()));
        cells
    }
}

fn operation<'a>(
    table: Table,
    record: &'a Record,
    lane: [u64; 2],
    range: &'a str,
    data: Cell<'a>,
) -> Row<'a> {
    let Record { name, .. } = record;
    let mut cells = vec![record.start.into(), record.end.into(), record.gpu.into()];
    cells.extend([queue(record).into(), Cell::Text(name), record.pid.into(), record.thread.into()]);
    cells.extend([Cell::Text(range), record.stream.into(), record.correlation.into(), data]);
    cells.extend([lane[0], lane[1], record.nanos()].map(Cell::from));
    Row { table, name, lane, cells }
}

/// rocprof counts them from 0.
fn queue(record: &Record) -> Option<u64> {
    record.queue.map(|queue| queue.saturating_sub(1))
}

fn gpu_lane(record: &Record) -> [u64; 2] {
    [FIRST_GPU + record.gpu.unwrap_or(0), record.stream.or(record.queue).unwrap_or(0)]
}
