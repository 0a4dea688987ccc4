//! Appends to a capture file.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::io::{self, Write};

use foldhash::HashMap;
use foldhash::quality::FixedState;
use wavetap_wire::activity::{Code, Kernel, Work};
use wavetap_wire::counters::Measure;
use wavetap_wire::{Activity, Detail, Step};

use super::chunk::Packer;
use super::columns::Encoder;
use super::header::{Header, Stream};
use super::ledger::LedgerEntry;
use super::slices::StoredSlice;

/// A stream is written once it has this much, or at the next flush.
const CHUNK_BYTES: usize = 256 << 10;

/// A new dictionary is begun at either of these, so that a program whose every name is new costs
/// the writer and the reader no more memory than any other.
const DICTIONARY_NAMES: usize = 100_000;
const DICTIONARY_BYTES: usize = 16 << 20;

/// Gathers records in memory. Only [`Writer::write_full`] and [`Writer::flush`] write, or can fail.
pub struct Writer<W> {
    out: W,
    packer: Packer,
    packed: Vec<u8>,
    dictionary: Dictionary,
    /// By stream, process and thread.
    streams: BTreeMap<(Stream, u32, u32), Encoder>,
    has_full_stream: bool,
    ledger: Vec<u8>,
    /// For each process, the number of each kernel symbol, by the hash of its name and by its code.
    /// They are numbered here so that a reader of any few chunks gives them the same ids.
    symbols: BTreeMap<u32, HashMap<(u64, Code), u32>>,
}

#[derive(Default)]
struct Dictionary {
    number: u32,
    entries: HashMap<Box<[u8]>, u32>,
    /// Of each entry's text. Unlike its number, this is the same in the next dictionary.
    hashes: Vec<u64>,
    bytes: usize,
    /// Each an entry's number and text, in postcard.
    unwritten: Vec<u8>,
}

impl<W: Write> Writer<W> {
    pub fn new(out: W) -> Writer<W> {
        Writer {
            out,
            packer: Packer::default(),
            packed: Vec::new(),
            dictionary: Dictionary::default(),
            streams: BTreeMap::new(),
            has_full_stream: false,
            ledger: Vec::new(),
            symbols: BTreeMap::new(),
        }
    }

    /// Changes when what [`Writer::name`] has given stops being valid, which is only in a write.
    pub fn dictionary(&self) -> u32 {
        self.dictionary.number
    }

    /// The number by which steps and activities refer to `text`.
    pub fn name(&mut self, text: &[u8]) -> u32 {
        let dictionary = &mut self.dictionary;
        if let Some(&number) = dictionary.entries.get(text) {
            return number;
        }
        let number = dictionary.entries.len() as u32;
        dictionary.entries.insert(text.into(), number);
        dictionary.hashes.push(FixedState::default().hash_one(text));
        dictionary.bytes += text.len();
        append(&mut dictionary.unwritten, &(number, text.len()));
        dictionary.unwritten.extend_from_slice(text);
        number
    }

    pub fn entry(&mut self, entry: &LedgerEntry) {
        append(&mut self.ledger, entry);
    }

    pub fn steps(&mut self, process: u32, thread: u32, steps: &[Step]) {
        if !steps.is_empty() {
            self.encode(Stream::Steps, process, thread, |encoder| encoder.steps(steps));
        }
    }

    /// Goes between the steps of its call.
    pub fn detail(&mut self, process: u32, thread: u32, detail: &Detail<'_>) {
        self.encode(Stream::Steps, process, thread, |encoder| encoder.detail(detail));
    }

    pub fn activity(&mut self, process: u32, activity: &Activity) {
        let (stream, thread) = match activity.work {
            Work::Call { .. } | Work::Launch => (Stream::Calls, activity.thread.unwrap_or(0)),
            Work::Allocation(_) | Work::Scratch(_) | Work::Graph(_) => (Stream::Allocations, 0),
            _ => (Stream::Work, 0),
        };
        let symbol = match &activity.work {
            Work::Kernel(kernel) => self.symbol(process, kernel),
            _ => 0,
        };
        self.encode(stream, process, thread, |encoder| encoder.activity(activity, symbol));
    }

