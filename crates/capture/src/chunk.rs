//! The framing of a capture file: a header, and then a payload compressed with Zstandard.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use bytemuck::{Pod, Zeroable};
use wavetap_wire::Counts;
use zstd::bulk::Compressor;
use zstd::zstd_safe::{CParameter, ParamSwitch, compress_bound};

use super::VERSION;

const MAGIC: [u8; 4] = *b"WTAP";

/// Writers stay far below this, so a reader need not believe a header that says more.
const MAX_PAYLOAD_BYTES: u32 = 64 << 20;

/// What a chunk holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Stream {
    Ledger = 0,
    /// More entries of a dictionary.
    Names = 1,
    /// What one thread did, in order.
    Steps = 2,
    /// One thread's calls that CUPTI timed.
    Calls = 3,
    /// A process's other activities, in no order.
    Work = 4,
    /// A process's counters and samples. Its correlations are what its kernels are found by.
    Measures = 5,
}

/// Little-endian. Every version of the format starts with the first two fields.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    magic: [u8; 4],
    version: u16,
    stream: u16,
    pub process: u32,
    pub thread: u32,
    /// The dictionary that its names are in.
    pub dictionary: u32,
    packed_bytes: u32,
    pub times: Bounds,
    /// Leaves out 0, which stands for none.
    pub correlations: Bounds,
    /// The events that begin in it.
    pub counts: Counts<u32>,
    pub payload_bytes: u32,
    reserved: u32,
    /// CRC-32 of the compressed payload, and of the header up to the last field.
    packed_checksum: u32,
    checksum: u32,
}

const HEADER_BYTES: usize = size_of::<Header>();
const _: () = assert!(HEADER_BYTES == 120 && cfg!(target_endian = "little"));

/// Inclusive. With nothing in it, `low > high`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Bounds {
    pub low: u64,
    pub high: u64,
}

impl Bounds {
    pub const EMPTY: Bounds = Bounds { low: u64::MAX, high: 0 };

    #[inline]
    pub fn add(&mut self, value: u64) {
        *self = Bounds { low: self.low.min(value), high: self.high.max(value) };
    }

    #[inline]
    pub fn add_unless_zero(&mut self, value: u64) {
        if value != 0 {
            self.add(value);
        }
    }
}

impl Header {
    pub fn new(stream: Stream, process: u32, thread: u32, dictionary: u32) -> Header {
        let (magic, version, stream) = (MAGIC, VERSION, stream as u16);
        let (times, correlations) = (Bounds::EMPTY, Bounds::EMPTY);
        Header {
            magic,
            version,
            stream,
            process,
            thread,
            dictionary,
            times,
            correlations,
            ..Header::zeroed()
        }
    }

    pub fn is(&self, stream: Stream) -> bool {
        self.stream == stream as u16
    }

    /// A later release may add streams.
    pub fn is_known(&self) -> bool {
        self.stream <= Stream::Measures as u16
    }

    fn own_checksum(&self) -> u32 {
        crc32fast::hash(&bytemuck::bytes_of(self)[..HEADER_BYTES - 4])
    }

    fn parse(bytes: &[u8]) -> Option<Header> {
        let header: Header = bytemuck::pod_read_unaligned(bytes.get(..HEADER_BYTES)?);
        let is_valid = (header.magic, header.version) == (MAGIC, VERSION)
            && header.checksum == header.own_checksum()
            && header.payload_bytes.max(header.packed_bytes) <= MAX_PAYLOAD_BYTES;
        is_valid.then_some(header)
    }
}

