//! Splits counters into sets that the blocks can count at once.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use wavetap_wire::counters::Accumulation;

use crate::{Event, GpuCounters, Source, blocks};

/// The events that some counters need. Two names for one event share its register.
#[derive(Clone, Default)]
struct Load(BTreeSet<Event>);

impl Load {
    fn of(gpu_counters: &GpuCounters, names: &[&str]) -> Result<Load> {
        let events =
            gpu_counters.group(names)?.counters.into_iter().filter_map(|c| match c.source {
                Source::Event(event) => Some(event),
                _ => None,
            });
        Ok(Load(events.collect()))
    }

    fn with(&self, other: &Load) -> Load {
        Load(&self.0 | &other.0)
    }

    /// What is wrong, if some block has too few registers.
    fn excess(&self) -> Option<String> {
        let mut registers = BTreeMap::<&str, usize>::new();
        // One register follows a level and the next adds it up, so the level itself comes free.
        let levels =
            self.0.iter().map(|it| Event { accumulation: Accumulation::None, ..it.clone() });
        let all = &self.0 | &levels.collect();
        all.iter().for_each(|event| *registers.entry(&event.block).or_default() += 1);
        registers.into_iter().find_map(|(block, needed)| {
            let limit = blocks::limit(block).filter(|&limit| needed > limit)?;
            Some(format!("{needed} counters of the {block} block, which has {limit}"))
        })
    }
}

impl GpuCounters {
    /// Few sets, each of which fits in one pass. Within a set, names keep their order.
    pub fn split<'a>(&self, names: &[&'a str]) -> Result<Vec<Vec<&'a str>>> {
        let loads = names.iter().map(|name| Load::of(self, &[name]));
        let mut loads: Vec<(usize, Load)> = (0..).zip(loads.collect::<Result<Vec<_>>>()?).collect();
        // The largest are the hardest to place, so they go first.
        loads.sort_by_key(|(_, load)| Reverse(load.0.len()));
        let mut passes: Vec<(BTreeSet<usize>, Load)> = Vec::new();
        for (at, load) in loads {
            if let Some(excess) = load.excess() {
                bail!("{} alone needs {excess}. Collect its parts instead", names[at]);
            }
            let with_room = passes.iter_mut().filter(|(_, has)| has.with(&load).excess().is_none());
            match with_room.min_by_key(|(_, has)| load.0.difference(&has.0).count()) {
                Some((members, has)) => {
                    members.insert(at);
                    *has = has.with(&load);
                }
                None => passes.push(([at].into(), load)),
            }
        }
        passes.sort_by_key(|(members, _)| members.first().copied());
        let named = |members: BTreeSet<usize>| members.into_iter().map(|at| names[at]).collect();
        Ok(passes.into_iter().map(|(members, _)| named(members)).collect())
    }

    /// Fails unless all fit in one pass, and then shows a split that would.
    pub fn check_fit(&self, names: &[&str]) -> Result<()> {
        let Some(excess) = Load::of(self, names)?.excess() else { return Ok(()) };
        let split = self.split(names)?.into_iter().map(|set| format!("--pmc {}", set.join(" ")));
        bail!(
            "these counters do not fit in one pass on GPU {} ({}): they need {excess}. \
             These passes would fit: {}",
            self.gpu().kind_index,
            self.gpu().name,
            split.collect::<Vec<_>>().join(" ")
        )
    }
}
