//! The steps of a chunk that pair with steps in other chunks.
//!
//! Nearly every range and call begins and ends in one chunk. The few that do not are noted in the
//! chunk's header. From that note alone, a reader learns what the chunk does to the ranges and calls
//! that are open, and so can skip the chunk and still give later events their ids and parents.

use serde::{Deserialize, Serialize};
use wavetap_wire::detail::OF_NEXT_STEP;
use wavetap_wire::{Class, Step, StepKind};

use crate::columns::Decoder;

/// How far back a stop looks for its start. If it is further, both count as unpaired.
const RECENT_STARTS: usize = 32;

/// A run of fewer steps than this is not worth [thinning](Pairing::thin).
const LONG_RUN: usize = 16;
/// Nor is one that has a higher API or domain.
const USUAL_SCOPES: usize = 32;

/// All that a chunk of steps changes outside itself. This holds however many steps were lost.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Unpaired {
    /// How many of its events the reader has to [number](needs_number).
    pub numbered: u64,
    /// The scopes of its details whose calls began in an earlier chunk.
    pub detail_scopes: Vec<u16>,
    /// The steps that may end something from another chunk, in order. A beginning is among them if
    /// it is the shallowest so far, since it shows that all that was at its depth is over.
    pub ends: Vec<NamelessStep>,
    /// The beginnings that are left open, each with the value of `numbered` before it.
    pub begins: Vec<(NamelessStep, u64)>,
}

/// A [`Step`] as a header stores it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "StepFields", try_from = "StepFields")]
pub struct NamelessStep(pub Step);

/// Kind, scope, time and id.
type StepFields = (u8, u16, u64, u64);

impl From<NamelessStep> for StepFields {
    fn from(NamelessStep(step): NamelessStep) -> StepFields {
        (step.kind as u8, step.scope, step.time, step.id)
    }
}

impl TryFrom<StepFields> for NamelessStep {
    type Error = &'static str;

    fn try_from((kind, scope, time, id): StepFields) -> Result<NamelessStep, Self::Error> {
        let kind = StepKind::from_byte(kind).ok_or("unknown kind of step")?;
        Ok(NamelessStep(Step { kind, scope, name: u32::MAX, time, id }))
    }
}

/// Whether the event that `begin` begins has no correlation of its own. The reader numbers those,
/// so that they cost the program nothing.
#[inline(always)]
pub fn needs_number(begin: &Step) -> bool {
    begin.kind != StepKind::Enter || begin.id == 0
}

impl Unpaired {
    /// What a header stores, unless that is empty or from a later release.
    pub fn parse(stored: &[u8]) -> Option<Unpaired> {
        postcard::from_bytes(stored).ok()
    }

    /// For a chunk whose header has no note.
    pub fn of_payload(payload: &[u8]) -> Unpaired {
        let mut pairing = Pairing::default();
        let mut decoder = Decoder::new(payload);
        loop {
            while let Some(step) = decoder.step() {
                pairing.step(step);
            }
            let Some(detail) = decoder.detail() else { return pairing.finish() };
            pairing.detail(detail.scope);
        }
    }
}

/// Finds the unpaired steps of a chunk as it is filled.
#[derive(Default)]
pub struct Pairing {
    found: Unpaired,
    stacks: Vec<Stack>,
    started: Vec<(NamelessStep, u64)>,
    /// Reused by [`Pairing::thin`].
    thinned: Vec<(Step, u64)>,
}

/// The open calls of one API, or the open ranges of one domain.
struct Stack {
    of: (Class, u16),
    /// The least depth that any step has had.
    shallowest: u64,
    /// As [`Unpaired::begins`].
    open: Vec<(NamelessStep, u64)>,
}

impl Pairing {
    pub fn steps(&mut self, steps: &[Step]) {
        let Some(numbered) = self.thin(steps) else {
            return steps.iter().for_each(|&step| self.step(step));
        };
        let total = self.found.numbered + numbered;
        while let Some((step, numbered_from_it)) = self.thinned.pop() {
            self.found.numbered = total - numbered_from_it;
            self.step(step);
        }
        self.found.numbered = total;
    }

