//! The ranges and calls of one process that had begun and not ended, where its chunks were cut.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use wavetap_wire::detail::{Collective, OF_NEXT_STEP, Part};
use wavetap_wire::{Detail, Step, StepKind};

use crate::columns::{Decoder, Encoder};
use crate::header::{Header, Stream};

pub type Text = Arc<[u8]>;

/// A program may begin ranges and never end them. The first of them are kept.
const PUSHED_RANGES: usize = 256;
const STARTED_RANGES: usize = 16_384;

/// The ranges and calls of one process that have not ended.
#[derive(Default)]
pub struct Open {
    /// Each thread's pushes and calls, in order.
    stacks: BTreeMap<u32, Vec<OpenEvent>>,
    /// By id, with their threads.
    started: HashMap<u64, (u32, OpenEvent)>,
    /// Stops whose starts may yet come, in another thread's chunk: the newer, and the older.
    stopped: [HashSet<u64>; 2],
}

struct OpenEvent {
    step: Step,
    name: Text,
    /// It says what a job that hangs is waiting for.
    collective: Option<(Collective, Text)>,
    /// A range's signature and values.
    arguments: Option<(Text, Text)>,
}

impl Open {
    pub fn follow(&mut self, thread: u32, payload: &[u8], names: &[Text]) {
        let text = |name: u32| names.get(name as usize).cloned().unwrap_or_default();
        let mut stack = self.stacks.remove(&thread).unwrap_or_default();
        let mut decoder = Decoder::new(payload);
        let mut next_arguments = None;
        loop {
            while let Some(step) = decoder.step() {
                let arguments = next_arguments.take();
                let begun =
                    || OpenEvent { step, name: text(step.name), collective: None, arguments };
                self.step(thread, &mut stack, step, begun);
            }
            let Some(Detail { scope, part }) = decoder.detail() else { break };
            if let (OF_NEXT_STEP, Part::Arguments { signature, values }) = (scope, part) {
                next_arguments = Some((text(signature), values.into()));
            }
            if let Part::Collective(collective) = part
                && let Some(call) = stack.iter_mut().find(|open| open.step.begins_call(scope))
            {
                call.collective = Some((collective, text(collective.operation)));
            }
        }
        if !stack.is_empty() {
            self.stacks.insert(thread, stack);
        }
    }

    fn step(
        &mut self,
        thread: u32,
        stack: &mut Vec<OpenEvent>,
        step: Step,
        begun: impl FnOnce() -> OpenEvent,
    ) {
        match step.kind {
            StepKind::Mark => {}
            StepKind::Exit => stack.clear(),
            StepKind::Start => {
                let has_stopped = self.stopped.iter_mut().any(|ids| ids.remove(&step.id));
                if !has_stopped && self.started.len() < STARTED_RANGES {
                    self.started.insert(step.id, (thread, begun()));
                }
            }
            StepKind::Stop => {
                if self.started.remove(&step.id).is_none() {
                    self.stopped[0].insert(step.id);
                }
            }
            StepKind::Push | StepKind::Pop | StepKind::Enter | StepKind::Leave => {
                stack.retain(|open| !open.step.is_over_at(&step));
                if step.kind.begins() && stack.len() < PUSHED_RANGES {
                    stack.push(begun());
                }
            }
        }
    }

    pub fn forget_old_stops(&mut self) {
        self.stopped[1] = mem::take(&mut self.stopped[0]);
    }

    pub fn count(&self) -> usize {
        self.stacks.values().map(Vec::len).sum::<usize>() + self.started.len()
    }

    /// Their beginnings, as a chunk for each thread. `names` becomes the dictionary.
    pub fn encode(&self, process: u32, dictionary: u32, names: &mut Vec<Text>) -> Vec<Encoder> {
        let stacked = (self.stacks.iter())
            .flat_map(|(thread, stack)| stack.iter().map(move |begun| (thread, begun)));
        let started = self.started.values().map(|(thread, begun)| (thread, begun));
        let mut all: Vec<_> = stacked.chain(started).collect();
        all.sort_by_key(|(_, begun)| begun.step.time);
        let mut name = |text: &Text| {
            names.push(text.clone());
            names.len() as u32 - 1
        };
        let mut encoders = BTreeMap::new();
        for (&thread, OpenEvent { step, name: text, collective, arguments }) in all {
            let new = || Encoder::new(Header::new(Stream::Steps, process, thread, dictionary));
            let encoder = encoders.entry(thread).or_insert_with(new);
            if let Some((signature, values)) = arguments {
                let part = Part::Arguments { signature: name(signature), values };
                encoder.detail(&Detail { scope: OF_NEXT_STEP, part });
            }
            encoder.steps(&[Step { name: name(text), ..*step }]);
            if let Some((collective, text)) = collective {
                let part = Part::Collective(Collective { operation: name(text), ..*collective });
                encoder.detail(&Detail { scope: step.scope, part });
            }
        }
        encoders.into_values().collect()
    }
}
