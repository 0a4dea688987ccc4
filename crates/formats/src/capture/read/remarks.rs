//! A capture's warnings and notes, in a form that lets its files be opened apart.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use wavetap_model::{Catalog, Process};
use wavetap_wire::{Subject, Subjects};

#[derive(Default, Serialize, Deserialize)]
pub struct Remarks {
    /// The bits of the [`Subjects`] that were to be recorded.
    pub subjects: u64,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
    /// With the pids of the processes that gave each.
    pub told: BTreeMap<String, Vec<u32>>,
    /// Whether some bytes could not be read.
    pub is_damaged: bool,
}

impl Remarks {
    pub fn of(Catalog { warnings, notes, .. }: &Catalog) -> Remarks {
        Remarks { warnings: warnings.clone(), notes: notes.clone(), ..Remarks::default() }
    }

    pub fn merge(&mut self, other: Remarks) {
        self.subjects |= other.subjects;
        self.warnings.extend(other.warnings);
        self.notes.extend(other.notes);
        self.is_damaged |= other.is_damaged;
        for (text, pids) in other.told {
            self.told.entry(text).or_default().extend(pids);
        }
    }

    /// `processes` are those that the remarks are about.
    pub fn add_to(mut self, catalog: &mut Catalog, processes: &[Process]) {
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
        catalog.warnings.extend(self.warnings);
        catalog.notes.extend(self.notes);
    }
}
