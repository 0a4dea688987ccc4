//! Finds the collective that a job hung in, and the ranks that never came to it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::collectives::Member;
use crate::findings::{Fault, Finding};
use crate::labels::{Labels, Role};
use crate::profile::Profile;
use crate::records::Frame;
use crate::words::{duration, list, quoted};

/// A job that is killed in good health is likely to be in a wait too, but not in one this long.
const LONG_WAIT: u64 = 1_000_000_000;
/// No communicator is larger, and a damaged file must not make us list billions of ranks.
const MOST_RANKS: u32 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hang {
    /// In hexadecimal, since many readers of JSON would round the number.
    pub communicator: String,
    pub operation: String,
    /// From 0. `None` for a send or a receive.
    pub sequence: Option<u64>,
    /// The longest that a rank had waited when its trace ended.
    pub wait_ns: u64,
    /// The processes that began it.
    pub arrived: Vec<usize>,
    pub absent: Vec<Absentee>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Absentee {
    pub communicator_rank: Option<u32>,
    /// `None` if the trace does not show which process that is.
    pub process: Option<usize>,
    /// The latest call or range that it began and never ended.
    pub last_in: Option<String>,
}

/// What a process was in when its trace ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LastSeen {
    inside: Option<String>,
    /// The longest unfinished wait for the GPU.
    wait_ns: u64,
}

#[derive(Default)]
pub struct Unfinished {
    latest: Option<Frame>,
    /// The longest of the waits that last to the end. Others have only lost the record of theirs.
    wait: Option<Frame>,
}

impl Unfinished {
    pub fn add(&mut self, frame: Frame, role: Role) {
        self.latest = self.latest.filter(|latest| latest.start > frame.start).or(Some(frame));
        if matches!(role, Role::Wait | Role::BlockingCopy | Role::Collective | Role::Launch) {
            self.wait = self
                .wait
                .filter(|wait| (wait.end, !wait.start) > (frame.end, !frame.start))
                .or(Some(frame));
        }
    }

    pub fn finish(self, labels: &Labels) -> LastSeen {
        let inside = self.latest.map(|frame| labels.text(frame.label).into());
        LastSeen { inside, wait_ns: self.wait.map_or(0, |wait| wait.end - wait.start) }
    }
}

pub fn find(profiles: &[Profile]) -> Vec<Hang> {
    let mut communicators = BTreeMap::<u64, Vec<(usize, &Member)>>::new();
    for (process, profile) in profiles.iter().enumerate() {
        for member in &profile.collectives.members {
            communicators.entry(member.communicator).or_default().push((process, member));
        }
    }
    communicators.values().filter_map(|members| hang(members, profiles)).collect()
}

/// A collective's call mostly returns at once, and the rank then hangs in its next wait for the
/// GPU. So a rank is held up if it is stuck in the call, or if it is ahead and stuck in a wait.
fn hang(members: &[(usize, &Member)], profiles: &[Profile]) -> Option<Hang> {
    let unseen = unseen(members, profiles);
    let is_any_unseen = unseen.iter().any(|absentee| absentee.process.is_some());
    let reached = members.iter().map(|(_, member)| member.begun()).min()?;
    let held = members.iter().filter_map(|&(process, member)| {
        let first = member.parts.keys().next().copied();
        let behind = if is_any_unseen && first == Some(0) { 0 } else { reached };
        let wait_ns = profiles[process].last_seen.wait_ns;
        match (member.operation(behind), &member.stuck) {
            (Some(name), Some(stuck)) => Some((stuck.nanos, name, Some(behind))),
            (None, Some(stuck)) => Some((stuck.nanos, stuck.operation.as_str(), stuck.sequence)),
            (Some(name), None) => Some((wait_ns, name, Some(behind))),
            (None, None) => None,
        }
    });
    let (wait_ns, operation, sequence) = held.max().filter(|&(nanos, ..)| nanos >= LONG_WAIT)?;
    let (arrived, behind): (Vec<_>, Vec<_>) =
        members.iter().partition(|(_, member)| match sequence {
            Some(sequence) => member.begun() > sequence,
            None => member.stuck.is_some(),
        });
    let behind = behind
        .iter()
        .map(|&&(process, it): &&(usize, &Member)| absentee(it.rank, Some(process), profiles));
    Some(Hang {
        communicator: format!("{:x}", members[0].1.communicator),
        operation: operation.into(),
        sequence,
        wait_ns,
        arrived: arrived.iter().map(|(process, _)| *process).collect(),
        // Nothing says whom a send or a receive was waiting for.
        absent: behind.chain(unseen).filter(|_| sequence.is_some()).collect(),
    })
}

