//! How OTF2 lays out integers, records and chunks.

use std::io::{self, Write};

/// A reference to nothing.
pub const UNDEFINED: u32 = u32::MAX;

/// What chunks and the anchor start with: a header's type, and the mark of little-endian numbers.
pub const START: [u8; 2] = [0x03, 0x42];
/// The ends of a file and of its buffer.
pub const END: [u8; 2] = [0x02, 0x01];

/// In place of a length, for an integer with all bits set or a record that is long.
const ESCAPE: u8 = 0xff;

/// [`START`], and the numbers of the chunk's first and last events.
const HEADER_BYTES: usize = 18;

/// Appends OTF2's encodings to a buffer.
pub trait Encode {
    /// A count of bytes, and that many from the least significant up.
    fn uint64(&mut self, value: u64);
    fn uint32(&mut self, value: u32);
    /// Ends with a NUL, and so can hold no other.
    fn text(&mut self, text: &str);
    /// A type, a length, and the fields.
    fn record(&mut self, kind: u8, fields: impl FnOnce(&mut Self));
}

impl Encode for Vec<u8> {
    fn uint64(&mut self, value: u64) {
        if value == u64::MAX {
            return self.push(ESCAPE);
        }
        let length = 8 - value.leading_zeros() as usize / 8;
        self.push(length as u8);
        self.extend_from_slice(&value.to_le_bytes()[..length]);
    }

    fn uint32(&mut self, value: u32) {
        self.uint64(if value == UNDEFINED { u64::MAX } else { value.into() });
    }

    fn text(&mut self, text: &str) {
        self.extend_from_slice(text.replace('\0', "\u{fffd}").as_bytes());
        self.push(0);
    }

    fn record(&mut self, kind: u8, fields: impl FnOnce(&mut Self)) {
        self.extend([kind, ESCAPE]);
        let start = self.len();
        fields(self);
        match self.len() - start {
            length if length < ESCAPE.into() => self[start - 1] = length as u8,
            length => drop(self.splice(start..start, (length as u64).to_le_bytes())),
        }
    }
}

/// A file of chunks of one size, which no record straddles. The last is cut short.
pub struct Chunks<W> {
    out: W,
    size: usize,
    chunk: Vec<u8>,
    /// How many events there were before this chunk, and are with it.
    before: u64,
    pub events: u64,
}

impl<W: Write> Chunks<W> {
    pub fn new(out: W, size: usize) -> Chunks<W> {
        Chunks { out, size, chunk: vec![0; HEADER_BYTES], before: 0, events: 0 }
    }

    /// Appends records that must stay together, and are much smaller than a chunk.
    pub fn append(&mut self, records: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        let start = self.chunk.len();
        records(&mut self.chunk);
        if self.chunk.len() + END.len() > self.size {
            let records = self.chunk.split_off(start);
            self.chunk.resize(self.size, 0);
            self.write()?;
            self.chunk.extend(records);
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.chunk.extend(END);
        self.write()?;
        Ok(self.out)
    }

    fn write(&mut self) -> io::Result<()> {
        let [first, last] = [self.before + 1, self.events].map(u64::to_le_bytes);
        self.chunk[..HEADER_BYTES].copy_from_slice(&[&START[..], &first, &last].concat());
        self.out.write_all(&self.chunk)?;
        self.chunk.truncate(HEADER_BYTES);
        self.before = self.events;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn encoded(encode: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
        let mut bytes = Vec::new();
        encode(&mut bytes);
        bytes
    }

    #[test]
    fn all_bits_set_is_undefined_only_at_the_full_width() {
        assert_eq!(encoded(|out| out.uint32(u32::MAX)), [0xff]);
        assert_eq!(encoded(|out| out.uint64(u64::MAX)), [0xff]);
        assert_eq!(encoded(|out| out.uint64(u32::MAX.into())), [4, 0xff, 0xff, 0xff, 0xff]);
        assert_eq!(encoded(|out| out.uint32(0)), [0]);
    }

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn an_integer_takes_the_fewest_bytes_that_hold_it(bits in 0..u64::MAX, shift in 0..64) {
            let value = bits >> shift;
            let bytes = encoded(|out| out.uint64(value));
            let (&length, digits) = bytes.split_first().unwrap();
            prop_assert_eq!(usize::from(length), digits.len());
            prop_assert_ne!(digits.last(), Some(&0));
            prop_assert_eq!(digits.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte)), value);
        }
    }
}
