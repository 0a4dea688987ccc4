//! Gathers the parts of a set's files into processes.

use std::collections::BTreeMap;

use wavetap_model::{Catalog, DiagnosticCode, Event, Kinds, Process, Rank, Result, Span};

use super::code::Numbering;
use super::header::Content;
use super::kernels;
use super::parts::{Part, ProcessFacts, RowOwner};
use crate::input::store::{Store, StoreWriter};

/// One process of a set.
#[derive(Default)]
pub struct Member<'a> {
    guid: Option<String>,
    parts: Vec<Part<'a>>,
    /// Of all its parts.
    facts: ProcessFacts,
}

/// Returns the processes, and adds a warning for each file whose process is in doubt.
pub fn gather<'a>(mut parts: Vec<Part<'a>>, catalog: &mut Catalog) -> Vec<Member<'a>> {
    // Those that say the most come first, and the others find their processes among them.
    parts.sort_by(|a, b| a.owner.cmp(&b.owner));
    let mut members = Vec::<Member>::new();
    let mut positions = BTreeMap::new();
    let mut common = ProcessFacts::default();
    for part in parts {
        if part.owner == RowOwner::Unstated && part.sheet.header.content == Content::Agents {
            common.merge(&part.facts);
            continue;
        }
        let position = *positions.entry(part.owner.clone()).or_insert_with_key(|owner| {
            position_among(&members, &part).unwrap_or_else(|| {
                if !members.is_empty() && matches!(owner, RowOwner::Thread(_) | RowOwner::Unstated)
                {
                    let path = part.sheet.path.display();
                    catalog.warn(
                        DiagnosticCode::ProcessesMerged,
                        format!("{path} does not say which process it is from."),
                    );
                }
                let guid = if let RowOwner::Guid(guid) = owner { Some(guid.clone()) } else { None };
                members.push(Member { guid, ..Member::default() });
                members.len() - 1
            })
        });
        members[position].facts.merge(&part.facts);
        members[position].parts.push(part);
    }
    if members.is_empty() {
        members.push(Member::default());
    }
    members.iter_mut().for_each(|member| member.facts.merge(&common));
    members
}

fn position_among(members: &[Member], part: &Part) -> Option<usize> {
    let pid = match part.owner {
        RowOwner::Guid(_) => return None,
        RowOwner::Pid(pid) => Some(pid),
        RowOwner::Thread(_) | RowOwner::Unstated => None,
    };
    let fits = |Member { facts, .. }: &Member| match pid.zip(facts.pid) {
        Some((pid, ours)) => pid == ours,
        None => members.len() == 1 || !facts.threads.is_disjoint(&part.facts.threads),
    };
    members.iter().position(fits)
}

impl Member<'_> {
    /// The process and its events. `name` is its set's prefix, if it has the set to itself. Its
    /// kernels that have no times are added to `untimed`.
    pub fn finish(mut self, name: &str, untimed: &mut u64) -> Result<(Process, Store)> {
        self.facts.agents.resolve(&mut self.facts.devices);
        let store = self.complete_events(untimed)?;
        // rocprofv3's default prefix is the pid, and wavetap adds the pid or the rank to others.
        let named_pid = name.rsplit('_').next().and_then(|word| word.parse().ok());
        let rank = name.split('_').find_map(|word| word.strip_prefix("rank")?.parse().ok());
        let process = Process {
            guid: self.guid,
            pid: self.facts.pid.or(named_pid).unwrap_or(0),
            rank: rank.map(|index| Rank { index, size: None }),
            span: self.facts.span.unwrap_or_default(),
            devices: self.facts.devices,
            counts: store.counts(),
            ..Process::default()
        };
        Ok((process, store))
    }

    /// Makes one store of those of the parts, with real ids in place of the provisional ones.
    fn complete_events(&mut self, untimed: &mut u64) -> Result<Store> {
        self.parts.sort_by_key(|part| part.sheet.header.content);
        let (of_kernels, others): (Vec<_>, Vec<_>) =
            self.parts.drain(..).partition(|part| part.sheet.header.content.has_kernels());
        let agents = &self.facts.agents;
        let mut numbering = Numbering::default();
        let mut store = StoreWriter::default();
        kernels::each(&of_kernels, &mut numbering, |kernel| {
            *untimed += u64::from(!kernel.timed);
            store.push(&agents.with_real_ids(Event::Kernel(kernel)))
        })?;
        for part in others {
            // These are most of a trace, and refer to nothing.
            if matches!(part.sheet.header.content, Content::Calls | Content::Markers) {
                store.append(part.events)?;
                continue;
            }
            part.events.each(Kinds::all(), Span::ALL, |mut event| {
                numbering.number(&mut event);
                store.push(&agents.with_real_ids(event))
            })?;
        }
        store.finish()
    }
}
