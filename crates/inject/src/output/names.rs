//! The writer's copy of a ring's name table.
//!
//! It is keyed by content, never by address: programs format names into one buffer again and
//! again. When it is full it is emptied, so a program whose every name is new costs no more memory
//! than any other.

use std::hash::Hasher;
use std::{hash::BuildHasher, ops::Range};

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use wavetap_wire::{MAX_NAMES, NAME_TABLE_BYTES};

pub struct NameCache {
    /// Both have their full capacity from the start, and never grow.
    entries: HashTable<Entry>,
    text: Vec<u8>,
}

struct Entry {
    start: u32,
    end: u32,
    slot: u16,
}

impl Entry {
    #[inline]
    fn range(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[inline]
fn hash(name: &[u8]) -> u64 {
    const STATE: FixedState = FixedState::with_seed(0);
    let mut hasher = STATE.build_hasher();
    hasher.write(name);
    hasher.finish()
}

impl NameCache {
    pub fn new() -> NameCache {
        let entries = HashTable::with_capacity(MAX_NAMES);
        NameCache { entries, text: Vec::with_capacity(NAME_TABLE_BYTES) }
    }

    /// The slot of `name`. A new name gets one only if `define` manages to tell the reader.
    #[inline(always)]
    pub fn slot(&mut self, name: &[u8], define: impl FnOnce(u16) -> bool) -> Option<u16> {
        match self.entries.find(hash(name), |entry| self.text.get(entry.range()) == Some(name)) {
            Some(entry) => Some(entry.slot),
            None => self.add(name, define),
        }
    }

    #[cold]
    #[inline(never)]
    fn add(&mut self, name: &[u8], define: impl FnOnce(u16) -> bool) -> Option<u16> {
        if self.entries.len() == MAX_NAMES || self.text.len() + name.len() > NAME_TABLE_BYTES {
            self.entries.clear();
            self.text.clear();
        }
        let slot = self.entries.len() as u16;
        if !define(slot) {
            return None;
        }
        let start = self.text.len() as u32;
        self.text.extend_from_slice(name);
        let entry = Entry { start, end: self.text.len() as u32, slot };
        self.entries.insert_unique(hash(name), entry, |entry| hash(&self.text[entry.range()]));
        Some(slot)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_slot_always_means_what_the_reader_was_told(
            uses in prop::collection::vec((0..9000u32, prop::bool::weighted(0.9)), 12_000),
            length in prop::sample::select(vec![1, 3, 200]),
        ) {
            let (mut cache, mut reader) = (NameCache::new(), Vec::new());
            let room = (cache.entries.capacity(), cache.text.capacity());
            for (number, ring_has_room) in uses {
                let name = number.to_le_bytes().repeat(length);
                let slot = cache.slot(&name, |slot| {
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