/// The ranks that made no call on the communicator.
fn unseen(members: &[(usize, &Member)], profiles: &[Profile]) -> Vec<Absentee> {
    let size = members.iter().filter_map(|(_, member)| member.ranks).max().unwrap_or(0);
    let seen: Option<Vec<u32>> = members.iter().map(|(_, member)| member.rank).collect();
    let Some(mut seen) = seen.filter(|_| size <= MOST_RANKS) else { return Vec::new() };
    seen.sort_unstable();
    let is_whole_job = members.iter().all(|&(process, member)| {
        let process = &profiles[process].process;
        (process.rank, process.world_size) == (member.rank, Some(size))
    });
    let process = |rank| {
        let of_rank = (0..profiles.len()).filter(|&at| profiles[at].process.rank == Some(rank));
        of_rank.max_by_key(|&at| profiles[at].process.kernel_count).filter(|_| is_whole_job)
    };
    let unseen = (0..size).filter(|rank| seen.binary_search(rank).is_err());
    unseen.map(|rank| absentee(Some(rank), process(rank), profiles)).collect()
}

fn absentee(rank: Option<u32>, process: Option<usize>, profiles: &[Profile]) -> Absentee {
    let last_in = process.and_then(|process| profiles[process].last_seen.inside.clone());
    Absentee { communicator_rank: rank, process, last_in }
}

/// One hang brings others about, so it is of one whose absentees are held up nowhere themselves.
pub fn finding(hangs: &[Hang], profiles: &[Profile]) -> Option<Finding> {
    let is_held = |process| hangs.iter().any(|hang| hang.arrived.contains(&process));
    let is_root = |hang: &Hang| hang.absent.iter().any(|it| !it.process.is_some_and(is_held));
    let hang =
        hangs.iter().max_by_key(|hang| (is_root(hang), !hang.absent.is_empty(), hang.wait_ns))?;
    let label = |process: usize| profiles[process].process.label.clone();
    let name = |absentee: &Absentee| match (absentee.process, absentee.communicator_rank) {
        (Some(process), _) => label(process),
        (None, rank) => format!("Rank {} of the communicator", rank.unwrap_or_default()),
    };
    let number = hang.sequence.map(|sequence| format!(" {sequence}")).unwrap_or_default();
    let what = format!("{}{number}", hang.operation);
    let mut evidence = format!(
        "{} began it, on communicator {}, and had waited up to {} when the trace ended.",
        list(hang.arrived.iter().copied().map(label)),
        hang.communicator,
        duration(hang.wait_ns)
    );
    let (title, next_step) = match hang.absent.first() {
        Some(first) => {
            if let Some(inside) = &first.last_in {
                evidence += &format!(" {} was last in {}.", name(first), quoted(inside));
            } else if first.process.is_none() {
                evidence += &format!(" The trace has no collective of {}.", name(first));
            }
            let absent = list(hang.absent.iter().map(name));
            let advice = "See how that rank ended with `wavetap info`, and read its log. Look for \
                          an error, or for a branch that makes only some ranks call the collective.";
            (format!("The job hung: {absent} never reached {what}."), advice)
        }
        None => (
            format!("The job hung in {what}."),
            "Check that the ranks agree on the operation, its size and its peer. If they do, run \
             with NCCL_DEBUG=INFO and look at the network.",
        ),
    };
    let finding = Finding::new(Fault::Hang, hang.wait_ns, 0, [&title, &evidence, next_step]);
    Some(Finding { processes: hang.absent.iter().filter_map(|it| it.process).collect(), ..finding })
}
