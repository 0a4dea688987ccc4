//! A few protobuf fields, put together in registers.
//!
//! A slice takes over a hundred bytes, most of them in varints. To append those a byte at a time
//! would be the greatest cost of a timeline.

const VARINT: u32 = 0;
const FIXED: u32 = 1;
const LENGTH_DELIMITED: u32 = 2;

/// At most 16 bytes.
#[derive(Clone, Copy)]
pub struct Packed {
    bytes: u128,
    length: u32,
}

impl Packed {
    #[inline(always)]
    pub fn uint(field: u32, value: impl Into<u64>) -> Packed {
        Packed::key(field, VARINT).then(Packed::varint(value.into()))
    }

    #[inline(always)]
    pub fn fixed(field: u32, value: u64) -> Packed {
        Packed::key(field, FIXED).then(Packed { bytes: value.into(), length: 8 })
    }

    /// What comes before a text or a message of `length` bytes.
    #[inline(always)]
    pub fn head(field: u32, length: u8) -> Packed {
        debug_assert!(length < 0x80);
        Packed::key(field, LENGTH_DELIMITED).then(Packed { bytes: length.into(), length: 1 })
    }

    /// These fields as a message.
    #[inline(always)]
    pub fn inside(self, field: u32) -> Packed {
        Packed::head(field, self.length as u8).then(self)
    }

    #[inline(always)]
    pub fn then(self, next: Packed) -> Packed {
        debug_assert!(self.length + next.length <= 16);
        let bytes = self.bytes | next.bytes << (8 * self.length);
        Packed { bytes, length: self.length + next.length }
    }

    #[inline(always)]
    pub fn append(self, out: &mut Vec<u8>) {
        let end = out.len() + self.length as usize;
        out.extend_from_slice(&self.bytes.to_le_bytes());
        out.truncate(end);
    }

    #[inline(always)]
    fn key(field: u32, wire_type: u32) -> Packed {
        Packed::varint((field << 3 | wire_type).into())
    }

    #[inline(always)]
    fn varint(value: u64) -> Packed {
        if value < 0x80 {
            return Packed { bytes: value.into(), length: 1 };
        }
        // Spreads 56 bits over 8 bytes by halves: 28 bits, then 14, then 7.
        let low = value & 0x0fff_ffff | value << 4 & 0x0fff_ffff_0000_0000;
        let low = low & 0x0000_3fff_0000_3fff | low << 2 & 0x3fff_0000_3fff_0000;
        let low = low & 0x007f_007f_007f_007f | low << 1 & 0x7f00_7f00_7f00_7f00;
        const MORE: u64 = 0x8080_8080_8080_8080;
        let length = value.ilog2() / 7 + 1;
        if length <= 8 {
            return Packed { bytes: (low | MORE >> (8 * (9 - length))).into(), length };
        }
        // The top bit of the ninth byte is also the mark that there is a tenth, which is then 1.
        let high = value >> 56 | value >> 63 << 8;
        Packed { bytes: u128::from(low | MORE) | u128::from(high) << 64, length }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use prost::encoding::{bytes, uint64};

    use super::*;

    proptest! {
        #![proptest_config(Config {
            cases: 4000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn fields_are_as_prost_encodes_them(field in 1..100u32, bits: u64, shift in 0..64) {
            let mut inner = Vec::new();
            let mut theirs = Vec::new();
            let mut ours = Vec::new();
            uint64::encode(field, &(bits >> shift), &mut inner);
            bytes::encode(field, &inner, &mut theirs);
            Packed::uint(field, bits >> shift).inside(field).append(&mut ours);
            prop_assert_eq!(ours, theirs);
        }
    }
}
