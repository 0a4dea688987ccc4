//! Sorts events in bounded memory, for the joins that readers make.

use wavetap_model::{Event, Kinds, Result};
use wavetap_spill::Sorter;

use super::codec::{Codec, Decoder, Encoder};

/// Orders events by a key of `N` words. Those with equal keys stay in the order of their coming.
///
/// Their names, symbols and counters stay in memory, so these must come from a small set.
#[derive(Default)]
pub struct EventSorter<const N: usize> {
    sorter: Sorter<N>,
    encoder: Encoder,
}

impl<const N: usize> EventSorter<N> {
    pub fn push(&mut self, key: [u64; N], event: &Event) -> Result<()> {
        self.sorter.push(key, self.encoder.alone(event))
    }

    /// Visits the events from the least key up.
    pub fn drain(self, mut visit: impl FnMut([u64; N], Event) -> Result<()>) -> Result<()> {
        let mut sorted = self.sorter.finish()?;
        while let Some((key, bytes)) = sorted.pop()? {
            let mut decoder = Decoder::new(bytes, &self.encoder.dictionary, Kinds::all());
            visit(key, Event::decode(&mut decoder))?;
        }
        Ok(())
    }
}
