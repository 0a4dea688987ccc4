//! A dictionary, which serves a run of chunks.

use wavetap_model::Name;

/// Far more than a writer puts in one.
const MAX_ENTRIES: usize = 1 << 20;

/// The texts that chunks refer to by number.
pub struct Names {
    entries: Vec<Name>,
    /// For entries that were in a damaged chunk.
    lost: Name,
}

impl Default for Names {
    fn default() -> Names {
        Names { entries: Vec::new(), lost: "<name lost>".into() }
    }
}

impl Names {
    /// Adds the entries in a chunk's payload. Bytes that are not UTF-8 become U+FFFD.
    pub fn add(&mut self, mut payload: &[u8]) {
        while let Ok(((number, text), rest)) = postcard::take_from_bytes::<(u32, &[u8])>(payload)
            && (self.entries.len()..MAX_ENTRIES).contains(&(number as usize))
        {
            self.entries.resize(number as usize, self.lost.clone());
            self.entries.push(String::from_utf8_lossy(text).into());
            payload = rest;
        }
    }

    #[inline]
    pub fn get(&self, number: u32) -> &Name {
        self.entries.get(number as usize).unwrap_or(&self.lost)
    }
}
