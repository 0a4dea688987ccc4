//! One axis of time for hosts that each count from their own boot.

use std::collections::BTreeMap;

use wavetap_model::{Process, Span};

const ALIGNED: &str = "Hosts are aligned by their wall clocks, and are as far off as those were.";
const UNALIGNED: &str = "Hosts are not aligned: the trace does not have all their wall clocks.";

pub struct Clocks {
    /// For each process, in their order.
    pub shifts: Vec<Shift>,
    /// What was done about there being several hosts.
    pub note: Option<&'static str>,
}

/// How much later a host booted than the first to boot, in nanoseconds.
#[derive(Clone, Copy, Default)]
pub struct Shift(u64);

impl Clocks {
    pub fn of<'a>(processes: &[&'a Process]) -> Clocks {
        let host = |process: &'a Process| (&process.host.name, &process.host.boot_id);
        // A host's processes share a clock, even if their recorders read the wall clock apart.
        let mut boots = BTreeMap::new();
        for process in processes {
            let boot: &mut Option<i64> = boots.entry(host(process)).or_default();
            *boot = boot.or(process.host.wall_offset);
        }
        // `None` is the least, so this is known only if all are.
        let first = boots.values().copied().min().flatten();
        let shift = |process| Some(Shift(boots[&host(process)]?.abs_diff(first?)));
        Clocks {
            shifts: processes.iter().map(|process| shift(process).unwrap_or_default()).collect(),
            note: (boots.len() > 1).then_some(if first.is_some() { ALIGNED } else { UNALIGNED }),
        }
    }
}

impl Shift {
    /// From the host's clock to the timeline's.
    #[inline]
    pub fn apply(self, span: Span) -> Span {
        Span::new(span.start.0.saturating_add(self.0), span.end.0.saturating_add(self.0))
    }

    #[inline]
    pub fn undo(self, span: Span) -> Span {
        Span::new(span.start.0 - self.0, span.end.0 - self.0)
    }
}
