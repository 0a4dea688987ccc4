//! The one pass over a file, which checks it, finds whose each row is, and stores its events.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use wavetap_model::{Device, Error, Event, Kernel, Result, Span};

use super::agents::{self, Agents};
use super::decoder::Decoder;
use super::header::{Column, Content};
use super::kernels::join_column;
use super::numbers::{LOST_DIGITS, Rounding};
use super::rocprofv2::Listed;
use super::sheet::{Row, Sheet};
use crate::input::store::{Store, StoreWriter};

/// Each process has blocks of its own filling, so all of them are ended after this much text.
const FLUSH_BYTES: usize = 32 << 20;
const MAX_PROCESSES: usize = 1 << 16;

/// What a row says of its process.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum RowOwner {
    Guid(String),
    Pid(u32),
    /// The first `rocpd convert` gave scratch no more than this.
    Thread(u32),
    Unstated,
}

/// The rows that one process has in one file.
pub struct Part<'a> {
    pub sheet: &'a Sheet,
    pub owner: RowOwner,
    pub facts: ProcessFacts,
    /// Their devices, symbols and counters have provisional ids.
    pub events: Store,
}

/// What rows say of their process, besides its events.
#[derive(Default)]
pub struct ProcessFacts {
    pub span: Option<Span>,
    pub pid: Option<u32>,
    pub threads: BTreeSet<u32>,
    pub devices: Vec<Device>,
    pub agents: Agents,
}

impl ProcessFacts {
    pub fn merge(&mut self, other: &ProcessFacts) {
        self.cover(other.span);
        self.pid = self.pid.or(other.pid);
        self.threads.extend(&other.threads);
        self.devices.extend_from_slice(&other.devices);
        self.agents.merge(&other.agents);
    }

    fn cover(&mut self, span: Option<Span>) {
        self.span = self.span.into_iter().chain(span).reduce(Span::union);
    }
}

/// A [`Part`] whose file is still being read.
#[derive(Default)]
struct PartWriter {
    facts: ProcessFacts,
    events: StoreWriter,
    /// The kernel of the last row of counters, to which the next row may add.
    counted: Option<Kernel>,
}

impl PartWriter {
    fn add(&mut self, event: Event, content: Content) -> Result<()> {
        self.facts.cover(event.is_timed().then(|| event.span()));
        let (Event::Kernel(kernel), Content::Counters) = (&event, content) else {
            return self.events.push(&event);
        };
        let ids = |kernel: &Kernel| (kernel.dispatch, kernel.origin.correlation);
        match self.counted.as_mut().filter(|earlier| ids(earlier) == ids(kernel)) {
            Some(earlier) => earlier.counters.extend_from_slice(&kernel.counters),
            None => {
                self.end_counters()?;
                self.counted = Some(kernel.clone());
            }
        }
        Ok(())
    }

    fn end_counters(&mut self) -> Result<()> {
        self.counted.take().map_or(Ok(()), |kernel| self.events.push(&Event::Kernel(kernel)))
    }
}

/// Reads the files of a set, in order of content.
pub struct SetReader {
    decoder: Decoder,
    /// Whether any of them has guids.
    is_converted: bool,
    /// The column by which kernels meet their counters, if the set has a file of those.
    join_column: Option<Column>,
}

impl SetReader {
    pub fn new(sheets: &[Sheet]) -> SetReader {
        let has = |content| sheets.iter().any(|sheet| sheet.header.content == content);
        let of_kernels = sheets.iter().filter(|sheet| sheet.header.content.has_kernels());
        SetReader {
            decoder: Decoder::new(has(Content::Scratch), Listed::by(sheets)),
            is_converted: sheets.iter().any(|sheet| sheet.header.has(Column::Guid)),
            join_column: has(Content::Counters).then(|| join_column(of_kernels)),
        }
    }

