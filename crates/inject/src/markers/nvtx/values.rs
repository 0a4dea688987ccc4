//! Reads the bytes of a payload by their [`Type`]. Nothing here allocates.
//!
//! The program's memory is read only within the payloads of the event, and behind the pointers that
//! its schema marks for a deep copy.

use std::fmt::{self, Display, Write};
use std::slice;

use super::abi::{self, PayloadData};
use super::types::{Enum, Field, Length, Struct, Type};
use super::{INHERITED, Registered, array};
use crate::markers::Scope;

/// Only the first so many fields of a struct can hold the length of a later one.
const LENGTH_FIELDS: usize = 32;
/// The most elements that are searched for a zero behind a pointer. Fewer are ever shown.
const LONGEST_SEARCH: usize = 4096;

/// The payloads of one event, which may refer to each other.
#[derive(Clone, Copy)]
pub struct Payloads<'a> {
    pub domain: &'a Scope,
    all: &'a [PayloadData],
}

/// One value that has been read from a payload.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    Signed(i64),
    Unsigned(u64),
    Single(f32),
    Double(f64),
    Address(u64),
    /// Code units of so many bytes each, which a zero may end early.
    Text(&'a [u8], usize),
    Bytes(&'a [u8]),
    Enum(&'static Enum, u64),
    Struct(&'static Struct, &'a [u8], Payloads<'a>),
    Array(Type, &'a [u8], Payloads<'a>),
}

impl<'a> Payloads<'a> {
    /// # Safety
    /// Each of `all` is as NVTX's header says, down to its registered strings and deep copies.
    pub unsafe fn new(domain: &'a Scope, all: &'a [PayloadData]) -> Payloads<'a> {
        Payloads { domain, all }
    }

    /// Each that is to be shown, or `None` for one that can't be read.
    pub fn shown(self) -> impl Iterator<Item = Option<(Type, Value<'a>)>> {
        let is_shown = |data: &&PayloadData| data.type_id != abi::REFERENCED && data.size != 0;
        self.all.iter().filter(is_shown).map(move |data| self.whole(data))
    }

    fn whole(self, data: &PayloadData) -> Option<(Type, Value<'a>)> {
        let of = Type::of(self.domain, data.type_id)?;
        let bytes = self.bytes(data)?;
        let is_one = matches!(of, Type::Struct(_)) || bytes.len() / of.size()?.max(1) == 1;
        Some((of, if is_one { self.one(of, bytes)? } else { self.many(of, bytes) }))
    }

    fn bytes(self, data: &PayloadData) -> Option<&'a [u8]> {
        // SAFETY: the promise made to `new`. Only a string may leave its size to be found.
        unsafe {
            match (data.size, Type::of(self.domain, data.type_id)) {
                _ if data.bytes.is_null() => None,
                (usize::MAX, Some(Type::Text(width))) => Some(up_to_zero(data.bytes, width)),
                (size, _) => isize::try_from(size).ok().map(|_| array(data.bytes, size)),
            }
        }
    }

    /// The value that `bytes` start with.
    pub fn one(self, of: Type, bytes: &'a [u8]) -> Option<Value<'a>> {
        if let Type::Struct(it) = of {
            return Some(Value::Struct(it, bytes, self));
        }
        let bytes = bytes.get(..of.size()?)?;
        let number = little_endian(bytes);
        Some(match of {
            Type::Signed(size) => {
                let unused = 64 - 8 * size;
                Value::Signed((number << unused) as i64 >> unused)
            }
            Type::Unsigned(_) => Value::Unsigned(number),
            Type::Float(2) => Value::Single(half(number as u16)),
            Type::Float(4) => Value::Single(f32::from_bits(number as u32)),
            Type::Float(_) => Value::Double(f64::from_bits(number)),
            Type::BrainFloat => Value::Single(f32::from_bits((number as u32) << 16)),
            Type::Address(_) => Value::Address(number),
            Type::Category => category(self.domain, number),
            Type::RegisteredString => {
                // SAFETY: the promise made to `new`.
                let text = unsafe { (number as *const Registered).as_ref() };
                Value::Text(text.copied().unwrap_or_default(), 1)
            }
            Type::Enum(it) => Value::Enum(it, number),
            Type::Text(width) => Value::Text(bytes, width),
            Type::Struct(_) | Type::Opaque { .. } => Value::Bytes(bytes),
        })
    }

    fn many(self, of: Type, bytes: &'a [u8]) -> Value<'a> {
        match of {
            Type::Text(width) => Value::Text(bytes, width),
            Type::Opaque { size: 1, .. } => Value::Bytes(bytes),
            _ => Value::Array(of, bytes, self),
        }
    }

    /// Gives `visit` each field, with its value if that can be read. Gives where the last one ends.
    pub fn fields(
        self,
        of: &'static Struct,
        bytes: &'a [u8],
        visit: &mut dyn FnMut(&'static Field, Option<Value<'a>>),
    ) -> Option<usize> {
        let mut lengths = [None; LENGTH_FIELDS];
        let mut cursor = Some(0);
        for (index, field) in of.fields.iter().enumerate() {
            let start = field.start(cursor);
            let count = self.count(field.length, &lengths);
            let read = start.and_then(|start| self.field(field, count, bytes.get(start..)?));
            let (value, size) = read.unzip();
            cursor = start.zip(size).map(|(start, size)| start + size);
            if let Some(length) = lengths.get_mut(index) {
                *length = value.and_then(Value::as_length);
            }
            visit(field, value);
        }
        cursor
    }

    /// `None` unless it is an array whose length is stated.
    fn count(self, length: Length, lengths: &[Option<usize>]) -> Option<usize> {
        match length {
            Length::One | Length::ZeroTerminated => None,
            Length::Fixed(count) => Some(count),
            Length::InField(index) => *lengths.get(index)?,
            Length::InPayload(index) => {
                // That payload may not refer to another in its turn.
                let alone = Payloads { all: &[], ..self };
                alone.whole(self.all.get(index)?)?.1.as_length()
            }
        }
    }

    /// The field that `bytes` start with, and its size there.
    fn field(
        self,
        field: &Field,
        count: Option<usize>,
        bytes: &'a [u8],
    ) -> Option<(Value<'a>, usize)> {
        if !field.has(abi::POINTER) {
            return self.embedded(field, count, bytes);
        }
        let address = little_endian(bytes.get(..8)?);
        let target = self.target(field, count, address as usize);
        let value = target.and_then(|target| self.embedded(field, count, target));
        Some((value.map_or(Value::Address(address), |(value, _)| value), 8))
    }

    fn embedded(
        self,
        field: &Field,
        count: Option<usize>,
        bytes: &'a [u8],
    ) -> Option<(Value<'a>, usize)> {
        let of = field.of?;
        match (field.length, of) {
            (Length::One, Type::Struct(it)) if of.size().is_none() => {
                Some((self.one(of, bytes)?, self.fields(it, bytes, &mut |_, _| {})?))
            }
            (Length::One, _) => Some((self.one(of, bytes.get(..of.size()?)?)?, of.size()?)),
            (Length::ZeroTerminated, _) => {
                let size = of.size().filter(|&size| size > 0)?;
                let count = bytes.chunks_exact(size).take_while(|it| !is_zero(it)).count();
                Some((self.many(of, &bytes[..count * size]), (count + 1) * size))
            }
            _ => {
                let size = of.size()?.checked_mul(count?)?;
                Some((self.many(of, bytes.get(..size)?), size))
            }
        }
    }

    /// The memory at a pointer, if it may be read.
    fn target(self, field: &Field, count: Option<usize>, address: usize) -> Option<&'a [u8]> {
        let within = |data| {
            let bytes = self.bytes(data)?;
            bytes.get(address.checked_sub(bytes.as_ptr() as usize)?..).filter(|it| !it.is_empty())
        };
        if address == 0 || !field.has(abi::DEEP_COPY) {
            return self.all.iter().find_map(within);
        }
        let size = field.of?.size().filter(|&size| size > 0)?;
        let count = match field.length {
            // SAFETY: the promise made to `new`.
            Length::ZeroTerminated => return Some(unsafe { up_to_zero(address as _, size) }),
            Length::One => 1,
            _ => count?,
        };
        let size = size.checked_mul(count).filter(|&size| isize::try_from(size).is_ok())?;
        // SAFETY: the promise made to `new`.
        Some(unsafe { slice::from_raw_parts(address as *const u8, size) })
    }
}

/// By its name, if it was given one.
pub fn category(domain: &Scope, number: u64) -> Value<'static> {
    INHERITED
        .category_names
        .get(domain, number)
        .map_or(Value::Unsigned(number), |name| Value::Text(name, 1))
}

/// # Safety
/// `start` is that of elements of `size` bytes, which one that is all zeroes ends.
unsafe fn up_to_zero<'a>(start: *const u8, size: usize) -> &'a [u8] {
    // SAFETY: the caller's promise. No element is read after the last.
    unsafe {
        let is_more = |index: &usize| !is_zero(array(start.add(index * size), size));
        array(start, size * (0..LONGEST_SEARCH).take_while(is_more).count())
    }
}

fn is_zero(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte))
}

