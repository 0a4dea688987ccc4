//! rocprofv2's tables, as CSV files and as lines of text.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io::Write;
use std::path::PathBuf;

use wavetap_model::{At, Result};
use wavetap_spill::Sorter;

use super::named;
use crate::legacy::records::{Column, Dispatch, Record, RecordKind, Records};
use crate::legacy::sheet::{Cell, Dialect, Sheet, publish};
use crate::legacy::{Layer, Part, Parts};
use crate::output::Prefix;
use crate::output::text::printable;

const SIZES: &str = "Grid_Size Workgroup_Size LDS_Per_Workgroup Scratch_Per_Workitem Arch_VGPR \
                     Accum_VGPR SGPR Wave_Size";
const FIRST_LAYOUT: &str = "Index KernelName gpu-id queue-id queue-index pid tid grd wgr lds scr \
                            arch_vgpr accum_vgpr sgpr wave_size";

/// What a part's file is called, what its rows start with, and the titles of their other cells.
pub fn table(part: Part) -> (&'static str, &'static str, &'static str) {
    const CALL: &str = "Function Start_Timestamp End_Timestamp Correlation_ID";
    const WORK: &str = "Operation Kernel_Name Start_Timestamp Stop_Timestamp Correlation_ID";
    const COPY: &str = "Operation Start_Timestamp Stop_Timestamp Correlation_ID";
    match part {
        Part::Dispatches => ("results_", "", ""),
        Part::HipCalls => ("hip_api_trace_", "HIP_API_DOMAIN", CALL),
        Part::HsaCalls => ("hsa_api_trace_", "HSA_API_DOMAIN", CALL),
        Part::HipWork => ("hcc_ops_trace_", "HIP_OPS_DOMAIN", WORK),
        Part::HsaCopies => ("async_copy_trace_", "HSA_OPS_DOMAIN", COPY),
        Part::Markers => ("roctx_trace_", "ROCTX_DOMAIN", "ROCTX_ID Message Timestamp"),
    }
}

struct Tables {
    columns: Vec<Column>,
    parts: Parts,
    is_first_layout: bool,
}

type Visit<'a> = dyn FnMut(Part, &[Cell]) -> Result<()> + 'a;

impl Tables {
    fn titles(&self, part: Part) -> Vec<&str> {
        let counters = self.columns.iter().map(|column| column.name.as_str());
        let words = |text: &'static str| text.split(' ');
        match part {
            Part::Dispatches if self.is_first_layout => {
                let times = words("DispatchNs BeginNs EndNs CompleteNs");
                words(FIRST_LAYOUT).chain(counters).chain(times).collect()
            }
            Part::Dispatches => (words("Dispatch_ID GPU_ID Queue_ID PID TID").chain(words(SIZES)))
                .chain(words("Kernel_Name Start_Timestamp End_Timestamp Correlation_ID"))
                .chain(counters)
                .collect(),
            _ => words("Domain").chain(words(table(part).2)).collect(),
        }
    }

    fn each(&self, records: Records, visit: &mut Visit) -> Result<()> {
        // A range has a row for its start, and one without a message for its end.
        let mut edges = Sorter::new();
        records.each(&mut |record| match record.what {
            RecordKind::Mark => edges.push_encoded([record.start], &(0u64, &record.name)),
            RecordKind::Range { .. } => {
                let id = record.correlation.unwrap_or(0);
                edges.push_encoded([record.start], &(id, &record.name))?;
                edges.push_encoded([record.end], &(id, ""))
            }
            _ => self.rows(record, visit),
        })?;
        let mut edges = edges.finish()?;
        let domain = Cell::Word(table(Part::Markers).1);
        while let Some(([time], (id, message))) = edges.pop_decoded::<(u64, String)>()? {
            visit(Part::Markers, &[domain, id.into(), text(&message), time.into()])?;
        }
        Ok(())
    }

