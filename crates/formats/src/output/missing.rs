//! What a process's files do not hold.

use wavetap_model::{Catalog, Process};

/// Every reason why the files of `process` may be incomplete, each as a sentence for the user.
pub fn missing(catalog: &Catalog, process: &Process) -> Vec<String> {
    let lost = process.counts.iter().filter(|(_, count)| count.lost > 0).map(|(kind, count)| {
        let all = count.kept.saturating_add(count.lost);
        format!("{} of {all} {} were lost.", count.lost, kind.plural())
    });
    let cut_short = process.watermark.map(|time| {
        format!("The process ended early: its GPU records are complete only up to {time} ns.")
    });
    lost.chain(cut_short).chain(catalog.warnings.iter().cloned()).collect()
}
