//! Who holds the memory that is in use: the line, the module and the phase that allocated each block.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use wavetap_analysis::attribution::{Label, Labels, module_of};

use super::memory::Usage;
use super::records::{Block, BlockChange, Occasion};
use super::sites::Site;
use crate::results::{Holder, Holders, Phase, add};

const MOST_HOLDERS: usize = 20;

struct Held {
    device: u32,
    bytes: u64,
    since: u64,
    line: Option<Label>,
    module: Option<Label>,
    phase: Option<Phase>,
}

/// The blocks that are in use, as the walk passes.
#[derive(Default)]
pub struct LiveBlocks {
    all: HashMap<Block, Held>,
    /// By device. A failure has the line of its request.
    found: Vec<(u32, Occasion, Option<Holders>, Option<Label>)>,
}

impl LiveBlocks {
    pub fn change(&mut self, time: u64, change: BlockChange, site: Site) {
        let Site { line, modules, phase, .. } = site;
        let module = modules.map(|it| it.1);
        match change.taken {
            Some((device, bytes)) => self
                .all
                .insert(change.block, Held { device, bytes, since: time, line, module, phase }),
            None => self.all.remove(&change.block),
        };
    }

    pub fn note(&mut self, device: u32, occasion: Occasion, line: Option<Label>, labels: &Labels) {
        let counts = |held: &&Held| match occasion {
            Occasion::Growth(from, until) => {
                held.device == device && (from..until).contains(&held.since)
            }
            _ => held.device == device,
        };
        let blocks = Vec::from_iter(self.all.values().filter(counts));
        let holders =
            blocks.iter().any(|it| it.line.is_some() || it.phase.is_some()).then(|| Holders {
                by_line: largest(&blocks, |it| Some(labels.text(it.line?))),
                by_module: largest(&blocks, |it| Some(module_of(labels.text(it.module?))?.1)),
                by_phase: largest(&blocks, |it| it.phase.map(Phase::name)),
                unrecorded_bytes: 0,
            });
        self.found.push((device, occasion, holders, line));
    }

    /// Adds to `usage` what was noted of its device. Gives the holders of what the steps left behind.
    pub fn fill_in(&mut self, device: u32, usage: &mut Usage, labels: &Labels) -> Option<Holders> {
        let mut kept = None;
        for (_, occasion, holders, line) in self.found.extract_if(.., |it| it.0 == device) {
            match (occasion, &mut usage.memory.failure) {
                (Occasion::Peak, _) => {
                    usage.memory.at_peak = holders.map(|it| it.out_of(usage.peak.bytes))
                }
                (Occasion::Failure(_), Some(request)) => {
                    request.line = line.map(|line| labels.text(line).into());
                    request.holders = holders.map(|it| it.out_of(request.used_bytes));
                }
                _ => kept = holders,
            }
        }
        kept
    }
}

fn largest<'a>(blocks: &[&Held], name: impl Fn(&Held) -> Option<&'a str>) -> Vec<Holder> {
    let mut sums = BTreeMap::<_, (u64, u64)>::new();
    for held in blocks {
        let (bytes, count) = sums.entry(name(held)).or_default();
        add(bytes, held.bytes);
        *count += 1;
    }
    let holder = |(name, (bytes, blocks)): (Option<&str>, _)| Holder {
        name: name.map(String::from),
        bytes,
        blocks,
    };
    let mut all = Vec::from_iter(sums.into_iter().map(holder));
    all.sort_by_key(|it| Reverse(it.bytes));
    all.truncate(MOST_HOLDERS);
    all
}

impl Holders {
    /// `used` is all that was in use.
    fn out_of(self, used: u64) -> Holders {
        let known = self.by_phase.iter().map(|it| it.bytes).fold(0, u64::saturating_add);
        Holders { unrecorded_bytes: used.saturating_sub(known), ..self }
    }
}
