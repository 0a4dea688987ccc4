//! Numbers for the names of events. Programs format counters into names, so there is no end to
//! them, and each sort has only so much room.

use foldhash::HashMap;
use serde::Serialize;
use wavetap_analysis::attribution::{Class, class_of_kernel, without_counters};
use wavetap_model::{Kernel, Name, Naming};

pub const OTHERS: &str = "(other names)";
/// Of each sort.
const MOST_NAMES: usize = 30_000;

/// What decides an event's colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Sort {
    Compute,
    Communication,
    Copy,
    Call,
    Operator,
    Python,
    Range,
    /// A range's name with its counter, such as `step 17`.
    Numbered,
}

impl Sort {
    const COUNT: usize = Sort::Numbered as usize + 1;

    pub fn of_kernel(symbol: &str) -> Sort {
        match class_of_kernel(symbol) {
            Class::Compute => Sort::Compute,
            Class::Communication => Sort::Communication,
            Class::Copy => Sort::Copy,
        }
    }

    /// A kernel's name can have ten thousand letters.
    fn most_bytes(self) -> usize {
        if self == Sort::Compute { 6 << 20 } else { 768 << 10 }
    }
}

/// The number of each name, and the family that its numbers fall into.
#[derive(Default, Serialize)]
pub struct Names {
    texts: Vec<String>,
    sorts: Vec<Sort>,
    /// For `step 17`, the number of `step N`. For other names, their own.
    families: Vec<u32>,
    /// Whether some events go by [`OTHERS`].
    overflowed: bool,
    #[serde(skip)]
    numbers: HashMap<(Name, Sort), u32>,
    /// How many names each sort has, and their bytes.
    #[serde(skip)]
    used: [(usize, usize); Sort::COUNT],
    /// These two spare a look at the text.
    #[serde(skip)]
    kernels: HashMap<Name, Sort>,
    #[serde(skip)]
    ranges: HashMap<Name, [u32; 2]>,
}

impl Names {
    pub fn text(&self, number: u32) -> &str {
        &self.texts[number as usize]
    }

    pub fn number(&mut self, name: &Name, sort: Sort) -> u32 {
        self.if_room(name, sort).unwrap_or_else(|| {
            self.overflowed = true;
            self.add((OTHERS.into(), sort))
        })
    }

    pub fn reserve_for_kernel(&mut self, name: &str) {
        self.if_room(&name.into(), Sort::of_kernel(name));
    }

    pub fn kernel(&mut self, kernel: &Kernel, naming: Naming) -> (u32, Sort) {
        let symbol = &kernel.symbol.demangled;
        let sort = self
            .kernels
            .get(symbol)
            .copied()
            .unwrap_or_else(|| remember(&mut self.kernels, symbol, Sort::of_kernel(symbol)));
        (self.number(kernel.name(naming), sort), sort)
    }

    /// The numbers of `step 17` and of `step N`. The second stands in for the first, at need.
    pub fn range(&mut self, name: &Name) -> [u32; 2] {
        if let Some(&numbers) = self.ranges.get(name) {
            return numbers;
        }
        let general = Name::from(without_counters(name));
        let family = self.number(&general, Sort::Range);
        let own = if general == *name { None } else { self.if_room(name, Sort::Numbered) };
        let own = own.unwrap_or(family);
        self.families[own as usize] = family;
        remember(&mut self.ranges, name, [own, family])
    }

    fn if_room(&mut self, name: &Name, sort: Sort) -> Option<u32> {
        let key = (name.clone(), sort);
        let (count, bytes) = self.used[sort as usize];
        let has_room = count < MOST_NAMES && bytes + name.len() <= sort.most_bytes();
        self.numbers.get(&key).copied().or_else(|| has_room.then(|| self.add(key)))
    }

    fn add(&mut self, key: (Name, Sort)) -> u32 {
        *self.numbers.entry(key).or_insert_with_key(|(name, sort)| {
            let (count, bytes) = &mut self.used[*sort as usize];
            (*count, *bytes) = (*count + 1, *bytes + name.len());
            self.texts.push(name.to_string());
            self.sorts.push(*sort);
            self.families.push(self.texts.len() as u32 - 1);
            self.texts.len() as u32 - 1
        })
    }
}

fn remember<T: Copy>(cache: &mut HashMap<Name, T>, name: &Name, value: T) -> T {
    if cache.len() >= MOST_NAMES {
        cache.clear();
    }
    cache.insert(name.clone(), value);
    value
}

/// For text that is not numbered, and so has no other limit.
pub fn clipped(text: &str) -> String {
    match text.char_indices().nth(200) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
