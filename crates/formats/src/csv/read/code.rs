//! The symbols and counters that rows name.
//!
//! Each process numbers its own, and a row's process is not certain until every file has been read.
//! So rows get [provisional](Provisional) ones first, and a [`Numbering`] replaces them.

use std::sync::Arc;

use foldhash::HashMap;
use wavetap_model::{Counter, CounterId, Event, KernelCode, Name, Symbol, SymbolId};

/// Where the ids start of symbols whose own is another's, as under `--kernel-rename`.
const SPARE_IDS: u32 = 1 << 30;

/// Symbols with the ids that their rows state, or else 0, and counters without ids.
#[derive(Default)]
pub struct Provisional {
    symbols: HashMap<Box<str>, Vec<Arc<Symbol>>>,
    counters: HashMap<Box<str>, Arc<Counter>>,
}

impl Provisional {
    pub fn counter(&mut self, name: &str) -> Arc<Counter> {
        if let Some(counter) = self.counters.get(name) {
            return counter.clone();
        }
        self.counters
            .entry(name.into())
            .or_insert(Counter::named(CounterId(0), name).into())
            .clone()
    }

    pub fn symbol(&mut self, name: &str, stated: Option<u32>, code: KernelCode) -> Arc<Symbol> {
        let id = SymbolId(stated.unwrap_or(0));
        let mut namesakes = self.symbols.get(name).into_iter().flatten();
        if let Some(symbol) = namesakes.find(|symbol| (symbol.id, symbol.code) == (id, code)) {
            return symbol.clone();
        }
        // The file's spelling is kept, so that names match those in the files beside it.
        let symbol = wavetap_capture::symbol(id, name, code);
        let symbol = Arc::new(Symbol { demangled: symbol.mangled.clone(), ..symbol });
        self.symbols.entry(name.into()).or_default().push(symbol.clone());
        symbol
    }
}

/// Gives ids to the symbols and counters of one process, in the order in which it meets them.
#[derive(Default)]
pub struct Numbering {
    /// The symbols of each name, each with its provisional id.
    symbols: HashMap<Name, Vec<(SymbolId, Arc<Symbol>)>>,
    /// The name that has each id.
    owners: HashMap<u32, Name>,
    counters: HashMap<Name, Arc<Counter>>,
}

impl Numbering {
    /// Replaces the provisional symbol and counters of an event.
    pub fn number(&mut self, event: &mut Event) {
        match event {
            Event::Kernel(kernel) => {
                kernel.symbol = self.symbol(&kernel.symbol);
                kernel.counters.iter_mut().for_each(|it| it.counter = self.counter(&it.counter));
            }
            Event::Reading(reading) => reading.value.counter = self.counter(&reading.value.counter),
            _ => {}
        }
    }

    fn counter(&mut self, provisional: &Counter) -> Arc<Counter> {
        let id = CounterId(self.counters.len() as u64 + 1);
        let known = self.counters.entry(provisional.name.clone());
        known.or_insert_with(|| Counter { id, ..provisional.clone() }.into()).clone()
    }

    fn symbol(&mut self, provisional: &Symbol) -> Arc<Symbol> {
        let Symbol { id: stated, mangled: name, code, .. } = provisional;
        let mut namesakes = self.symbols.get(name).into_iter().flatten();
        if let Some((_, symbol)) = namesakes.find(|(id, it)| id == stated && it.code == *code) {
            return symbol.clone();
        }
        let next = self.owners.len() as u32 + 1;
        let wanted = if stated.0 == 0 { next } else { stated.0 };
        let is_free = self.owners.get(&wanted).is_none_or(|owner| owner == name);
        let id = SymbolId(if is_free { wanted } else { SPARE_IDS + next });
        let symbol = Arc::new(Symbol { id, ..provisional.clone() });
        self.owners.insert(id.0, name.clone());
        self.symbols.entry(name.clone()).or_default().push((*stated, symbol.clone()));
        symbol
    }
}
