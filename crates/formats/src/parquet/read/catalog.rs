//! The processes of one rank, and where their rows are.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use wavetap_model::{Count, Error, Kind, Process, Result, Span};

use super::file::{NEXT_STEP, TableFile};
use super::{Decoder, Member};
use crate::parquet::columns::{Columns, Referents};
use crate::parquet::layout::{listing, partition};
use crate::parquet::rows::{CountRow, Named, ProcessRow};
use crate::parquet::{Table, Tables};

/// The folders of one rank, across all the tables.
pub struct Partition<'a> {
    root: &'a Path,
    rank: Option<u32>,
    pub processes: BTreeMap<i64, (Process, Member)>,
    pub warnings: Vec<String>,
}

impl<'a> Partition<'a> {
    pub fn open(root: &'a Path, rank: Option<u32>) -> Result<Partition<'a>> {
        let mut all = Partition { root, rank, processes: BTreeMap::new(), warnings: Vec::new() };
        all.list_processes()?;
        all.add(Table::Devices, |process, device| process.devices.push(device))?;
        all.add(Table::CodeObjects, |process, code| process.code_objects.push(code))?;
        all.add(Table::Threads, |it, Named { id, name }| drop(it.thread_names.insert(id, name)))?;
        all.add(Table::Streams, |it, Named { id, name }| drop(it.stream_names.insert(id, name)))?;
        all.add(Table::Counts, |it, CountRow { kind, count }| it.counts.extend([(kind, count)]))?;
        let parts = Table::Counters | Table::Symbols | Table::CounterDefinitions | Table::Stacks;
        for table in Tables::all().iter().filter(|it| it.kind().is_some() || parts.contains(*it)) {
            all.locate(table)?;
        }
        for (process, _) in all.processes.values_mut() {
            process.devices.sort_by_key(|device| device.id);
            process.counts.retain(|_, count| *count != Count::default());
        }
        Ok(all)
    }

    fn files(&self, table: Table) -> Result<Vec<PathBuf>> {
        let mut files = listing(&partition(self.root, table, self.rank))?;
        files.retain(|file| file.extension().is_some_and(|extension| extension == "parquet"));
        Ok(files)
    }

    fn list_processes(&mut self) -> Result<()> {
        let decoder = Decoder::of(Table::Processes);
        let nothing = Referents::default();
        for file in self.files(Table::Processes)? {
            TableFile::open(&file, Table::Processes)?.checked()?.rows(
                None,
                Span::ALL,
                |id, cells| {
                    let process = decoder.take::<ProcessRow>(&file, cells, &nothing)?;
                    let process = Process { file: file.clone(), ..process.into_process(self.rank) };
                    let member = Member { id, ..Member::default() };
                    match self.processes.insert(id, (process, member)) {
                        Some(_) => Err(Error::new(
                            &file,
                            format!("process {id} is here twice. {NEXT_STEP}"),
                        )),
                        None => Ok(()),
                    }
                },
            )?;
        }
        Ok(())
    }

    fn add<T: Columns>(&mut self, table: Table, add: impl Fn(&mut Process, T)) -> Result<()> {
        let decoder = Decoder::of(table);
        let nothing = Referents::default();
        for file in self.files(table)? {
            TableFile::open(&file, table)?.checked()?.rows(None, Span::ALL, |id, cells| {
                let row = decoder.take(&file, cells, &nothing)?;
                self.processes.entry(id).and_modify(|(process, _)| add(process, row));
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Notes which files have rows of each process. Files may have been lost or filtered.
    fn locate(&mut self, table: Table) -> Result<()> {
        let mut found = BTreeMap::<i64, u64>::new();
        for file in self.files(table)? {
            for (id, rows) in TableFile::open(&file, table)?.census()? {
                if let Some((_, member)) = self.processes.get_mut(&id) {
                    member.files.entry(table).or_default().push((file.clone(), OnceLock::new()));
                }
                found.insert(id, rows.saturating_add(found.get(&id).copied().unwrap_or(0)));
            }
        }
        if let Some(kind) = table.kind().or((table == Table::Counters).then_some(Kind::Counter)) {
            self.recount(table, kind, found);
        }
        Ok(())
    }

    /// Holds the rows that were `found` of each process against those that were written.
    fn recount(&mut self, table: Table, kind: Kind, mut found: BTreeMap<i64, u64>) {
        let folder = partition(self.root, table, self.rank);
        let name = table.name().replace('_', " ");
        let folder = folder.display();
        for (id, (process, _)) in &mut self.processes {
            let rows = found.remove(id).unwrap_or(0);
            let written = process.kept(kind);
            // A counter has a row for each instance, and is counted once.
            if rows != written && (kind != Kind::Counter || rows == 0) {
                let label = process.label();
                self.warnings
                    .push(format!("{label} had {written} {name}, and {folder} has {rows}."));
                process.counts.entry(kind).or_default().kept = rows;
            }
        }
        if let rows @ 1.. = found.into_values().fold(0, u64::saturating_add) {
            self.warnings
                .push(format!("{folder} has {rows} rows of no known process, which are left out."));
        }
    }
}
