//! Rows in order of time.

use foldhash::HashMap;
use wavetap_model::{Name, Result};
use wavetap_spill::Sorter;

use super::files::Files;
use super::rows::Row;
use super::table::Cells;

/// A longer name is held once, and sorted rows have its number.
const SHORT_NAME: usize = 48;
/// Markers can all differ, so once this many bytes of names are held, new ones stay in their rows.
const HELD_BYTES: usize = 32 << 20;

/// What comes before a row's cells: the number of its file, and the number and place of its name.
type Head = [u32; 3];
const NO_NAME: u32 = u32::MAX;

/// Holds rows until all have come, and gives them back in order of time.
pub struct SortedRows {
    sorter: Sorter<2>,
    record: Cells,
    names: Vec<Name>,
    numbers: HashMap<Name, u32>,
    held_bytes: usize,
}

impl SortedRows {
    pub fn new(guard: bool) -> SortedRows {
        let (names, numbers) = Default::default();
        let record = Cells::new(guard);
        SortedRows { sorter: Sorter::new(), record, names, numbers, held_bytes: 0 }
    }

    /// `file` is the number that [`Files::open`] gave.
    pub fn push(&mut self, file: usize, row: Row<'_>) -> Result<()> {
        let held = row.name.and_then(|name| self.hold(name));
        let head: Head = [file as u32, held.unwrap_or(NO_NAME), row.before.len() as u32];
        let row = Row { name: row.name.filter(|_| held.is_none()), ..row };
        self.record.bytes.clear();
        row.fill(self.record.raw(bytemuck::bytes_of(&head)));
        self.sorter.push([row.span.start.0, !row.span.end.0], &self.record.bytes)
    }

    /// Writes the rows by start, and then from the latest end, each with `guid` in front.
    pub fn write(self, files: &mut Files<'_>, guid: &str) -> Result<()> {
        let mut sorted = self.sorter.finish()?;
        let mut front = self.record;
        front.bytes.clear();
        front.text(guid);
        while let Some((_, record)) = sorted.pop()? {
            let (head, cells) = record.split_at(size_of::<Head>());
            let [file, name, place] = bytemuck::pod_read_unaligned::<Head>(head);
            let (before, after) = cells.split_at(place as usize);
            files.table(file as usize).row(|row| {
                row.raw(&front.bytes).raw(before);
                if let Some(name) = self.names.get(name as usize) {
                    row.text(name);
                }
                row.raw(after)
            })?;
        }
        Ok(())
    }

    fn hold(&mut self, name: &Name) -> Option<u32> {
        if name.len() <= SHORT_NAME {
            return None;
        }
        if self.held_bytes < HELD_BYTES && !self.numbers.contains_key(name) {
            self.numbers.insert(name.clone(), self.names.len() as u32);
            self.names.push(name.clone());
            self.held_bytes += name.len() + 2 * SHORT_NAME; // And about this much to keep it.
        }
        self.numbers.get(name).copied()
    }
}