    fn symbol(&mut self, process: u32, kernel: &Kernel) -> u32 {
        let name_hash = self.dictionary.hashes.get(kernel.name as usize).copied().unwrap_or(0);
        let symbols = self.symbols.entry(process).or_default();
        let next = symbols.len() as u32 + 1;
        *symbols.entry((name_hash, kernel.code)).or_insert(next)
    }

    /// Frees what is kept for a process that will have no more kernels.
    pub fn forget(&mut self, process: u32) {
        self.symbols.remove(&process);
    }

    pub fn measure(&mut self, process: u32, measure: &Measure) {
        let Measure::Slice(slice) = measure else {
            return self.encode(Stream::Measures, process, 0, |encoder| encoder.measure(measure));
        };
        let (stored, frames) = StoredSlice::of(slice, |text| self.name(text.as_bytes()));
        self.encode(Stream::Slices, process, 0, |encoder| {
            encoder.slice(slice.start, slice.end, stored, frames);
        });
    }

    fn encode(
        &mut self,
        stream: Stream,
        process: u32,
        thread: u32,
        add: impl FnOnce(&mut Encoder),
    ) {
        let new = || Encoder::new(Header::new(stream, process, thread, self.dictionary.number));
        let encoder = self.streams.entry((stream, process, thread)).or_insert_with(new);
        add(encoder);
        self.has_full_stream |= encoder.bytes() >= CHUNK_BYTES;
    }

    /// Writes only what has grown large. To be called after each megabyte or so.
    pub fn write_full(&mut self) -> io::Result<()> {
        let Dictionary { entries, bytes, number, .. } = &self.dictionary;
        if entries.len() >= DICTIONARY_NAMES || *bytes >= DICTIONARY_BYTES {
            let number = number.wrapping_add(1);
            let flushed = self.flush();
            self.dictionary = Dictionary { number, ..Dictionary::default() };
            flushed
        } else if self.ledger.len() >= CHUNK_BYTES {
            self.flush()
        } else if self.has_full_stream {
            self.pack_streams(CHUNK_BYTES)?;
            self.write_packed()
        } else {
            Ok(())
        }
    }

    /// Writes everything. The ledger goes last, so that it never claims more than is there.
    pub fn flush(&mut self) -> io::Result<()> {
        self.pack_streams(0)?;
        let ledger = std::mem::take(&mut self.ledger);
        self.pack_plain(Stream::Ledger, &ledger)?;
        self.write_packed()
    }

    /// Names go before the chunks that use them.
    fn pack_streams(&mut self, least_bytes: usize) -> io::Result<()> {
        let names = std::mem::take(&mut self.dictionary.unwritten);
        self.pack_plain(Stream::Names, &names)?;
        self.has_full_stream = false;
        for (_, encoder) in self.streams.extract_if(.., |_, encoder| encoder.bytes() >= least_bytes)
        {
            encoder.pack(&mut self.packer, &mut self.packed)?;
        }
        Ok(())
    }

    fn pack_plain(&mut self, stream: Stream, payload: &[u8]) -> io::Result<()> {
        if payload.is_empty() {
            return Ok(());
        }
        self.packer.pack(
            Header::new(stream, 0, 0, self.dictionary.number),
            &[payload],
            &mut self.packed,
        )
    }

    fn write_packed(&mut self) -> io::Result<()> {
        let written = self.out.write_all(&self.packed);
        self.packed.clear();
        written
    }

    /// Gives back the output. What has not been flushed is dropped.
    pub fn into_inner(self) -> W {
        self.out
    }
}

fn append(bytes: &mut Vec<u8>, value: &impl serde::Serialize) {
    postcard::to_io(value, bytes).expect("a vector takes any number of bytes");
}
