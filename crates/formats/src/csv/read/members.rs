//! Gathers the parts of a set's files into processes.

use std::collections::BTreeMap;
use std::path::Path;

use wavetap_model::{
    Catalog, Count, DiagnosticCode, Event, Kind, Process, ProcessId, Rank, Result,
};

use super::decoder::Decoder;
use super::header::Content;
use super::parts::{Owner, Part, Tally};

/// One process of a set.
#[derive(Default)]
pub struct Member {
    guid: Option<String>,
    /// In order of content.
    parts: Vec<Part>,
    pub tally: Tally,
}

/// Returns the processes, and adds a warning for each file whose process is in doubt.
pub fn gather(mut parts: Vec<(Owner, Part, Tally)>, catalog: &mut Catalog) -> Vec<Member> {
    // Those that say the most come first, and the others find a place among them.
    parts.sort_by(|a, b| a.0.cmp(&b.0));
    let (mut members, mut places) = (Vec::<Member>::new(), BTreeMap::new());
    let mut common = Vec::new();
    for (owner, part, tally) in parts {
        if owner == Owner::Unstated && part.sheet.header.content == Content::Agents {
            common.push((part, tally));
            continue;
        }
        let place = *places.entry(owner).or_insert_with_key(|owner| {
            place_among(&members, owner, &tally).unwrap_or_else(|| {
                if !members.is_empty() && matches!(owner, Owner::Thread(_) | Owner::Unstated) {
                    let path = part.sheet.path.display();
                    catalog.warn(
                        DiagnosticCode::ProcessesMerged,
                        format!("{path} does not say which process it is from."),
                    );
                }
                let guid = if let Owner::Guid(guid) = owner { Some(guid.clone()) } else { None };
                members.push(Member { guid, ..Member::default() });
                members.len() - 1
            })
        });
        members[place].take(part, &tally);
    }
    if members.is_empty() {
        members.push(Member::default());
    }
    for member in &mut members {
        common.iter().for_each(|(part, tally)| member.take(part.clone(), tally));
        member.parts.sort_by_key(|part| part.sheet.header.content);
    }
    members
}

fn place_among(members: &[Member], owner: &Owner, theirs: &Tally) -> Option<usize> {
    let pid = match owner {
        Owner::Guid(_) => return None,
        Owner::Pid(pid) => Some(*pid),
        Owner::Thread(_) | Owner::Unstated => None,
    };
    let fits = |Member { tally, .. }: &Member| match pid.zip(tally.pid) {
        Some((pid, ours)) => pid == ours,
        None => members.len() == 1 || !tally.threads.is_disjoint(&theirs.threads),
    };
    members.iter().position(fits)
}

impl Member {
    fn take(&mut self, part: Part, theirs: &Tally) {
        let ours = &mut self.tally;
        for (&kind, count) in &theirs.counts {
            *ours.counts.entry(kind).or_default() += count;
        }
        ours.untimed += theirs.untimed;
        ours.span = ours.span.into_iter().chain(theirs.span).reduce(|a, b| a.union(b));
        ours.pid = ours.pid.or(theirs.pid);
        ours.threads.extend(&theirs.threads);
        ours.devices.extend_from_slice(&theirs.devices);
        ours.agents.merge(&theirs.agents);
        self.parts.push(part);
    }

    pub fn parts(&self, wanted: impl Fn(Content) -> bool) -> Vec<&Part> {
        self.parts.iter().filter(|part| wanted(part.sheet.header.content)).collect()
    }

    /// Describes the process. `name` is its set's prefix, if it has the set to itself.
    pub fn describe(&mut self, id: ProcessId, first: &Path, name: &str) -> Result<Process> {
        self.tally.agents.resolve(&mut self.tally.devices);
        if !self.parts(|content| content == Content::Counters).is_empty() {
            self.recount_kernels()?;
        }
        let Tally { counts, span, pid, devices, .. } = &mut self.tally;
        // rocprofv3's default prefix is the pid, and wavetap adds the pid or the rank to others.
        let named_pid = name.rsplit('_').next().and_then(|word| word.parse().ok());
        let rank = name.split('_').find_map(|word| word.strip_prefix("rank")?.parse().ok());
        Ok(Process {
            id,
            file: first.into(),
            guid: self.guid.clone(),
            pid: pid.or(named_pid).unwrap_or(0),
            rank: rank.map(|index| Rank { index, size: None }),
            span: span.unwrap_or_default(),
            devices: std::mem::take(devices),
            counts: counts.iter().map(|(&kind, &kept)| (kind, Count { kept, lost: 0 })).collect(),
            ..Process::default()
        })
    }

    /// With a file of counters, a kernel has any number of rows.
    fn recount_kernels(&mut self) -> Result<()> {
        let mut joined = Tally::default();
        Decoder::default().kernels(&self.parts(Content::has_kernels), &mut |kernel| {
            joined.add(&Event::Kernel(kernel));
            Ok(())
        })?;
        self.tally.counts.remove(&Kind::Counter);
        self.tally.counts.extend(joined.counts);
        self.tally.untimed = joined.untimed;
        Ok(())
    }
}