/// IEEE's 16 bits. With the exponent's bias put right, they are the top of a float.
fn half(bits: u16) -> f32 {
    let magnitude = u32::from(bits & 0x7fff) << 13;
    let size = match bits & 0x7c00 {
        0x7c00 => f32::from_bits(magnitude | 0x7f80_0000),
        _ => f32::from_bits(magnitude) * 2f32.powi(112),
    };
    if bits & 0x8000 == 0 { size } else { -size }
}

impl<'a> Value<'a> {
    /// A struct of one field stands for that field.
    pub fn unwrapped(self) -> Value<'a> {
        let Value::Struct(of @ Struct { fields, .. }, bytes, payloads) = self else { return self };
        let mut only = None;
        if fields.len() == 1 {
            payloads.fields(of, bytes, &mut |_, value| only = value);
        }
        only.map_or(self, Value::unwrapped)
    }

    pub fn as_number(self) -> Option<f64> {
        match self.unwrapped() {
            Value::Signed(number) => Some(number as f64),
            Value::Unsigned(number) | Value::Enum(_, number) => Some(number as f64),
            Value::Single(number) => Some(number.into()),
            Value::Double(number) => Some(number),
            _ => None,
        }
    }

    pub fn as_integer(self) -> Option<i64> {
        match self.unwrapped() {
            Value::Signed(number) => Some(number),
            Value::Unsigned(number) => number.try_into().ok(),
            _ => None,
        }
    }

    /// An integer, or the product of an array's few dimensions.
    fn as_length(self) -> Option<usize> {
        let dimension = |value: Value| Some(value.as_integer()?.max(0) as usize);
        match self.unwrapped() {
            Value::Array(of, bytes, payloads) if bytes.len() <= 256 => {
                let mut dimensions = elements(of, bytes, payloads).map(dimension);
                dimensions.try_fold(1, |product, next| next?.checked_mul(product))
            }
            scalar => dimension(scalar),
        }
    }
}

