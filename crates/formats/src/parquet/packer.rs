//! Rows as bytes, for their way through a sort.

use std::mem;
use std::sync::Arc;

use foldhash::HashMap;
use parquet::data_type::ByteArray;
use serde::{Deserialize, Serialize};
use wavetap_model::{Counter, CounterId, KernelCode, Name, Stack, StackFrame, Symbol, SymbolId};

use super::columns::{Cell, Columns, Referents, Row};

/// Programs format numbers into names, so there is no end to them. Later ones are spelled out.
const MOST_TEXTS: usize = 50_000;
const MOST_TEXT_BYTES: usize = 16 << 20;

#[derive(Serialize, Deserialize)]
enum Packed<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Known(usize),
    Text(&'a [u8]),
}

/// Turns cells into bytes and back. It numbers the texts, symbols, counters and stacks in them.
#[derive(Default)]
pub struct Packer {
    pub bytes: Vec<u8>,
    numbers: HashMap<Box<str>, usize>,
    texts: Vec<ByteArray>,
    text_bytes: usize,
    /// Not every source gives each symbol or counter an id of its own.
    pub symbols: Numbered<(SymbolId, [Name; 2], KernelCode), Symbol>,
    pub counters: Numbered<(CounterId, Name), Counter>,
    pub stacks: Numbered<Stack, [StackFrame]>,
}

impl Packer {
    pub fn symbol_id(&mut self, symbol: &Arc<Symbol>) -> i64 {
        let names = [symbol.mangled.clone(), symbol.demangled.clone()];
        self.symbols.id((symbol.id, names, symbol.code), symbol)
    }

    pub fn counter_id(&mut self, counter: &Arc<Counter>) -> i64 {
        self.counters.id((counter.id, counter.name.clone()), counter)
    }

    pub fn stack_id(&mut self, stack: &Stack) -> i64 {
        self.stacks.id(stack.clone(), stack)
    }

    /// Starts anew with these.
    pub fn cells(&mut self, cells: &[Cell]) -> &[u8] {
        self.bytes.clear();
        cells.iter().for_each(|cell| match cell {
            Cell::Null => self.null(),
            Cell::Integer(value) => self.integer(*value),
            Cell::Real(value) => self.real(*value),
            Cell::Text(text) => self.text(text),
        });
        &self.bytes
    }

    /// What [`Packer::cells`] stood for, which has been taken from them once before.
    pub fn value<T: Columns>(&self, mut bytes: &[u8], referents: &Referents) -> T {
        let cells = Vec::from_iter((0..T::width()).map(|_| match self.unpack(&mut bytes) {
            Cell::Null => Cell::Null,
            Cell::Integer(value) => Cell::Integer(value),
            Cell::Real(value) => Cell::Real(value),
            Cell::Text(text) => Cell::Text(String::from_utf8_lossy(text.data()).into()),
        }));
        T::take(&mut Row { cells: &cells, at: 0, referents }).expect("they made sense before")
    }

    #[inline]
    fn put(&mut self, cell: Packed) {
        self.bytes = postcard::to_extend(&cell, mem::take(&mut self.bytes)).expect("it is plain");
    }

    pub fn null(&mut self) {
        self.put(Packed::Null);
    }

    pub fn integer(&mut self, value: i64) {
        self.put(Packed::Integer(value));
    }

    pub fn real(&mut self, value: f64) {
        self.put(Packed::Real(value));
    }

    pub fn text(&mut self, text: &str) {
        if let Some(&number) = self.numbers.get(text) {
            return self.put(Packed::Known(number));
        }
        if self.texts.len() < MOST_TEXTS && self.text_bytes < MOST_TEXT_BYTES {
            self.numbers.insert(text.into(), self.texts.len());
            self.texts.push(text.into());
            self.text_bytes += text.len();
        }
        self.put(Packed::Text(text.as_bytes()));
    }

    /// Takes the first cell off `bytes`, which this has packed.
    #[inline]
    pub fn unpack(&self, bytes: &mut &[u8]) -> Cell<ByteArray> {
        let cell;
        (cell, *bytes) = postcard::take_from_bytes(bytes).expect("it was packed as a cell");
        match cell {
            Packed::Null => Cell::Null,
            Packed::Integer(value) => Cell::Integer(value),
            Packed::Real(value) => Cell::Real(value),
            Packed::Known(number) => Cell::Text(self.texts[number].clone()),
            Packed::Text(text) => Cell::Text(text.into()),
        }
    }
}

/// Gives ids to what has a table of its own, in the order of its coming.
pub struct Numbered<K, T: ?Sized> {
    pub first: i64,
    pub all: Vec<Arc<T>>,
    ids: HashMap<K, i64>,
}

impl<K, T: ?Sized> Default for Numbered<K, T> {
    fn default() -> Self {
        Numbered { first: 0, all: Vec::new(), ids: HashMap::default() }
    }
}

impl<K: Eq + std::hash::Hash, T: ?Sized> Numbered<K, T> {
    fn id(&mut self, key: K, value: &Arc<T>) -> i64 {
        *self.ids.entry(key).or_insert_with(|| {
            self.all.push(value.clone());
            self.first + self.all.len() as i64 - 1
        })
    }
}