/// Turns payloads into chunks.
pub struct Packer {
    /// For the first part of a payload, and for the second, which is all noise. Searching that for
    /// repeats would take a quarter of the recorder's time, so its bytes are only entropy-coded.
    compressors: [Compressor<'static>; 2],
    packed: Vec<u8>,
}

impl Default for Packer {
    fn default() -> Packer {
        use CParameter::{HashLog, LiteralCompressionMode, MinMatch};
        let new = |level, settings: &[CParameter]| {
            let mut compressor = Compressor::new(level)?;
            settings.iter().try_for_each(|&setting| compressor.set_parameter(setting))?;
            io::Result::Ok(compressor)
        };
        let for_noise = [LiteralCompressionMode(ParamSwitch::Enable), MinMatch(7), HashLog(6)];
        let compressors = [new(1, &[]), new(-1000, &for_noise)]
            .map(|made| made.expect("these are valid settings"));
        Packer { compressors, packed: Vec::new() }
    }
}

impl Packer {
    /// There are one or two parts, and each is a frame of its own.
    pub fn pack(
        &mut self,
        mut header: Header,
        parts: &[&[u8]],
        out: &mut Vec<u8>,
    ) -> io::Result<()> {
        let start = out.len();
        out.resize(start + HEADER_BYTES, 0);
        for (part, compressor) in parts.iter().zip(&mut self.compressors) {
            self.packed.clear();
            self.packed.reserve(compress_bound(part.len()));
            compressor.compress_to_buffer(part, &mut self.packed)?;
            out.extend_from_slice(&self.packed);
        }
        let (front, packed) = out[start..].split_at_mut(HEADER_BYTES);
        header.payload_bytes = parts.iter().map(|part| part.len() as u32).sum();
        header.packed_bytes = packed.len() as u32;
        header.packed_checksum = crc32fast::hash(packed);
        header.checksum = header.own_checksum();
        front.copy_from_slice(bytemuck::bytes_of(&header));
        Ok(())
    }
}

/// A chunk that has been found in a file.
#[derive(Clone, Copy, Debug)]
pub struct Chunk {
    pub header: Header,
    /// Which of its recorder's files it is in. Only a flight recorder has several.
    pub part: usize,
    /// Of its payload.
    offset: u64,
}

impl Chunk {
    pub fn bytes(&self) -> u64 {
        HEADER_BYTES as u64 + u64::from(self.header.packed_bytes)
    }

    /// `None` if it is damaged.
    pub fn packed(&self, file: &File) -> io::Result<Option<Vec<u8>>> {
        let mut packed = vec![0; self.header.packed_bytes as usize];
        file.read_exact_at(&mut packed, self.offset)?;
        Ok((crc32fast::hash(&packed) == self.header.packed_checksum).then_some(packed))
    }

    /// `None` if it is damaged.
    pub fn payload(&self, file: &File) -> io::Result<Option<Vec<u8>>> {
        let unpack = |packed: Vec<u8>| {
            zstd::bulk::decompress(&packed, self.header.payload_bytes as usize).ok()
        };
        Ok(self.packed(file)?.and_then(unpack))
    }
}

/// Finds the whole chunks of a file, skipping what lies between them.
pub struct Scanner<'a> {
    file: &'a File,
    offset: u64,
    /// When the scan began. The file may be growing.
    pub length: u64,
}

impl<'a> Scanner<'a> {
    pub fn new(file: &'a File) -> io::Result<Scanner<'a>> {
        Ok(Scanner { file, offset: 0, length: file.metadata()?.len() })
    }

    pub fn next_chunk(&mut self) -> io::Result<Option<Chunk>> {
        // A header is nearly always right here. If not, look further at a time.
        let mut reach = HEADER_BYTES as u64;
        while self.offset + HEADER_BYTES as u64 <= self.length {
            let mut window = vec![0; reach.min(self.length - self.offset) as usize];
            self.file.read_exact_at(&mut window, self.offset)?;
            let starts = window.len() - HEADER_BYTES + 1;
            let found = (0..starts).filter(|&at| window[at..].starts_with(&MAGIC)).find_map(|at| {
                let offset = self.offset + (at + HEADER_BYTES) as u64;
                let chunk = Chunk { header: Header::parse(&window[at..])?, part: 0, offset };
                (offset + u64::from(chunk.header.packed_bytes) <= self.length).then_some(chunk)
            });
            if let Some(chunk) = found {
                self.offset = chunk.offset + u64::from(chunk.header.packed_bytes);
                return Ok(Some(chunk));
            }
            self.offset += starts as u64;
            reach = 1 << 20;
        }
        Ok(None)
    }
}

/// The version that a file says it has, if it starts as a capture file does.
pub fn stated_version(file: &File) -> Option<u16> {
    let mut start = [0; 6];
    file.read_exact_at(&mut start, 0).ok()?;
    start.starts_with(&MAGIC).then(|| u16::from_le_bytes([start[4], start[5]]))
}
