//! A capture's warnings, in a form that lets its files be opened apart.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use wavetap_model::Process;
use wavetap_wire::{Subject, Subjects};

#[derive(Default, Serialize, Deserialize)]
pub struct Remarks {
    /// The bits of the [`Subjects`] that were to be recorded.
    pub subjects: u64,
    pub warnings: Vec<String>,
    /// With the pids of the processes that gave each.
    pub told: BTreeMap<String, Vec<u32>>,
    /// Whether some bytes could not be read.
    pub is_damaged: bool,
}

impl Remarks {
    pub fn of(warnings: Vec<String>) -> Remarks {
        Remarks { warnings, ..Remarks::default() }
    }

    pub fn merge(&mut self, other: Remarks) {
        self.subjects |= other.subjects;
        self.warnings.extend(other.warnings);
        self.is_damaged |= other.is_damaged;
        for (text, pids) in other.told {
            self.told.entry(text).or_default().extend(pids);
        }
    }

    pub fn sentences(mut self, processes: &[Process]) -> Vec<String> {
        let needs_gpu = Subject::any_needs_gpu(Subjects::from_repr_truncated(self.subjects));
        let saw_no_runtime = processes.iter().all(|process| process.runtimes.is_empty());
        if needs_gpu && saw_no_runtime && self.told.is_empty() {
            let text = "No GPU work was recorded: no process initialised HIP, HSA or CUDA.";
            self.warnings.push(text.into());
        }
        self.warnings.extend(self.told.into_iter().map(|(text, mut pids)| {
            pids.dedup();
            match pids[..] {
                [pid] => format!("Process {pid}: {text}"),
                _ => format!("{} processes: {text}", pids.len()),
            }
        }));
        self.warnings
    }
}
