//! One axis of time for hosts that each count from their own boot.

use std::collections::BTreeMap;

use wavetap_model::{Process, Span, Time};

const ALIGNED: &str = "Hosts are aligned by their wall clocks, and are as far off as those were.";
const UNALIGNED: &str = "Hosts are not aligned: the trace does not have all their wall clocks.";
const BY_START: &str = "The trace lacks some hosts' wall clocks, so all hosts are drawn as if they \
                        began together.";

/// The shifts that put the times of several processes on one axis.
pub struct Clocks {
    /// For each process, in their order.
    pub shifts: Vec<Shift>,
    /// What was done about there being several hosts.
    pub note: Option<&'static str>,
}

/// What to add to a host's times, in nanoseconds. The least is 0.
#[derive(Clone, Copy, Default)]
pub struct Shift(u64);

impl Clocks {
    /// Leaves times as they are, unless every host's wall clock is known.
    pub fn of(processes: &[&Process]) -> Clocks {
        Clocks::by_wall_or(processes, UNALIGNED, |_| 0)
    }

    /// For a picture. Hosts may have booted weeks apart, which would leave nothing to see.
    pub fn side_by_side(processes: &[&Process]) -> Clocks {
        Clocks::by_wall_or(processes, BY_START, |start| -i128::from(start.0))
    }

    /// `otherwise` gives a host's offset from the time at which its first process started.
    fn by_wall_or(
        processes: &[&Process],
        note: &'static str,
        otherwise: fn(Time) -> i128,
    ) -> Clocks {
        // A host's processes share a clock, even if their recorders read the wall clock apart.
        let mut hosts = BTreeMap::new();
        for process in processes {
            let (wall, start) =
                hosts.entry(host(process)).or_insert((None::<i64>, process.span.start));
            (*wall, *start) = (wall.or(process.host.wall_offset), process.span.start.min(*start));
        }
        let has_walls = hosts.values().all(|(wall, _)| wall.is_some());
        let offsets = Vec::from_iter(processes.iter().map(|process| match hosts[&host(process)] {
            (Some(wall), _) if has_walls => i128::from(wall),
            (_, start) => otherwise(start),
        }));
        let least = offsets.iter().copied().min().unwrap_or(0);
        Clocks {
            shifts: offsets.iter().map(|offset| Shift((offset - least) as u64)).collect(),
            note: (hosts.len() > 1).then_some(if has_walls { ALIGNED } else { note }),
        }
    }
}

fn host(process: &Process) -> (&str, &str) {
    (&process.host.name, &process.host.boot_id)
}

impl Shift {
    pub fn nanos(self) -> u64 {
        self.0
    }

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

#[cfg(test)]
mod tests {
    use wavetap_model::Host;

    use super::*;

    #[test]
    fn hosts_go_by_their_wall_clocks_only_if_all_have_one() {
        let process = |name: &str, wall_offset, start| Process {
            host: Host { name: name.into(), wall_offset, ..Host::default() },
            span: Span::new(start, start),
            ..Process::default()
        };
        let a = process("a", Some(700), 10);
        let b = process("b", Some(500), 90);
        let also_a = process("a", Some(701), 5);
        let c = process("c", None, 40);
        let shifts = |clocks: Clocks| Vec::from_iter(clocks.shifts.iter().map(|it| it.nanos()));
        assert_eq!(shifts(Clocks::of(&[&a, &b, &also_a])), [200, 0, 200]);
        assert_eq!(shifts(Clocks::side_by_side(&[&a, &b, &also_a])), [200, 0, 200]);
        assert_eq!(shifts(Clocks::of(&[&a, &c, &also_a])), [0, 0, 0]);
        assert_eq!(shifts(Clocks::side_by_side(&[&a, &c, &also_a])), [35, 0, 35]);
    }
}