fn elements<'a>(
    of: Type,
    bytes: &'a [u8],
    payloads: Payloads<'a>,
) -> impl Iterator<Item = Value<'a>> {
    let size = of.size().unwrap_or(1).max(1);
    bytes.chunks_exact(size).map_while(move |bytes| payloads.one(of, bytes))
}

impl Display for Value<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.unwrapped() {
            Value::Signed(number) => number.fmt(out),
            Value::Unsigned(number) => number.fmt(out),
            Value::Single(number) => number.fmt(out),
            Value::Double(number) => number.fmt(out),
            Value::Address(number) => write!(out, "{number:#x}"),
            Value::Text(units, width) => text(units, width, out),
            Value::Bytes(bytes) => bytes.iter().try_for_each(|byte| write!(out, "{byte:02x}")),
            Value::Enum(of, number) => member(of, number, out),
            Value::Array(of, bytes, payloads) => {
                out.write_char('[')?;
                for (index, element) in elements(of, bytes, payloads).enumerate() {
                    write!(out, "{}{element}", if index == 0 { "" } else { ", " })?;
                }
                out.write_char(']')
            }
            Value::Struct(of, bytes, payloads) => {
                let mut written = out.write_char('{');
                let mut separator = "";
                payloads.fields(of, bytes, &mut |field, value| {
                    if let Some(value) =
                        value.filter(|_| written.is_ok() && !field.has(abi::HIDDEN))
                    {
                        written = write!(out, "{separator}{}={value}", field.name);
                        separator = ", ";
                    }
                });
                written.and_then(|()| out.write_char('}'))
            }
        }
    }
}

