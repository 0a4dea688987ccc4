//! What a flight recorder keeps of the chunks that it drops: the ledger, the dictionary that is
//! still in use, and the ranges and calls that have not ended.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io;

use wavetap_wire::Metadata;

use super::open::{Open, Text};
use crate::chunk::{Chunk, Packer, Scanner};
use crate::header::{Header, Stream};
use crate::ledger::LedgerEntry;

/// A server may start processes, and name threads, for ever. The latest processes to end are
/// kept, and the first entries of each.
const ENDED_PROCESSES: usize = 256;
const ENTRY_BYTES: usize = 1 << 20;
/// After this many chunks, the dictionary is packed as one again.
const NAME_CHUNKS: usize = 64;

/// What later chunks still need of those that were dropped.
#[derive(Default)]
pub struct DroppedState {
    /// The recorder's own entries.
    entries: Vec<u8>,
    processes: BTreeMap<u32, Process>,
    ended: VecDeque<u32>,
    /// The number and the entries of the latest one. No later chunk uses an earlier one.
    dictionary: (u32, Vec<Text>),
    packed_names: PackedNames,
    events: u64,
}

/// The start of the dictionary, as chunks. The past is packed at every drop, and this is most of it.
#[derive(Default)]
struct PackedNames {
    bytes: Vec<u8>,
    names: usize,
    chunks: usize,
}

#[derive(Default)]
struct Process {
    entries: Vec<u8>,
    /// Of each of these, the latest replaces the others.
    watermark: Option<LedgerEntry>,
    turn: Option<LedgerEntry>,
    lost: Option<LedgerEntry>,
    ending: Option<LedgerEntry>,
    open: Open,
}

impl DroppedState {
    pub fn add(&mut self, file: &File) -> io::Result<()> {
        let mut scanner = Scanner::new(file)?;
        while let Some(chunk) = scanner.next_chunk()? {
            self.add_chunk(&chunk, file)?;
        }
        self.processes.values_mut().for_each(|process| process.open.forget_old_stops());
        Ok(())
    }

    fn add_chunk(&mut self, chunk: &Chunk, file: &File) -> io::Result<()> {
        let header = &chunk.header;
        let payload = || chunk.payload(file).map(Option::unwrap_or_default);
        self.events += header.counts.iter().map(|(_, count)| count).sum::<u64>();
        if header.is(Stream::Ledger) {
            self.add_ledger(&payload()?);
        } else if header.is(Stream::Names) {
            self.add_names(header.dictionary, &payload()?);
        } else if header.is(Stream::Steps) {
            let open = &mut self.processes.entry(header.process).or_default().open;
            open.follow(header.thread, &payload()?, &self.dictionary.1);
        }
        Ok(())
    }

    fn add_names(&mut self, dictionary: u32, mut payload: &[u8]) {
        if self.dictionary.0 != dictionary {
            self.dictionary = (dictionary, Vec::new());
            self.packed_names = PackedNames::default();
        }
        while let Ok(((_, text), rest)) = postcard::take_from_bytes::<(u32, &[u8])>(payload) {
            self.dictionary.1.push(text.into());
            payload = rest;
        }
    }

    fn add_ledger(&mut self, mut payload: &[u8]) {
        while let Ok((entry, rest)) = postcard::take_from_bytes(payload) {
            self.add_entry(entry, &payload[..payload.len() - rest.len()]);
            payload = rest;
        }
        while self.ended.len() > ENDED_PROCESSES {
            self.ended.pop_front().and_then(|process| self.processes.remove(&process));
        }
    }

    fn add_entry(&mut self, entry: LedgerEntry, packed: &[u8]) {
        let keep = |entries: &mut Vec<u8>| {
            if entries.len() < ENTRY_BYTES {
                entries.extend_from_slice(packed);
            }
        };
        let (LedgerEntry::Began { process: number, .. }
        | LedgerEntry::Metadata { process: number, .. }
        | LedgerEntry::Lost { process: number, .. }
        | LedgerEntry::Ended { process: number, .. }) = entry
        else {
            return keep(&mut self.entries);
        };
        let process = self.processes.entry(number).or_default();
        match entry {
            LedgerEntry::Metadata { metadata: Metadata::Watermark(_), .. } => {
                process.watermark = Some(entry)
            }
            LedgerEntry::Metadata {
                metadata: Metadata::Paused(_) | Metadata::Resumed(_), ..
            } => process.turn = Some(entry),
            LedgerEntry::Lost { .. } => process.lost = Some(entry),
            LedgerEntry::Ended { .. } => {
                if process.ending.replace(entry).is_none() {
                    self.ended.push_back(number);
                }
            }
            _ => keep(&mut process.entries),
        }
    }

    pub fn dropped_events(&self) -> u64 {
        let open: usize = self.processes.values().map(|process| process.open.count()).sum();
        self.events - open as u64
    }

    /// Chunks to go before those that were kept.
    pub fn pack(&mut self, note: Option<String>) -> io::Result<Vec<u8>> {
        let mut packer = Packer::default();
        let mut out = self.pack_dictionary(&mut packer)?;
        let ledger = Header::new(Stream::Ledger, 0, 0, 0);
        for (&number, process) in &self.processes {
            // Writers count their dictionaries from 0.
            let (dictionary, mut names) = (u32::MAX - number, Vec::new());
            for encoder in process.open.encode(number, dictionary, &mut names) {
                encoder.pack(&mut packer, &mut out)?;
            }
            pack_names(&mut packer, dictionary, &names, 0, &mut out)?;
            let latest = [&process.watermark, &process.turn, &process.lost, &process.ending];
            let entries = packed(process.entries.clone(), latest.into_iter().flatten())?;
            packer.pack(ledger.clone(), &[&entries], &mut out)?;
        }
        let entries = packed(self.entries.clone(), note.map(LedgerEntry::Note))?;
        packer.pack(ledger, &[&entries], &mut out)?;
        Ok(out)
    }

    fn pack_dictionary(&mut self, packer: &mut Packer) -> io::Result<Vec<u8>> {
        let (current, names) = &self.dictionary;
        let packed = &mut self.packed_names;
        if packed.chunks == NAME_CHUNKS {
            *packed = PackedNames::default();
        }
        if packed.names < names.len() {
            pack_names(packer, *current, names, packed.names, &mut packed.bytes)?;
            packed.names = names.len();
            packed.chunks += 1;
        }
        Ok(packed.bytes.clone())
    }
}

fn pack_names(
    packer: &mut Packer,
    dictionary: u32,
    names: &[Text],
    first: usize,
    out: &mut Vec<u8>,
) -> io::Result<()> {
    let entries = packed(Vec::new(), (0u32..).zip(names.iter().map(|text| &**text)).skip(first))?;
    packer.pack(Header::new(Stream::Names, 0, 0, dictionary), &[&entries], out)
}

fn packed(
    start: Vec<u8>,
    values: impl IntoIterator<Item: serde::Serialize>,
) -> io::Result<Vec<u8>> {
    let add = |bytes, value| postcard::to_extend(&value, bytes);
    values.into_iter().try_fold(start, add).map_err(io::Error::other)
}
