//! Events as flat records, with each piece of work tied to the call that launched it.

use serde::{Deserialize, Serialize};
use wavetap_model::{
    Call, Counter, DeviceKind, Direction, Event, Kernel, Kind, MarkerShape, Process, Result,
    Source, Transfer,
};
use wavetap_spill::Sorter;

use super::passes::{Passes, positions};
use super::{Layer, Selection, any};
use crate::passes::PassPosition;
use crate::rocm::{LDS_BLOCK, product};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Record {
    pub what: RecordKind,
    pub name: String,
    pub start: u64,
    pub end: u64,
    pub pid: u64,
    pub thread: Option<u64>,
    pub correlation: Option<u64>,
    /// This and the rest are only for kernels and copies.
    pub launch: Option<Launch>,
    pub gpu: Option<u64>,
    /// From 1.
    pub queue: Option<u64>,
    pub stream: Option<u64>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) enum RecordKind {
    #[default]
    Mark,
    Range {
        is_pushed: bool,
    },
    Call {
        layer: Layer,
        arguments: String,
    },
    Copy {
        bytes: Option<u64>,
    },
    Kernel(Box<Dispatch>),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Launch {
    pub layer: Layer,
    pub start: u64,
    pub thread: u64,
    /// False if the call was recorded only for its time, and has no record.
    pub is_listed: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Dispatch {
    /// This and the next are from 0.
    pub index: u64,
    pub queue_index: u64,
    /// Grid, workgroup, LDS, scratch, VGPRs, accumulator VGPRs, SGPRs and wave.
    pub sizes: [Option<u64>; 8],
    pub symbol: u64,
    pub descriptor: Option<u64>,
    pub range: String,
    /// By [`Column`]. Those at the end may be left off.
    pub values: Vec<Option<f64>>,
}

impl Record {
    pub fn nanos(&self) -> u64 {
        self.end.saturating_sub(self.start)
    }
}

#[derive(Clone)]
pub(super) struct Column {
    pub name: String,
    /// Whether the hardware counts it, so that it has no fraction.
    pub is_count: bool,
}

/// The records of some processes, which may be those of several runs of one program.
pub(super) struct Records<'a> {
    /// Of counters.
    pub columns: Vec<Column>,
    selection: &'a Selection,
    /// By process and correlation, with calls in order of start and then their work.
    sorter: Sorter<3>,
    positions: Vec<PassPosition>,
}

impl<'a> Records<'a> {
    /// Only the first pass gives more than kernels.
    pub fn read(
        source: &dyn Source,
        processes: &[&Process],
        selection: &'a Selection,
    ) -> Result<Records<'a>> {
        let column = |name: &String| Column { name: name.clone(), is_count: false };
        let columns = selection.counters.iter().map(column).collect();
        let positions = positions(processes);
        let mut records = Records { columns, selection, sorter: Sorter::new(), positions };
        for (number, process) in processes.iter().enumerate() {
            let mut kinds = Kind::Kernel | Kind::Counter;
            if records.positions[number].pass == 0 {
                kinds |= Kind::Marker | Kind::Call | Kind::Detail | Kind::Transfer;
            }
            source.read(process.id, kinds, &mut |events| {
                events.iter().try_for_each(|event| records.push(number, process, event))
            })?;
        }
        Ok(records)
    }

    /// Gives kernels last, in order of dispatch. Returns a sentence if the passes disagree.
    pub fn each(self, visit: &mut dyn FnMut(&Record) -> Result<()>) -> Result<Option<String>> {
        let mut sorted = self.sorter.finish()?;
        let mut passes = Passes::new(&self.positions);
        let mut call = None::<([u64; 2], Launch)>;
        while let Some(([process, correlation, _], (is_listed, mut record))) =
            sorted.pop_decoded::<(bool, Record)>()?
        {
            call = call.filter(|&(of, _)| of == [process, correlation]);
            match record.what {
                // CUDA's driver calls share a correlation with the runtime's call around them.
                RecordKind::Call { layer, .. }
                    if call.is_none_or(|(_, it)| is_listed && !it.is_listed) =>
                {
                    let start = record.start;
                    let thread = record.thread.unwrap_or(0);
                    call =
                        Some(([process, correlation], Launch { layer, start, thread, is_listed }));
                }
                RecordKind::Kernel(_) | RecordKind::Copy { .. } => {
                    record.launch = record.correlation.and(call).map(|(_, launch)| launch);
                }
                _ => {}
            }
            match record.what {
                RecordKind::Kernel(_) => passes.push(process as usize, &record)?,
                _ if is_listed => visit(&record)?,
                _ => {}
            }
        }
        passes.each(visit)
    }

    fn push(&mut self, number: usize, process: &Process, event: &Event) -> Result<()> {
        let is_listed = self.selection.keeps(event);
        let record = match event {
            Event::Call(call) => of_call(call),
            _ if !is_listed => None,
            Event::Kernel(kernel) => self.of_kernel(kernel, process),
            Event::Transfer(copy) => Some(of_copy(copy, process)),
            Event::Marker(marker) => Some(Record {
                what: match marker.shape {
                    MarkerShape::Mark => RecordKind::Mark,
                    shape => RecordKind::Range { is_pushed: shape == MarkerShape::ThreadRange },
                },
                name: marker.name.to_string(),
                thread: Some(marker.thread.0.into()),
                correlation: Some(marker.correlation.0),
                ..Record::default()
            }),
            _ => None,
        };
        let (Some(record), span) = (record, event.span()) else { return Ok(()) };
        let record =
            Record { start: span.start.0, end: span.end.0, pid: process.pid.into(), ..record };
        let order = if event.kind() == Kind::Call { record.start } else { u64::MAX };
        let key = [number as u64, record.correlation.unwrap_or(0), order];
        self.sorter.push_encoded(key, &(is_listed, record))
    }

    fn of_kernel(&mut self, kernel: &Kernel, process: &Process) -> Option<Record> {
        let gpu = process.device(kernel.device);
        if !any(&self.selection.gpus, |&index| gpu.is_some_and(|gpu| gpu.kind_index == index)) {
            return None;
        }
        let mut values = Vec::new();
        for (counter, value) in kernel.counter_totals() {
            let column = self.column(counter);
            values.resize(values.len().max(column + 1), None);
            values[column] = value;
        }
        let code = kernel.symbol.code;
        let sizes = [
            kernel.grid.map(product),
            kernel.workgroup.map(product),
            kernel.lds.map(|bytes| u64::from(bytes).next_multiple_of(LDS_BLOCK)),
            kernel.scratch.map(u64::from),
            code.vector_registers.map(u64::from),
            code.accumulator_registers.map(u64::from),
            code.scalar_registers.map(u64::from),
            gpu.and_then(|gpu| gpu.properties.get("wave_front_size").copied()),
        ];
        let dispatch = Dispatch {
            index: kernel.dispatch.saturating_sub(1),
            queue_index: 0,
            sizes,
            symbol: kernel.symbol.id.0.into(),
            descriptor: code.descriptor,
            range: kernel.range.as_deref().unwrap_or_default().into(),
            values,
        };
        Some(Record {
            what: RecordKind::Kernel(dispatch.into()),
            name: kernel.name(self.selection.naming).to_string(),
            thread: kernel.origin.thread.map(|id| id.0.into()),
            correlation: kernel.origin.correlation.map(|id| id.0),
            gpu: Some(kernel.device.0.into()),
            queue: kernel.queue.map(|id| id.0.into()),
            stream: kernel.stream.map(|id| id.0.into()),
            ..Record::default()
        })
    }

    fn column(&mut self, counter: &Counter) -> usize {
        let known = self.columns.iter().position(|column| column.name == *counter.name);
        let at = known.unwrap_or_else(|| {
            self.columns.push(Column { name: counter.name.to_string(), is_count: false });
            self.columns.len() - 1
        });
        self.columns[at].is_count = !counter.block.is_empty() || counter.name.ends_with(']');
        at
    }
}