    /// Part of the recorder's inner loop, which can't afford to keep stacks. Unless a run goes
    /// shallower than the chunk has been, a step matters only if all later ones are deeper.
    ///
    /// This puts those in `thinned`, last first, each with the count of numbered events from it on,
    /// and gives that count for the whole run. It gives `None` if every step has to be followed.
    fn thin(&mut self, steps: &[Step]) -> Option<u64> {
        if steps.len() < LONG_RUN {
            return None;
        }
        self.thinned.clear();
        let mut least_depths = [[u64::MAX; USUAL_SCOPES]; 2];
        let mut numbered = 0;
        for step in steps.iter().rev() {
            let (least, depth) = match step.kind {
                StepKind::Push | StepKind::Pop => {
                    numbered += u64::from(step.kind == StepKind::Push);
                    (least_depths[0].get_mut(usize::from(step.scope))?, step.id)
                }
                StepKind::Enter | StepKind::Leave => {
                    numbered += u64::from(step.kind == StepKind::Enter && step.id == 0);
                    let [api, depth] = step.scope.to_le_bytes();
                    (least_depths[1].get_mut(usize::from(api))?, depth.into())
                }
                StepKind::Exit => return None,
                StepKind::Mark => {
                    numbered += 1;
                    continue;
                }
                StepKind::Start | StepKind::Stop => {
                    numbered += u64::from(step.kind == StepKind::Start);
                    self.thinned.push((*step, numbered));
                    continue;
                }
            };
            if depth < *least {
                *least = depth;
                let (of, _) = step.place();
                self.stacks.iter().find(|stack| stack.of == of && stack.shallowest <= depth)?;
                self.thinned.push((*step, numbered));
            }
        }
        Some(numbered)
    }

    fn step(&mut self, step: Step) {
        let begin = (NamelessStep(step), self.found.numbered);
        self.found.numbered += u64::from(step.kind.begins() && needs_number(&step));
        match step.kind {
            StepKind::Push | StepKind::Enter => self.unwind(step).push(begin),
            StepKind::Pop | StepKind::Leave => _ = self.unwind(step),
            StepKind::Mark => {}
            StepKind::Start => self.started.push(begin),
            StepKind::Stop => {
                let mut recent = self.started.iter().enumerate().rev().take(RECENT_STARTS);
                match recent.find(|(_, (start, _))| start.0.id == step.id) {
                    Some((position, _)) => drop(self.started.remove(position)),
                    None => self.found.ends.push(NamelessStep(step)),
                }
            }
            StepKind::Exit => {
                self.found.ends.push(NamelessStep(step));
                self.stacks.clear();
            }
        }
    }

    /// Closes all that is at the depth of `step` or deeper, and gives what is left on its stack.
    fn unwind(&mut self, step: Step) -> &mut Vec<(NamelessStep, u64)> {
        let (of, depth) = step.place();
        let known = self.stacks.iter().position(|stack| stack.of == of);
        let position = known.unwrap_or_else(|| {
            self.stacks.push(Stack { of, shallowest: depth, open: Vec::new() });
            self.stacks.len() - 1
        });
        let stack = &mut self.stacks[position];
        if known.is_none() || depth < stack.shallowest {
            stack.shallowest = depth;
            self.found.ends.push(NamelessStep(step));
        }
        while stack.open.pop_if(|(open, _)| open.0.place().1 >= depth).is_some() {}
        &mut stack.open
    }

    pub fn detail(&mut self, scope: u16) {
        let mut open = self.stacks.iter().flat_map(|stack| &stack.open);
        if scope != OF_NEXT_STEP
            && !open.any(|(open, _)| open.0.begins_call(scope))
            && !self.found.detail_scopes.contains(&scope)
        {
            self.found.detail_scopes.push(scope);
        }
    }

    pub fn finish(self) -> Unpaired {
        let stacked = self.stacks.into_iter().flat_map(|stack| stack.open);
        Unpaired { begins: stacked.chain(self.started).collect(), ..self.found }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn any_step() -> impl Strategy<Value = Step> {
        (0..200usize, 0..2u16, 0..4u16, any::<u64>()).prop_map(|(choice, stack, depth, time)| {
            // A thread's end is rare.
            let kind = StepKind::from_byte(if choice == 0 { 8 } else { 1 + choice as u8 % 7 });
            let kind = kind.unwrap();
            let scope = if kind.class() == Class::Call { depth << 8 | stack } else { stack };
            Step { kind, scope, name: 0, time, id: depth.into() }
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn thinning_changes_nothing(runs in vec(vec(any_step(), 0..50), 0..8)) {
            let mut thinning = Pairing::default();
            let mut following = Pairing::default();
            runs.iter().for_each(|run| thinning.steps(run));
            runs.iter().flatten().for_each(|&step| following.step(step));
            prop_assert_eq!(thinning.finish(), following.finish());
        }
    }
}