    pub fn parts<'a>(&mut self, sheet: &'a Sheet) -> Result<Vec<Part<'a>>> {
        let parts = self.read(sheet)?;
        if sheet.notation.has_guessed_wrong() { self.read(sheet) } else { Ok(parts) }
    }

    fn read<'a>(&mut self, sheet: &'a Sheet) -> Result<Vec<Part<'a>>> {
        let mut owners = RowOwners::default();
        let mut writers = Vec::<PartWriter>::new();
        let mut rounding = Rounding::default();
        let mut unflushed_bytes = 0;
        sheet.rows(&mut |row| {
            let number = owners.number(row, self.is_converted)?;
            writers.resize_with(owners.all.len(), PartWriter::default);
            if let Some(event) = self.decode(row, &mut writers[number].facts)? {
                let span = event.span();
                rounding.note(row.record.line, span.start.0);
                if span.end != span.start {
                    rounding.note(row.record.line, span.end.0);
                }
                writers[number].add(event, sheet.header.content)?;
            }
            unflushed_bytes += row.record.text.len();
            if unflushed_bytes > FLUSH_BYTES {
                unflushed_bytes = 0;
                writers.iter_mut().try_for_each(|writer| writer.events.flush())?;
            }
            Ok(())
        })?;
        if let Some((line, time)) = rounding.victim().filter(|_| !sheet.header.quoted) {
            let cause = "every time is rounded to 15 digits, as Excel does";
            let cause = format!("line {line}: {cause}, so {time} {LOST_DIGITS}");
            return Err(Error::new(&sheet.path, cause));
        }
        let part = |(owner, mut writer): (RowOwner, PartWriter)| {
            writer.end_counters()?;
            Ok(Part { sheet, owner, facts: writer.facts, events: writer.events.finish()? })
        };
        owners.all.into_iter().zip(writers).map(part).collect()
    }

    /// The row's event, if it has one. What else it says goes to `facts`.
    fn decode(&mut self, row: Row<'_>, facts: &mut ProcessFacts) -> Result<Option<Event>> {
        let content = row.sheet.header.content;
        if content == Content::Agents {
            facts.devices.push(agents::device(row)?);
        }
        if facts.pid.is_none() {
            facts.pid = row.nonzero(Column::Pid)?;
        }
        if self.is_converted {
            facts.threads.extend(row.nonzero::<u32>(Column::Thread)?);
        }
        mem::swap(&mut self.decoder.agents, &mut facts.agents);
        let event = self.decoder.event(row)?;
        mem::swap(&mut self.decoder.agents, &mut facts.agents);
        if let Some(key) = self.join_column.filter(|_| content.has_kernels()) {
            row.number::<u64>(key)?;
        }
        Ok(event)
    }
}

/// Numbers a file's owners in the order of their coming.
#[derive(Default)]
struct RowOwners {
    all: Vec<RowOwner>,
    numbers: BTreeMap<RowOwner, usize>,
    last: usize,
}

impl RowOwners {
    fn number(&mut self, row: Row<'_>, converted: bool) -> Result<usize> {
        let owner = match row.word(Column::Guid) {
            "" => match row.nonzero(Column::Pid)? {
                Some(pid) => RowOwner::Pid(pid),
                None if converted => {
                    row.nonzero(Column::Thread)?.map_or(RowOwner::Unstated, RowOwner::Thread)
                }
                None => RowOwner::Unstated,
            },
            guid => match self.all.get(self.last) {
                Some(RowOwner::Guid(last)) if last == guid => return Ok(self.last),
                _ => RowOwner::Guid(guid.into()),
            },
        };
        self.last = *self.numbers.entry(owner).or_insert_with_key(|owner| {
            self.all.push(owner.clone());
            self.all.len() - 1
        });
        if self.all.len() > MAX_PROCESSES {
            return Err(row.fault(format!("a file can't have over {MAX_PROCESSES} processes")));
        }
        Ok(self.last)
    }
}