fn text(units: &[u8], width: usize, out: &mut impl Write) -> fmt::Result {
    let numbers = units.chunks_exact(width).map(little_endian).take_while(|&unit| unit != 0);
    let letter = |letter: Option<char>| letter.unwrap_or(char::REPLACEMENT_CHARACTER);
    match width {
        1 => units[..numbers.count()].utf8_chunks().try_for_each(|chunk| {
            out.write_str(chunk.valid())?;
            chunk.invalid().first().map_or(Ok(()), |_| out.write_char(letter(None)))
        }),
        2 => char::decode_utf16(numbers.map(|unit| unit as u16))
            .try_for_each(|decoded| out.write_char(letter(decoded.ok()))),
        _ => numbers
            .map(|unit| letter(char::from_u32(unit as u32)))
            .try_for_each(|it| out.write_char(it)),
    }
}

/// A member's name, or the names of flags with `|` between, or else the number.
fn member(of: &Enum, number: u64, out: &mut impl Write) -> fmt::Result {
    if let Some(member) = of.members.iter().find(|member| member.value == number) {
        return out.write_str(&member.name);
    }
    let mut rest = number;
    let mut separator = "";
    for flag in of.members.iter().filter(|member| member.is_flag && member.value != 0) {
        if rest & flag.value == flag.value {
            write!(out, "{separator}{}", flag.name)?;
            rest &= !flag.value;
            separator = "|";
        }
    }
    if rest != 0 || separator.is_empty() { write!(out, "{separator}{rest}") } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use std::ptr::null;

    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::markers::nvtx::DEFAULT;

    #[test]
    fn halves_are_read() {
        let halves = [0x3c00, 0xc500, 0x0001, 0x7bff, 0xfc00].map(half);
        assert_eq!(halves, [1.0, -5.0, 2f32.powi(-24), 65504.0, f32::NEG_INFINITY]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        /// With no deep copies and no registered strings, whose pointers are trusted.
        #[test]
        fn no_schema_reads_beyond_its_payload(
            entries in vec((0..128u64, 0..80u64, select(vec![0, 1, 2, 7, u64::MAX]), select(vec![0, 0, 0, 5, u64::MAX])), 0..8),
            is_static: bool,
            bytes in vec(0..4u8, 1..64),
        ) {
            let fields = entries.iter().map(|&(flags, type_id, detail, offset)| {
                let words = [flags, type_id, 0, 0, detail, offset, 0, 0];
                // SAFETY: an entry is eight words, and these have null for each pointer.
                unsafe { Field::new(DEFAULT, &std::mem::transmute::<[u64; 8], abi::SchemaEntry>(words), None) }
            });
            let of = Box::leak(Box::new(Struct::new(String::new(), fields.collect(), None, is_static)));
            let all = [
                PayloadData { type_id: abi::REFERENCED, size: bytes.len(), bytes: bytes.as_ptr() },
                PayloadData { type_id: 5, size: 4, bytes: null() },
            ];
            // SAFETY: the first has its bytes, and the second is null.
            let payloads = unsafe { Payloads::new(DEFAULT, &all) };
            let mut visited = 0;
            payloads.fields(of, &bytes, &mut |_, value| {
                visited += 1;
                if let Some(Value::Text(part, _) | Value::Bytes(part) | Value::Array(_, part, _)) = value {
                    let (whole, part) = (bytes.as_ptr_range(), part.as_ptr_range());
                    assert!(whole.start <= part.start && part.end <= whole.end);
                }
            });
            prop_assert_eq!(visited, entries.len());
            prop_assert!(Value::Struct(of, &bytes, payloads).to_string().len() < 100_000);
        }
    }
}
