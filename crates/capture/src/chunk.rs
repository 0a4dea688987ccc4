//! The framing of a capture file: a [`Header`], and then a payload compressed with Zstandard.

use std::cell::RefCell;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use zstd::bulk::{Compressor, Decompressor};
use zstd::zstd_safe::{CParameter, ParamSwitch, compress_bound};

use crate::header::{Header, MAGIC, MAX_HEADER_BYTES};

/// Nearly every header is shorter.
const USUAL_HEADER_BYTES: usize = 1 << 10;
/// How much of a damaged file is searched for a header at a time.
const SEARCH_BYTES: usize = 1 << 20;

/// Turns payloads into chunks.
pub struct Packer {
    /// For the first part of a payload, and for the second, which is all noise. Searching that for
    /// repeats would take a quarter of the recorder's time, so its bytes are only entropy-coded.
    compressors: [Compressor<'static>; 2],
    frames: [Vec<u8>; 2],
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
        Packer { compressors, frames: Default::default() }
    }
}

impl Packer {
    /// Appends a chunk to `out`. There are one or two parts, and each is a frame of its own.
    pub fn pack(
        &mut self,
        mut header: Header,
        parts: &[&[u8]],
        out: &mut Vec<u8>,
    ) -> io::Result<()> {
        let mut checksum = crc32fast::Hasher::new();
        let frames = &mut self.frames[..parts.len()];
        for ((part, compressor), frame) in parts.iter().zip(&mut self.compressors).zip(&mut *frames)
        {
            frame.clear();
            frame.reserve(compress_bound(part.len()));
            compressor.compress_to_buffer(part, frame)?;
            checksum.update(frame);
        }
        header.payload_bytes = parts.iter().map(|part| part.len() as u32).sum();
        header.compressed_bytes = frames.iter().map(|frame| frame.len() as u32).sum();
        header.payload_checksum = checksum.finalize();
        header.write(out);
        frames.iter().for_each(|frame| out.extend_from_slice(frame));
        Ok(())
    }
}

/// A chunk that has been found in a file.
#[derive(Clone, Debug)]
pub struct Chunk {
    pub header: Header,
    /// Which of its recorder's files it is in. Only a flight recorder has several.
    pub part: usize,
    header_bytes: usize,
    payload_offset: u64,
}

thread_local! {
    /// A buffer for compressed bytes, and a context. To make them would cost more than to
    /// decompress a small chunk.
    static UNPACKING: RefCell<(Vec<u8>, Decompressor<'static>)> = RefCell::default();
}

impl Chunk {
    /// Its length in the file.
    pub fn bytes(&self) -> u64 {
        self.header_bytes as u64 + u64::from(self.header.compressed_bytes)
    }

    /// Whether its payload passes the checksum.
    pub fn is_intact(&self, file: &File) -> io::Result<bool> {
        UNPACKING.with_borrow_mut(|(buffer, _)| Ok(self.compressed(file, buffer)?.is_some()))
    }

    /// `None` if it is damaged.
    pub fn payload(&self, file: &File) -> io::Result<Option<Vec<u8>>> {
        UNPACKING.with_borrow_mut(|(buffer, decompressor)| {
            let capacity = self.header.payload_bytes as usize;
            let compressed = self.compressed(file, buffer)?;
            Ok(compressed.and_then(|bytes| decompressor.decompress(bytes, capacity).ok()))
        })
    }

    fn compressed<'a>(&self, file: &File, buffer: &'a mut Vec<u8>) -> io::Result<Option<&'a [u8]>> {
        let length = self.header.compressed_bytes as usize;
        buffer.resize(length.max(buffer.len()), 0);
        let bytes = &mut buffer[..length];
        file.read_exact_at(bytes, self.payload_offset)?;
        Ok((crc32fast::hash(bytes) == self.header.payload_checksum).then_some(bytes))
    }
}

/// Finds the whole chunks of a file, skipping what lies between them.
pub struct Scanner<'a> {
    file: &'a File,
    offset: u64,
    /// When the scan began. The file may be growing.
    pub length: u64,
    window: Vec<u8>,
}

impl<'a> Scanner<'a> {
    pub fn new(file: &'a File) -> io::Result<Scanner<'a>> {
        Ok(Scanner { file, offset: 0, length: file.metadata()?.len(), window: Vec::new() })
    }

    pub fn next_chunk(&mut self) -> io::Result<Option<Chunk>> {
        // A header is nearly always right here. If not, look further at a time.
        let mut found = None;
        for window_bytes in [USUAL_HEADER_BYTES, MAX_HEADER_BYTES] {
            if found.is_none() {
                self.fill_window(window_bytes)?;
                found = self.chunk_at(0);
            }
        }
        while found.is_none() && self.offset < self.length {
            self.fill_window(SEARCH_BYTES + MAX_HEADER_BYTES)?;
            let searched = self.window.len().min(SEARCH_BYTES);
            let mut starts = (0..searched).filter(|&at| self.window[at..].starts_with(&MAGIC));
            found = starts.find_map(|at| self.chunk_at(at));
            self.offset += searched as u64;
        }
        if let Some(chunk) = &found {
            self.offset = chunk.payload_offset + u64::from(chunk.header.compressed_bytes);
        }
        Ok(found)
    }

    fn fill_window(&mut self, bytes: usize) -> io::Result<()> {
        self.window.resize((self.length - self.offset).min(bytes as u64) as usize, 0);
        self.file.read_exact_at(&mut self.window, self.offset)
    }

    /// The chunk whose header is at this position of the window, unless the file ends inside it.
    fn chunk_at(&self, at: usize) -> Option<Chunk> {
        let (header, header_bytes) = Header::parse(&self.window[at..])?;
        let payload_offset = self.offset + (at + header_bytes) as u64;
        let is_whole = payload_offset + u64::from(header.compressed_bytes) <= self.length;
        is_whole.then_some(Chunk { header, part: 0, header_bytes, payload_offset })
    }
}

/// The version that a file says it has, if it starts as a capture file does.
pub fn stated_version(file: &File) -> Option<u16> {
    let mut start = [0; 6];
    file.read_exact_at(&mut start, 0).ok()?;
    start.starts_with(&MAGIC).then(|| u16::from_le_bytes([start[4], start[5]]))
}
