//! Leads from a graph's work back to the ranges that were open when it was captured.
//!
//! NVIDIA reports each node as it is added and cloned. AMD reports only the end of a capture, and
//! numbers nodes as it submits them, which for one stream is the order of the captured calls.

use std::iter;

use foldhash::HashMap;
use wavetap_model::GraphStep;

use super::frame::{OpenFrame, Path};

/// Graphs are cloned into their parents and then into executables. A damaged file could loop.
const MOST_CLONES: usize = 16;

struct Captured {
    /// At the end of the capture.
    whole: Path,
    /// At each call that added a node, if their order is known.
    calls: Option<Vec<Path>>,
}

/// Where each graph of a process, and each of its nodes, was made.
#[derive(Default)]
pub struct Graphs {
    nodes: HashMap<u64, Path>,
    originals: HashMap<u64, u64>,
    graphs: HashMap<u64, Captured>,
    /// The graph of each executable, and its number of nodes.
    executables: HashMap<u64, u64>,
    sizes: HashMap<u64, u64>,
}

impl Graphs {
    /// Notes that an executable has this node, and so those before it, if they are numbered from 0.
    pub fn count(&mut self, (executable, node): (u64, u64)) {
        let size = self.sizes.entry(executable).or_default();
        *size = node.saturating_add(1).max(*size);
    }

    /// `open` and `calls` are those of the thread that took the step.
    pub fn step(&mut self, step: GraphStep, open: Path, calls: &mut Option<Vec<Path>>) {
        match step {
            GraphStep::Captured { graph, .. } => {
                self.graphs.insert(graph.0, Captured { whole: open, calls: calls.take() });
            }
            GraphStep::Instantiated { graph, executable } => {
                self.executables.insert(executable.0, graph.0);
            }
            GraphStep::NodeAdded { node } => {
                *calls = None;
                self.nodes.insert(node.0, open);
            }
            GraphStep::NodeCloned { node, original } => {
                self.originals.insert(node.0, original.0);
            }
        }
    }

    pub fn path(&self, (executable, node): (u64, u64)) -> &[OpenFrame] {
        let of_capture = || {
            let captured = self.graphs.get(self.executables.get(&executable)?)?;
            // If a call made no node or several, there is no telling which.
            let fits =
                |calls: &&Vec<Path>| self.sizes.get(&executable) == Some(&(calls.len() as u64));
            let calls = captured.calls.as_ref().filter(fits);
            Some(calls.map_or(&captured.whole, |calls| &calls[node as usize]))
        };
        let lineage = iter::successors(Some(&node), |node| self.originals.get(node));
        let of_node = lineage.take(MOST_CLONES).filter_map(|node| self.nodes.get(node)).last();
        of_node.or_else(of_capture).map_or(&[], |path| path)
    }
}
