//! A chunk's header, and its layout in each version of the format.

use bytemuck::{Pod, Zeroable};
use wavetap_model::Span;

use crate::{Counts, VERSION};

/// What every chunk starts with.
pub const MAGIC: [u8; 4] = *b"WTAP";

/// Writers stay below these, so a reader need not believe a header that says more.
const MAX_PAYLOAD_BYTES: u32 = 64 << 20;
pub const MAX_HEADER_BYTES: usize = 16 << 10;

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
    /// A process's allocations and graph steps. Version 1 has them among its other work. They are
    /// apart because a reader of any stretch of time needs all the earlier ones.
    Allocations = 6,
    /// A process's slices, and the stacks that they have.
    Slices = 7,
}

/// The least and the greatest of some numbers. With no numbers, `low > high`.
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

    pub fn is_empty(self) -> bool {
        self.low > self.high
    }

    pub fn union(self, other: Bounds) -> Bounds {
        Bounds { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// For bounds of time.
    pub fn touches(self, span: Span) -> bool {
        !self.is_empty() && span.touches(Span::new(self.low, self.high))
    }
}

/// What is known of a chunk without decompressing it.
#[derive(Clone, Debug)]
pub struct Header {
    pub version: u16,
    stream: u16,
    pub process: u32,
    pub thread: u32,
    /// The dictionary that its names are in.
    pub dictionary: u32,
    pub times: Bounds,
    /// Leaves out 0, which stands for none.
    pub correlations: Bounds,
    /// The events that begin in it.
    pub counts: Counts,
    /// For a chunk of steps, its [`Unpaired`](crate::unpaired::Unpaired) in postcard. It is empty
    /// in version 1, and if it would not fit.
    pub unpaired_steps: Box<[u8]>,
    pub payload_bytes: u32,
    pub compressed_bytes: u32,
    /// CRC-32 of the compressed payload.
    pub payload_checksum: u32,
}

/// How a header starts in both versions. Like all the format, it is little-endian.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Prefix {
    magic: [u8; 4],
    version: u16,
    stream: u16,
    process: u32,
    thread: u32,
    dictionary: u32,
    compressed_bytes: u32,
    times: Bounds,
    correlations: Bounds,
}

/// What follows the prefix in version 1, before the header's own checksum.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Version1 {
    counts: [u32; 12],
    payload_bytes: u32,
    reserved: u32,
    payload_checksum: u32,
}

/// What follows the prefix in version 2, before the counts, the unpaired steps and the header's
/// own checksum.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Version2 {
    header_bytes: u32,
    payload_bytes: u32,
    payload_checksum: u32,
}

const CHECKSUM_BYTES: usize = size_of::<u32>();
const VERSION_1_BYTES: usize = size_of::<Prefix>() + size_of::<Version1>() + CHECKSUM_BYTES;
const VERSION_2_FIXED_BYTES: usize = size_of::<Prefix>() + size_of::<Version2>() + CHECKSUM_BYTES;
const _: () = assert!(VERSION_1_BYTES == 120 && VERSION_2_FIXED_BYTES == 72);
const _: () = assert!(cfg!(target_endian = "little"));

impl Header {
    /// That of a chunk with nothing in it yet.
    pub fn new(stream: Stream, process: u32, thread: u32, dictionary: u32) -> Header {
        Header {
            version: VERSION,
            stream: stream as u16,
            process,
            thread,
            dictionary,
            times: Bounds::EMPTY,
            correlations: Bounds::EMPTY,
            counts: Counts::default(),
            unpaired_steps: Box::default(),
            payload_bytes: 0,
            compressed_bytes: 0,
            payload_checksum: 0,
        }
    }

    pub fn is(&self, stream: Stream) -> bool {
        self.stream == stream as u16
    }

    /// A later release may add streams.
    pub fn is_known(&self) -> bool {
        self.stream <= Stream::Slices as u16
    }

    /// Appends it, in the newest version.
    pub fn write(&self, out: &mut Vec<u8>) {
        let mut variable = postcard::to_stdvec(&self.counts).expect("counts are plain numbers");
        if VERSION_2_FIXED_BYTES + variable.len() + self.unpaired_steps.len() <= MAX_HEADER_BYTES {
            variable.extend_from_slice(&self.unpaired_steps);
        }
        let prefix = Prefix {
            magic: MAGIC,
            version: VERSION,
            stream: self.stream,
            process: self.process,
            thread: self.thread,
            dictionary: self.dictionary,
            compressed_bytes: self.compressed_bytes,
            times: self.times,
            correlations: self.correlations,
        };
        let sizes = Version2 {
            header_bytes: (VERSION_2_FIXED_BYTES + variable.len()) as u32,
            payload_bytes: self.payload_bytes,
            payload_checksum: self.payload_checksum,
        };
        let start = out.len();
        out.extend_from_slice(bytemuck::bytes_of(&prefix));
        out.extend_from_slice(bytemuck::bytes_of(&sizes));
        out.extend_from_slice(&variable);
        out.extend_from_slice(&crc32fast::hash(&out[start..]).to_le_bytes());
    }

    /// The header that `bytes` start with, and its length, if it is whole and intact.
    pub fn parse(bytes: &[u8]) -> Option<(Header, usize)> {
        let (prefix, rest) = take::<Prefix>(bytes)?;
        let length = match (prefix.magic, prefix.version) {
            (MAGIC, 1) => VERSION_1_BYTES,
            (MAGIC, 2) => take::<Version2>(rest)?.0.header_bytes as usize,
            _ => return None,
        };
        let whole = bytes.get(..length).filter(|_| length <= MAX_HEADER_BYTES)?;
        let (checked, checksum) = whole.split_last_chunk::<CHECKSUM_BYTES>()?;
        if crc32fast::hash(checked) != u32::from_le_bytes(*checksum) {
            return None;
        }
        let rest = checked.get(size_of::<Prefix>()..)?;
        let mut header = Header {
            version: prefix.version,
            stream: prefix.stream,
            times: prefix.times,
            correlations: prefix.correlations,
            compressed_bytes: prefix.compressed_bytes,
            ..Header::new(Stream::Ledger, prefix.process, prefix.thread, prefix.dictionary)
        };
        if prefix.version == 1 {
            let (fields, _) = take::<Version1>(rest)?;
            header.payload_bytes = fields.payload_bytes;
            header.payload_checksum = fields.payload_checksum;
            header.counts = fields.counts.map(u64::from).into();
        } else {
            let (fields, variable) = take::<Version2>(rest)?;
            let (counts, unpaired_steps) = postcard::take_from_bytes(variable).ok()?;
            header.payload_bytes = fields.payload_bytes;
            header.payload_checksum = fields.payload_checksum;
            header.counts = counts;
            header.unpaired_steps = unpaired_steps.into();
        }
        let is_plausible = header.payload_bytes.max(header.compressed_bytes) <= MAX_PAYLOAD_BYTES;
        is_plausible.then_some((header, length))
    }
}

fn take<T: Pod>(bytes: &[u8]) -> Option<(T, &[u8])> {
    let (own, rest) = bytes.split_at_checked(size_of::<T>())?;
    Some((bytemuck::pod_read_unaligned(own), rest))
}