/// With its arguments as roctracer prints HIP's.
fn of_call(call: &Call) -> Option<Record> {
    let arguments = call.detail.as_ref().map_or(String::new(), |detail| {
        let each = detail.arguments.iter().map(|one| format!(" {}({})", one.name, one.value));
        if detail.arguments.is_empty() {
            "( ))".into()
        } else {
            format!("({})", String::from_iter(each))
        }
    });
    Some(Record {
        what: RecordKind::Call { layer: Layer::of(call.api)?, arguments },
        name: call.name.to_string(),
        thread: Some(call.thread.0.into()),
        correlation: Some(call.correlation.0),
        ..Record::default()
    })
}

fn of_copy(copy: &Transfer, process: &Process) -> Record {
    let is_gpu = |id: &_| process.device(*id).is_some_and(|one| one.kind == DeviceKind::Gpu);
    let name = match copy.direction {
        Direction::HostToHost => "CopyHostToHost",
        Direction::HostToDevice => "CopyHostToDevice",
        Direction::DeviceToHost => "CopyDeviceToHost",
        Direction::DeviceToDevice => "CopyDeviceToDevice",
        Direction::Fill => "FillBuffer",
        Direction::Unknown => "Memcpy",
    };
    Record {
        what: RecordKind::Copy { bytes: copy.bytes },
        name: name.into(),
        thread: copy.origin.thread.map(|id| id.0.into()),
        correlation: copy.origin.correlation.map(|id| id.0),
        gpu: [copy.from.device, copy.to.device].into_iter().find(is_gpu).map(|id| id.0.into()),
        stream: copy.stream.map(|id| id.0.into()),
        ..Record::default()
    }
}
