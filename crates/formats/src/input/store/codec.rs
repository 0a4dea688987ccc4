//! The binary form of stored values.
//!
//! An integer takes seven bits to a byte, and a time is the difference from the one before it.
//! Names, symbols, counters and stacks are positions in a [`Dictionary`]. The bytes never leave the process
//! that wrote them, so they have no version, and decoding trusts them.

use std::hash::Hash;
use std::mem;
use std::sync::Arc;

use foldhash::HashMap;
use wavetap_model::{Counter, Kind, Kinds, Name, Stack, StackFrame, Symbol, Time};

use crate::input::gather::Names;

/// A value that can be stored.
pub trait Codec: Sized {
    fn encode(&self, out: &mut Encoder);
    fn decode(input: &mut Decoder) -> Self;
}

/// The values that many events share.
#[derive(Default)]
pub struct Dictionary {
    names: Vec<Name>,
    symbols: Vec<Arc<Symbol>>,
    counters: Vec<Arc<Counter>>,
    stacks: Vec<Stack>,
}

impl Dictionary {
    /// Splits what [`Encoder::into_block`] gave into its dictionary and its events.
    pub fn read<'a>(block: &'a [u8], names: &mut Names) -> (Dictionary, &'a [u8]) {
        let empty = Dictionary::default();
        let mut input = Decoder::new(block, &empty, Kinds::all());
        let names = (0..u64::decode(&mut input)).map(|_| names.of_bytes(input.slice())).collect();
        let dictionary = Dictionary { names, ..Dictionary::default() };
        let mut input = Decoder::new(input.bytes, &dictionary, Kinds::all());
        let symbols = Vec::<Symbol>::decode(&mut input).into_iter().map(Arc::new).collect();
        let counters = Vec::<Counter>::decode(&mut input).into_iter().map(Arc::new).collect();
        let stacks =
            Vec::<Vec<StackFrame>>::decode(&mut input).into_iter().map(Into::into).collect();
        let events = &block[block.len() - input.bytes.len()..];
        (Dictionary { symbols, counters, stacks, ..dictionary }, events)
    }
}

/// Turns a run of values into bytes.
#[derive(Default)]
pub struct Encoder {
    pub bytes: Vec<u8>,
    pub dictionary: Dictionary,
    name_positions: HashMap<Name, usize>,
    /// Of symbols, counters and stacks, by their addresses.
    shared_positions: HashMap<usize, usize>,
    name_bytes: usize,
    last_time: u64,
}

impl Encoder {
    /// About how large its block would be.
    pub fn size(&self) -> usize {
        self.bytes.len() + self.name_bytes
    }

    /// The bytes of one value, which need nothing but the dictionary to be decoded.
    pub fn alone(&mut self, value: &impl Codec) -> &[u8] {
        self.bytes.clear();
        self.last_time = 0;
        value.encode(self);
        &self.bytes
    }

    /// The dictionary, followed by all that has been encoded.
    pub fn into_block(mut self) -> Vec<u8> {
        let events = mem::take(&mut self.bytes);
        // These add their names to the dictionary, so they are encoded first and placed second.
        let Dictionary { symbols, counters, stacks, .. } = &mut self.dictionary;
        let symbols = Vec::from_iter(symbols.drain(..).map(Arc::unwrap_or_clone));
        let counters = Vec::from_iter(counters.drain(..).map(Arc::unwrap_or_clone));
        let stacks = Vec::from_iter(stacks.drain(..).map(|stack| stack.to_vec()));
        symbols.encode(&mut self);
        counters.encode(&mut self);
        stacks.encode(&mut self);
        let shared = mem::take(&mut self.bytes);
        let names = mem::take(&mut self.dictionary.names);
        (names.len() as u64).encode(&mut self);
        names.iter().for_each(|name| self.slice(name.as_bytes()));
        [self.bytes, shared, events].concat()
    }

    /// Encodes a part of an event that [`Decoder::skippable`] can pass over.
    #[inline]
    pub fn skippable<T: Codec + Default + PartialEq>(&mut self, part: &T) {
        let is_there = *part != T::default();
        is_there.encode(self);
        if is_there {
            self.bytes.extend([0; 4]);
            let start = self.bytes.len();
            part.encode(self);
            let length = (self.bytes.len() - start) as u32;
            self.bytes[start - 4..start].copy_from_slice(&length.to_ne_bytes());
        }
    }

    fn slice(&mut self, bytes: &[u8]) {
        (bytes.len() as u64).encode(self);
        self.bytes.extend_from_slice(bytes);
    }
}

/// Takes values off the bytes of an [`Encoder`].
pub struct Decoder<'a> {
    pub bytes: &'a [u8],
    dictionary: &'a Dictionary,
    kinds: Kinds,
    last_time: u64,
}

impl<'a> Decoder<'a> {
    /// `kinds` says which of the skippable parts of events are wanted.
    pub fn new(bytes: &'a [u8], dictionary: &'a Dictionary, kinds: Kinds) -> Decoder<'a> {
        Decoder { bytes, dictionary, kinds, last_time: 0 }
    }

    /// A part of an event, which is left empty unless its `kind` is wanted. It can hold no time.
    #[inline]
    pub fn skippable<T: Codec + Default>(&mut self, kind: Kind) -> T {
        if bool::decode(self) {
            let length = u32::from_ne_bytes(self.array());
            if self.kinds.contains(kind) {
                return T::decode(self);
            }
            self.bytes = &self.bytes[length as usize..];
        }
        T::default()
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> [u8; N] {
        let (first, rest) = self.bytes.split_first_chunk().expect("they were encoded");
        self.bytes = rest;
        *first
    }

    fn slice(&mut self) -> &'a [u8] {
        let length = u64::decode(self) as usize;
        self.bytes.split_off(..length).expect("they were encoded")
    }
}

