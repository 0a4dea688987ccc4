//! Numbers that stand for texts, in bounded memory.

use std::hash::Hash;

use foldhash::HashMap;
use wavetap_model::Name;

/// About what an entry takes beside its text.
const ENTRY_BYTES: usize = 100;

/// Entries are numbered from 1, as Perfetto's interned ones are.
pub struct Dictionary<K> {
    numbers: HashMap<K, u32>,
    texts: Vec<Name>,
    bytes: usize,
}

impl<K> Default for Dictionary<K> {
    fn default() -> Self {
        Dictionary { numbers: HashMap::default(), texts: Vec::new(), bytes: 0 }
    }
}

impl<K: Hash + Eq + Clone> Dictionary<K> {
    /// The number of `key`. If it is new and the dictionary has grown to `limit` bytes, its text
    /// comes back instead, to be spelled out in place.
    #[inline(always)]
    pub fn number(
        &mut self,
        key: &K,
        limit: usize,
        text: impl FnOnce() -> Name,
    ) -> Result<u32, Name> {
        match self.numbers.get(key) {
            Some(&number) => Ok(number),
            None if self.bytes >= limit => Err(text()),
            None => Ok(self.add(key, text())),
        }
    }

    #[cold]
    pub fn add(&mut self, key: &K, text: Name) -> u32 {
        self.bytes += ENTRY_BYTES + text.len();
        self.texts.push(text);
        self.numbers.insert(key.clone(), self.texts.len() as u32);
        self.texts.len() as u32
    }

    /// In order of number.
    pub fn into_texts(self) -> Vec<Name> {
        self.texts
    }
}
