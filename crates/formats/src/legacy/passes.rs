//! One record for each dispatch, with the counters of all passes.
//!
//! Launches are alike if they are of one kernel, on one GPU and at one size.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use wavetap_model::{Kind, Process, Result};
use wavetap_spill::Sorter;

use super::records::{Record, RecordKind};
use crate::passes::{Matcher, PassPosition};

/// Which run of the program a process was part of, from 1.
pub fn pass_of(process: &Process) -> u32 {
    process.recorded_pass().unwrap_or(1)
}

/// Processes that ran kernels are placed by their ranks, and then in order of start.
pub(super) fn positions(processes: &[&Process]) -> Vec<PassPosition> {
    let passes = BTreeSet::from_iter(processes.iter().map(|process| pass_of(process)));
    let mut order = Vec::from_iter(processes.iter().enumerate());
    order.sort_by_key(|(_, process)| (process.kept(Kind::Kernel) == 0, process.span.start));
    let (mut positions, mut taken) =
        (vec![PassPosition::default(); processes.len()], HashMap::default());
    for (at, process) in order {
        let pass = passes.range(..pass_of(process)).count() as u64;
        let rank = u64::from(process.rank.map_or(0, |rank| rank.index));
        let nth = *taken.entry((pass, rank)).and_modify(|nth| *nth += 1).or_insert(0);
        positions[at] = PassPosition { pass, place: rank << 32 | nth };
    }
    positions
}

pub(super) struct Passes<'a> {
    positions: &'a [PassPosition],
    count: usize,
    launches: Matcher<Record>,
    /// By place and index.
    rows: Sorter<2>,
}

impl Passes<'_> {
    pub fn new(positions: &[PassPosition]) -> Passes<'_> {
        let count = PassPosition::count(positions);
        Passes { positions, count, launches: Matcher::default(), rows: Sorter::new() }
    }

    pub fn push(&mut self, process: usize, kernel: &Record) -> Result<()> {
        let RecordKind::Kernel(dispatch) = &kernel.what else { return Ok(()) };
        if self.count == 1 {
            return self.rows.push_encoded([self.positions[process].place, dispatch.index], kernel);
        }
        let likeness = FixedState::default().hash_one((&kernel.name, kernel.gpu, dispatch.sizes));
        self.launches.push(process, likeness, dispatch.index, kernel)
    }

    /// Returns a sentence if the passes disagree.
    pub fn each(mut self, visit: &mut dyn FnMut(&Record) -> Result<()>) -> Result<Option<String>> {
        let partial = self.join()?;
        let mut rows = self.rows.finish()?;
        let mut queues = HashMap::default();
        while let Some(([place, _], mut kernel)) = rows.pop_decoded::<Record>()? {
            if let RecordKind::Kernel(dispatch) = &mut kernel.what {
                let before = queues.entry((place, kernel.queue));
                dispatch.queue_index = *before.and_modify(|count| *count += 1).or_insert(0);
            }
            visit(&kernel)?;
        }
        Ok((partial > 0).then(|| {
            format!("{partial} dispatches were not in every pass, and lack those passes' counters.")
        }))
    }

    /// Gives how many rows lack a pass.
    fn join(&mut self) -> Result<u64> {
        let mut partial = 0;
        std::mem::take(&mut self.launches).each(self.positions, |place, same| {
            partial += u64::from(same.len() < self.count);
            match same.into_iter().reduce(add_counters) {
                Some(ref row @ Record { what: RecordKind::Kernel(ref dispatch), .. }) => {
                    self.rows.push_encoded([place, dispatch.index], row)
                }
                _ => Ok(()),
            }
        })?;
        Ok(partial)
    }
}

/// A counter that is in several passes keeps its first value.
fn add_counters(mut first: Record, later: Record) -> Record {
    if let (RecordKind::Kernel(first), RecordKind::Kernel(later)) = (&mut first.what, later.what) {
        first.values.resize(first.values.len().max(later.values.len()), None);
        first.values.iter_mut().zip(later.values).for_each(|(own, other)| *own = own.or(other));
    }
    first
}