    fn rows(&self, record: &Record, visit: &mut Visit) -> Result<()> {
        let name = Cell::Text(&record.name);
        let mut traced = |part, names: &[Cell]| {
            let times = [record.start.into(), record.end.into(), record.correlation.into()];
            let cells = || [&[Cell::Word(table(part).1)], names, &times].concat();
            if self.parts.contains(part) { visit(part, &cells()) } else { Ok(()) }
        };
        match &record.what {
            RecordKind::Call { layer: Layer::Hip, .. } => traced(Part::HipCalls, &[name]),
            RecordKind::Call { layer: Layer::Hsa, .. } => traced(Part::HsaCalls, &[name]),
            RecordKind::Kernel(dispatch) => {
                traced(Part::HipWork, &[Cell::Text("KernelExecution"), name])?;
                match self.parts.contains(Part::Dispatches) {
                    true => visit(Part::Dispatches, &self.kernel(record, dispatch)),
                    false => Ok(()),
                }
            }
            _ => {
                traced(Part::HipWork, &[name, Cell::Unknown])?;
                traced(Part::HsaCopies, &[Cell::Text("COPY")])
            }
        }
    }

    fn kernel<'a>(&self, record: &'a Record, dispatch: &Dispatch) -> Vec<Cell<'a>> {
        let value = |at| dispatch.values.get(at).copied().flatten();
        let counters = (0..self.columns.len())
            .map(|at| value(at).map_or(Cell::Unknown, |value| Cell::Real(value, Some(6))));
        let (name, gpu) = (Cell::Text(&record.name), record.gpu.into());
        let sizes =
            [Some(record.pid), record.thread].into_iter().chain(dispatch.sizes).map(Cell::from);
        if self.is_first_layout {
            let queue = record.queue.map(|queue| queue.saturating_sub(1)).into();
            let front = [dispatch.index.into(), name, gpu, queue, dispatch.queue_index.into()];
            let times = [0, record.start, record.end, 0].map(Cell::from);
            return front.into_iter().chain(sizes).chain(counters).chain(times).collect();
        }
        // rocprofv2 numbers dispatches from 0 when it counts, and otherwise from 1.
        let id = dispatch.index + u64::from(self.columns.is_empty());
        let back = [name, record.start.into(), record.end.into(), record.correlation.into()];
        [id.into(), gpu, record.queue.into()]
            .into_iter()
            .chain(sizes)
            .chain(back)
            .chain(counters)
            .collect()
    }
}

fn text(text: &str) -> Cell<'_> {
    if text.is_empty() { Cell::Unknown } else { Cell::Text(text) }
}

/// A part with no rows has no file.
pub fn write(
    records: Records,
    parts: Parts,
    is_first_layout: bool,
    prefix: &Prefix,
) -> Result<Vec<PathBuf>> {
    let tables = Tables { columns: records.columns.clone(), parts, is_first_layout };
    let create = |part| {
        let path = named(prefix, table(part).0, ".csv");
        let mut sheet = Sheet::create(path, Dialect::Rocprofv2, &tables.titles(part))?;
        if part != Part::Dispatches || is_first_layout || !tables.columns.is_empty() {
            sheet.row(&[])?;
        }
        Ok(sheet)
    };
    let mut sheets = BTreeMap::new();
    tables.each(records, &mut |part, cells| match sheets.entry(part as u8) {
        Entry::Occupied(known) => Sheet::row(known.into_mut(), cells),
        Entry::Vacant(new) => new.insert(create(part)?).row(cells),
    })?;
    publish(sheets.into_values().map(Sheet::finish).collect::<Result<Vec<_>>>()?)
}

/// Each row as `Title(value), …`, without what is unknown.
pub fn print(records: Records, parts: Parts, console: &mut dyn Write) -> Result<()> {
    let tables = Tables { columns: records.columns.clone(), parts, is_first_layout: false };
    tables.each(records, &mut |part, cells| {
        let mut items = Vec::from_iter(tables.titles(part).into_iter().zip(cells));
        if part == Part::Markers {
            items[1..].rotate_right(1);
        }
        items.retain(|(_, cell)| !matches!(cell, Cell::Unknown));
        let item = |(title, cell): (&str, &Cell)| match (part, title) {
            (Part::Dispatches, "Kernel_Name") => format!("{title}(\"{cell}\")"),
            (Part::Dispatches, "Start_Timestamp") => format!("Begin_Timestamp({cell})"),
            (_, "PID") => format!("Process_ID({cell})"),
            (_, "TID") => format!("Thread_ID({cell})"),
            (_, "Operation") => format!("Operation_Name({cell})"),
            (_, "Stop_Timestamp") => format!("End_Timestamp({cell})"),
            (_, "Message") => format!("ROCTX_Message({cell})"),
            _ => format!("{title}({cell})"),
        };
        let line = Vec::from_iter(items.into_iter().map(item)).join(", ");
        writeln!(console, "{}", printable(&line)).at("standard output".as_ref())
    })
}