impl Codec for u64 {
    #[inline]
    fn encode(&self, out: &mut Encoder) {
        let mut rest = *self;
        while rest >= 0x80 {
            out.bytes.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.bytes.push(rest as u8);
    }

    #[inline]
    fn decode(input: &mut Decoder) -> u64 {
        let mut number = 0;
        let mut shift = 0;
        loop {
            let [byte] = input.array();
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return number;
            }
            shift += 7;
        }
    }
}

/// Declares that a type is stored as a `u64`, with the way there and the way back.
macro_rules! as_number {
    ($($type:ty: $there:expr, $back:expr;)*) => {$(
        impl Codec for $type {
            #[inline]
            fn encode(&self, out: &mut Encoder) {
                let there: fn($type) -> u64 = $there;
                there(*self).encode(out);
            }

            #[inline]
            fn decode(input: &mut Decoder) -> $type {
                let back: fn(u64) -> $type = $back;
                back(u64::decode(input))
            }
        }
    )*};
}

as_number! {
    bool: u64::from, |number| number != 0;
    u16: u64::from, |number| number as u16;
    u32: u64::from, |number| number as u32;
    // The sign goes to the lowest bit, which keeps small negative numbers short.
    i64: |it| ((it << 1) ^ (it >> 63)) as u64, |it| (it >> 1) as i64 ^ -((it & 1) as i64);
    // Round numbers end in zeros, which this moves to where they take no room.
    f64: |it| it.to_bits().swap_bytes(), |it| f64::from_bits(it.swap_bytes());
}

impl Codec for Time {
    #[inline]
    fn encode(&self, out: &mut Encoder) {
        self.0.wrapping_sub(mem::replace(&mut out.last_time, self.0)).cast_signed().encode(out);
    }

    #[inline]
    fn decode(input: &mut Decoder) -> Time {
        input.last_time = input.last_time.wrapping_add_signed(i64::decode(input));
        Time(input.last_time)
    }
}

/// Where `value` is in `all`, to which it is added if `key` is new.
#[inline]
fn position<K: Hash + Eq + Clone, T: Clone>(
    positions: &mut HashMap<K, usize>,
    key: &K,
    all: &mut Vec<T>,
    value: &T,
) -> u64 {
    positions.get(key).copied().unwrap_or_else(|| {
        positions.insert(key.clone(), all.len());
        all.push(value.clone());
        all.len() - 1
    }) as u64
}

impl Codec for Name {
    #[inline]
    fn encode(&self, out: &mut Encoder) {
        let known = out.dictionary.names.len() as u64;
        let position = position(&mut out.name_positions, self, &mut out.dictionary.names, self);
        if position == known {
            out.name_bytes += self.len();
        }
        position.encode(out);
    }

    #[inline]
    fn decode(input: &mut Decoder) -> Name {
        input.dictionary.names[u64::decode(input) as usize].clone()
    }
}

macro_rules! shared {
    ($($type:ty: $list:ident),*) => {$(
        impl Codec for Arc<$type> {
            #[inline]
            fn encode(&self, out: &mut Encoder) {
                let address = Arc::as_ptr(self).addr();
                position(&mut out.shared_positions, &address, &mut out.dictionary.$list, self)
                    .encode(out);
            }

            #[inline]
            fn decode(input: &mut Decoder) -> Self {
                input.dictionary.$list[u64::decode(input) as usize].clone()
            }
        }
    )*};
}

shared!(Symbol: symbols, Counter: counters, [StackFrame]: stacks);

macro_rules! texts {
    ($($type:ty),*) => {$(
        impl Codec for $type {
            fn encode(&self, out: &mut Encoder) {
                out.slice(self.as_bytes());
            }

            fn decode(input: &mut Decoder) -> Self {
                str::from_utf8(input.slice()).expect("it was text").into()
            }
        }
    )*};
}

texts!(String, Box<str>);

impl<T: Codec> Codec for Option<T> {
    #[inline]
    fn encode(&self, out: &mut Encoder) {
        self.is_some().encode(out);
        self.iter().for_each(|value| value.encode(out));
    }

    #[inline]
    fn decode(input: &mut Decoder) -> Self {
        bool::decode(input).then(|| T::decode(input))
    }
}

impl<T: Codec> Codec for Box<T> {
    fn encode(&self, out: &mut Encoder) {
        T::encode(self, out);
    }

    fn decode(input: &mut Decoder) -> Self {
        Box::new(T::decode(input))
    }
}

impl<T: Codec> Codec for Vec<T> {
    #[inline]
    fn encode(&self, out: &mut Encoder) {
        (self.len() as u64).encode(out);
        self.iter().for_each(|item| item.encode(out));
    }

    #[inline]
    fn decode(input: &mut Decoder) -> Self {
        (0..u64::decode(input)).map(|_| T::decode(input)).collect()
    }
}

impl<T: Codec> Codec for [T; 3] {
    #[inline]
    fn encode(&self, out: &mut Encoder) {
        self.iter().for_each(|side| side.encode(out));
    }

    #[inline]
    fn decode(input: &mut Decoder) -> Self {
        [T::decode(input), T::decode(input), T::decode(input)]
    }
}
