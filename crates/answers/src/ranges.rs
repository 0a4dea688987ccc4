//! GPU time by the ranges that it was launched in, as a tree.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use wavetap_analysis::Durations;

use crate::labels::{Label, Labels};
use crate::records::Work;
use crate::times::{Times, add};

/// Past this many, work in a new path counts for the longest known start of that path.
const MOST_PATHS: usize = 100_000;

/// One path through the tree of ranges.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RangeTime {
    /// From the outermost range to this one.
    pub path: Vec<String>,
    /// The time of the kernels launched in it or below it, for each time that it launched any work.
    pub inclusive: Times,
    /// The time of the kernels launched in it, and in no range below it.
    pub exclusive_ns: u64,
    /// These two include the ranges below it.
    pub kernel_count: u64,
    pub copy_ns: u64,
}

/// Adds up equal paths. Each range is followed by those below it, and the longest come first.
pub fn merge(ranges: impl IntoIterator<Item = RangeTime>) -> Vec<RangeTime> {
    let mut paths = BTreeMap::<Vec<String>, RangeTime>::new();
    for range in ranges {
        let sum = paths.entry(range.path).or_default();
        sum.inclusive.merge(&range.inclusive);
        add(&mut sum.exclusive_ns, range.exclusive_ns);
        add(&mut sum.copy_ns, range.copy_ns);
        sum.kernel_count += range.kernel_count;
    }
    // In order of path, a range's ancestors are those that came last at each lesser depth.
    let mut ancestry = Vec::new();
    let place = |(number, (path, range)): (usize, (Vec<String>, RangeTime))| {
        ancestry.truncate(path.len().saturating_sub(1));
        ancestry.push((Reverse(range.inclusive.total_ns), number));
        (ancestry.clone(), RangeTime { path, ..range })
    };
    let placed: BTreeMap<_, _> = paths.into_iter().enumerate().map(place).collect();
    placed.into_values().collect()
}

/// One opening of a range.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Opening {
    pub label: Label,
    pub thread: u32,
    /// Tells it from the other openings on that thread.
    pub serial: u64,
}

#[derive(Default)]
pub struct Tree {
    nodes: Vec<Node>,
    children: HashMap<(Option<usize>, Label), usize>,
    pub unattributed_ns: u64,
}

struct Node {
    parent: Option<usize>,
    label: Label,
    /// For each thread that has been here, the serial of its latest opening and the time so far.
    latest: HashMap<u32, (u64, u64)>,
    inclusive: Durations,
    exclusive_ns: u64,
    kernel_count: u64,
    copy_ns: u64,
}

impl Tree {
    pub fn add(&mut self, work: &Work, path: impl Iterator<Item = Opening>) {
        let (kernel_ns, copy_ns) = if work.is_kernel() { (work.nanos, 0) } else { (0, work.nanos) };
        let mut at = None;
        for Opening { label, thread, serial } in path {
            let Some(child) = self.child(at, label) else { break };
            let node = &mut self.nodes[*at.insert(child)];
            let latest = node.latest.entry(thread).or_insert((serial, 0));
            if latest.0 != serial {
                node.inclusive.add(latest.1);
                *latest = (serial, 0);
            }
            add(&mut latest.1, kernel_ns);
            add(&mut node.copy_ns, copy_ns);
            node.kernel_count += u64::from(work.is_kernel());
        }
        add(at.map_or(&mut self.unattributed_ns, |at| &mut self.nodes[at].exclusive_ns), kernel_ns);
    }

    fn child(&mut self, parent: Option<usize>, label: Label) -> Option<usize> {
        let known = self.children.get(&(parent, label)).copied();
        if known.is_some() || self.nodes.len() >= MOST_PATHS {
            return known;
        }
        let (latest, inclusive, exclusive_ns, kernel_count, copy_ns) = Default::default();
        self.children.insert((parent, label), self.nodes.len());
        self.nodes.push(Node {
            parent,
            label,
            latest,
            inclusive,
            exclusive_ns,
            kernel_count,
            copy_ns,
        });
        Some(self.nodes.len() - 1)
    }

    pub fn finish(self, labels: &Labels) -> Vec<RangeTime> {
        let mut ranges: Vec<RangeTime> = Vec::new();
        for mut node in self.nodes {
            node.latest.values().for_each(|&(_, nanos)| node.inclusive.add(nanos));
            let mut path = node.parent.map_or_else(Vec::new, |parent| ranges[parent].path.clone());
            path.push(labels.text(node.label).into());
            let Node { exclusive_ns, kernel_count, copy_ns, .. } = node;
            let inclusive = Times::from(&node.inclusive);
            ranges.push(RangeTime { path, inclusive, exclusive_ns, kernel_count, copy_ns });
        }
        ranges
    }
}
