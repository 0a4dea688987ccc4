//! The writer's copy of a ring's name table.
//!
//! It is keyed by content, never by address: programs format names into one buffer again and
//! again. When it is full it is emptied, so a program whose every name is new costs no more memory
//! than any other. It is full sooner if its ring is small, and then touches few of its pages.
//!
//! An address is only a hint of which name to compare with first. A good hint saves the hash and
//! the search, which are a fifth of the cost of a range.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use wavetap_wire::{MAX_NAMES, NAME_TABLE_BYTES};

/// The names that a ring's reader has been told, with the slot of each.
pub struct NameCache {
    /// Both have their full capacity from the start, and never grow.
    entries: HashTable<CachedName>,
    text: Vec<u8>,
    hints: Box<[CachedName; HINTS]>,
    /// The part of the room that is used until it is next emptied: a power of two of names.
    most_names: usize,
}

/// For each name that it may hold, it may hold this much text, and its ring is this large.
const BYTES_FOR_A_NAME: usize = NAME_TABLE_BYTES / MAX_NAMES;

const FEWEST_NAMES: usize = 128;

const HINTS: usize = 256;
/// Its range is that of no text.
const NO_HINT: CachedName = CachedName { start: 1, end: 0, slot: 0 };

#[derive(Clone, Copy)]
struct CachedName {
    start: u32,
    end: u32,
    slot: u16,
}

impl CachedName {
    #[inline]
    fn range(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[inline(always)]
fn hint_index(name: &[u8]) -> usize {
    let address = name.as_ptr().addr();
    (address ^ address >> 8) % HINTS
}

/// Most names are short, and then a call of `memcmp` costs more than the comparing.
#[inline(always)]
fn is_same(one: &[u8], other: &[u8]) -> bool {
    #[inline(always)]
    fn ends<const N: usize>(one: &[u8], other: &[u8]) -> bool {
        one.first_chunk::<N>() == other.first_chunk() && one.last_chunk::<N>() == other.last_chunk()
    }
    one.len() == other.len()
        && match one.len() {
            4..8 => ends::<4>(one, other),
            8..16 => ends::<8>(one, other),
            16..=32 => ends::<16>(one, other),
            _ => one == other,
        }
}

/// The table finds a place by the low bits, so this keeps `most_names` at its start.
fn hash(name: &[u8], most_names: usize) -> u64 {
    FixedState::default().hash_one(name) & (u64::MAX << 32 | (2 * most_names as u64 - 1))
}

impl NameCache {
    pub fn new() -> NameCache {
        let entries = HashTable::with_capacity(MAX_NAMES);
        let text = Vec::with_capacity(NAME_TABLE_BYTES);
        NameCache { entries, text, hints: Box::new([NO_HINT; HINTS]), most_names: FEWEST_NAMES }
    }

    /// The slot of `name`. A new name gets one only if `define` manages to tell the reader.
    #[inline(always)]
    pub fn slot(
        &mut self,
        name: &[u8],
        ring_bytes: usize,
        define: impl FnOnce(u16) -> bool,
    ) -> Option<u16> {
        self.hinted(name).or_else(|| {
            let entry = self.find_or_add(name, ring_bytes, define)?;
            self.hints[hint_index(name)] = entry;
            Some(entry.slot)
        })
    }

    #[inline(always)]
    pub fn hinted(&self, name: &[u8]) -> Option<u16> {
        let hint = &self.hints[hint_index(name)];
        is_same(self.text.get(hint.range())?, name).then_some(hint.slot)
    }

    #[inline(never)]
    fn find_or_add(
        &mut self,
        name: &[u8],
        ring_bytes: usize,
        define: impl FnOnce(u16) -> bool,
    ) -> Option<CachedName> {
        let key = hash(name, self.most_names);
        if let Some(&entry) = self.entries.find(key, |entry| self.text[entry.range()] == *name) {
            return Some(entry);
        }
        if self.is_too_full_for(name) {
            self.most_names = (ring_bytes / BYTES_FOR_A_NAME).clamp(FEWEST_NAMES, MAX_NAMES);
            self.entries.clear();
            self.text.clear();
            self.hints.fill(NO_HINT);
        }
        let slot = self.entries.len() as u16;
        if !define(slot) {
            return None;
        }
        let start = self.text.len() as u32;
        self.text.extend_from_slice(name);
        let entry = CachedName { start, end: self.text.len() as u32, slot };
        let key = |entry: &CachedName| hash(&self.text[entry.range()], self.most_names);
        self.entries.insert_unique(key(&entry), entry, key);
        Some(entry)
    }

    /// Any two names fit, since a record may need both.
    fn is_too_full_for(&self, name: &[u8]) -> bool {
        let most_bytes = match self.entries.len() {
            0 | 1 => NAME_TABLE_BYTES,
            _ => self.most_names * BYTES_FOR_A_NAME,
        };
        self.entries.len() == self.most_names || self.text.len() + name.len() > most_bytes
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_difference_in_any_byte_is_seen() {
        for length in 1..40 {
            let name = vec![1; length];
            assert!(is_same(&name, &name.clone()) && !is_same(&name, &name[1..]));
            for at in 0..length {
                let mut other = name.clone();
                other[at] = 2;
                assert!(!is_same(&name, &other), "byte {at} of {length}");
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_slot_always_means_what_the_reader_was_told(
            uses in prop::collection::vec((0..9000u32, prop::bool::weighted(0.9)), 12_000),
            length in prop::sample::select(vec![1, 3, 200]),
            ring_bytes in prop::sample::select(vec![4 << 10, 128 << 10, 1 << 20]),
        ) {
            let mut cache = NameCache::new();
            let mut reader = Vec::new();
            let room = (cache.entries.capacity(), cache.text.capacity());
            for (number, ring_has_room) in uses {
                let name = number.to_le_bytes().repeat(length);
                let slot = cache.slot(&name, ring_bytes, |slot| {
                    if ring_has_room {
                        reader.truncate(slot.into());
                        reader.push(name.clone());
                    }
                    ring_has_room
                });
                prop_assert!(slot.is_some() || !ring_has_room);
                prop_assert!(slot.is_none_or(|slot| reader[usize::from(slot)] == name));
            }
            prop_assert_eq!(room, (cache.entries.capacity(), cache.text.capacity()));
        }
    }
}
