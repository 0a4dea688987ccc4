//! A first pass over a file, which checks it, counts its events, and finds whose they are.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::fs::File;
use std::io::{BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;

use wavetap_model::{At, Device, Error, Event, Kind, Kinds, Result, Span};
use wavetap_spill::Sorter;

use super::agents::{self, Agents};
use super::decoder::Decoder;
use super::header::{Column, Content};
use super::numbers::{LOST_DIGITS, Rounding};
use super::sheet::{Row, Sheet, Visit};
use crate::input::Scratch;

const MAX_PROCESSES: usize = 1 << 16;

/// What a row says of its process.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    Guid(String),
    Pid(u32),
    /// The first `rocpd convert` gave scratch no more than this.
    Thread(u32),
    Unstated,
}

/// The rows that one process has in one file.
#[derive(Clone)]
pub struct Part {
    pub sheet: Arc<Sheet>,
    /// Where they were copied to, if the file has those of other processes too.
    copy: Option<Stretch>,
    /// The kinds of its rows, those that another file repeats included.
    pub kinds: Kinds,
}

impl Part {
    pub fn rows(&self, visit: &mut Visit<'_>) -> Result<()> {
        let Some((copy, range)) = &self.copy else { return self.sheet.rows(visit) };
        let path = copy.path();
        let mut file = File::open(path).at(path)?;
        file.seek(SeekFrom::Start(range.start)).at(path)?;
        self.sheet.rows_of(file.take(range.end - range.start), 0, visit)
    }
}

/// What is in a part.
#[derive(Default)]
pub struct Tally {
    pub counts: BTreeMap<Kind, u64>,
    pub untimed: u64,
    pub span: Option<Span>,
    pub pid: Option<u32>,
    pub threads: BTreeSet<u32>,
    pub devices: Vec<Device>,
    pub agents: Agents,
}

impl Tally {
    pub fn add(&mut self, event: &Event) {
        *self.counts.entry(event.kind()).or_default() += 1;
        if let Event::Kernel(kernel) = event {
            if !kernel.counters.is_empty() {
                let counters = kernel.counter_totals().count() as u64;
                *self.counts.entry(Kind::Counter).or_default() += counters;
            }
            if !kernel.timed {
                return self.untimed += 1;
            }
        }
        self.span = Some(self.span.map_or(event.span(), |span| span.union(event.span())));
    }
}

/// One pass over the files of a set.
pub struct Survey {
    pub decoder: Decoder,
    /// Whether any of them has guids.
    pub converted: bool,
}

impl Survey {
    pub fn parts(&mut self, sheet: Arc<Sheet>) -> Result<Vec<(Owner, Part, Tally)>> {
        let (mut owners, mut tallies) = (Owners::default(), Vec::<Tally>::new());
        let mut rounding = Rounding::default();
        sheet.rows(&mut |row| {
            let number = owners.number(row, self.converted)?;
            tallies.resize_with(owners.all.len(), Tally::default);
            if let Some(span) = self.count(row, &mut tallies[number])? {
                rounding.note(row.record.line, span.start.0);
                if span.end != span.start {
                    rounding.note(row.record.line, span.end.0);
                }
            }
            Ok(())
        })?;
        if let Some((line, time)) = rounding.victim().filter(|_| !sheet.header.quoted) {
            let cause = "every time is rounded to 15 digits, as Excel does";
            let cause = format!("line {line}: {cause}, so {time} {LOST_DIGITS}");
            return Err(Error::new(&sheet.path, cause));
        }
        let copies = match owners.all.len() {
            0 | 1 => vec![None],
            _ => self.separate(&sheet, &mut owners)?,
        };
        let part = |((owner, copy), tally): (_, Tally)| {
            let mut kinds = Kinds::from_iter(tally.counts.keys().copied());
            if sheet.header.content == Content::Allocations {
                kinds.insert(Kind::Allocation);
            }
            (owner, Part { sheet: sheet.clone(), copy, kinds }, tally)
        };
        Ok(owners.all.into_iter().zip(copies).zip(tallies).map(part).collect())
    }

    /// Returns the times of the row's event.
    fn count(&mut self, row: Row<'_>, tally: &mut Tally) -> Result<Option<Span>> {
        if row.sheet.header.content == Content::Agents {
            tally.devices.push(agents::device(row)?);
        }
        if tally.pid.is_none() {
            tally.pid = row.nonzero(Column::Pid)?;
        }
        if self.converted {
            tally.threads.extend(row.nonzero::<u32>(Column::Thread)?);
        }
        std::mem::swap(&mut self.decoder.agents, &mut tally.agents);
        let event = self.decoder.event(row)?;
        std::mem::swap(&mut self.decoder.agents, &mut tally.agents);
        Ok(event.inspect(|event| tally.add(event)).map(|event| event.span()))
    }

    /// Copies each process's rows to a stretch of their own, so that reading one process does not
    /// cost as much as reading all. The file itself may be compressed, or sorted another way.
    fn separate(&self, sheet: &Sheet, owners: &mut Owners) -> Result<Vec<Option<Stretch>>> {
        let mut sorter = Sorter::new();
        sheet.rows(&mut |row| {
            sorter.push([owners.number(row, self.converted)? as u64], row.record.text.as_bytes())
        })?;
        let (file, copy) = Scratch::create().at(&env::temp_dir())?;
        let (mut sorted, mut out) = (sorter.finish()?, BufWriter::new(file));
        let mut lengths = vec![0; owners.all.len()];
        while let Some(([owner], text)) = sorted.pop()? {
            // Only the file's last row can lack a line break, and that is the last of its stretch.
            out.write_all(text).at(copy.path())?;
            lengths[owner as usize] += text.len() as u64;
        }
        out.flush().at(copy.path())?;
        let (copy, mut end) = (Arc::new(copy), 0);
        let stretch = |length| {
            end += length;
            Some((copy.clone(), end - length..end))
        };
        Ok(lengths.into_iter().map(stretch).collect())
    }
}

type Stretch = (Arc<Scratch>, Range<u64>);

/// Numbers a file's owners in the order of their coming.
#[derive(Default)]
struct Owners {
    all: Vec<Owner>,
    numbers: BTreeMap<Owner, usize>,
    last: usize,
}

impl Owners {
    fn number(&mut self, row: Row<'_>, converted: bool) -> Result<usize> {
        let owner = match row.word(Column::Guid) {
            "" => match row.nonzero(Column::Pid)? {
                Some(pid) => Owner::Pid(pid),
                None if converted => {
                    row.nonzero(Column::Thread)?.map_or(Owner::Unstated, Owner::Thread)
                }
                None => Owner::Unstated,
            },
            guid => match self.all.get(self.last) {
                Some(Owner::Guid(last)) if last == guid => return Ok(self.last),
                _ => Owner::Guid(guid.into()),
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
