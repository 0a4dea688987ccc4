//! Matches the launches of a program that was run several times, to count more counters.
//!
//! Pids, times and even the order of kernels differ between the passes. So the nth of some launches
//! that are alike is matched with the nth in the same process of each other pass.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;
use wavetap_model::Result;
use wavetap_spill::Sorter;

/// Where a process stands among the passes.
#[derive(Clone, Copy, Default)]
pub struct PassPosition {
    /// From 0.
    pub pass: u64,
    /// The same for a process and its counterparts in other passes.
    pub place: u64,
}

impl PassPosition {
    /// The number of passes.
    pub fn count(positions: &[PassPosition]) -> usize {
        positions.iter().map(|position| position.pass as usize + 1).max().unwrap_or(0)
    }
}

/// Takes the launches of all passes, in any order and in bounded memory.
pub struct Matcher<T>(Sorter<3>, PhantomData<T>);

impl<T> Default for Matcher<T> {
    fn default() -> Self {
        Matcher(Sorter::new(), PhantomData)
    }
}

impl<T: Serialize + DeserializeOwned> Matcher<T> {
    /// Launches with one `likeness` are alike, and `index` orders those of a process.
    pub fn push(&mut self, process: usize, likeness: u64, index: u64, launch: &T) -> Result<()> {
        self.0.push_encoded([process as u64, likeness, index], launch)
    }

    /// Hands `visit` each place, with one launch as it was in each pass that has it, in their order.
    pub fn each(
        self,
        positions: &[PassPosition],
        mut visit: impl FnMut(u64, Vec<T>) -> Result<()>,
    ) -> Result<()> {
        let (mut launches, mut matched) = (self.0.finish()?, Sorter::new());
        let (mut last, mut nth) = (None, 0);
        while let Some(([process, likeness, _], bytes)) = launches.pop()? {
            let run = (process, likeness);
            nth = if last.replace(run) == Some(run) { nth + 1 } else { 0 };
            let PassPosition { pass, place } = positions[process as usize];
            matched.push([place, likeness, nth, pass], bytes)?;
        }
        drop(launches);

        let mut matched = matched.finish()?;
        let mut next = matched.pop_decoded()?;
        while let Some((key, first)) = next {
            let mut same = vec![first];
            next = matched.pop_decoded()?;
            while let Some((_, later)) = next.take_if(|(other, _)| other[..3] == key[..3]) {
                same.push(later);
                next = matched.pop_decoded()?;
            }
            visit(key[0], same)?;
        }
        Ok(())
    }
}
