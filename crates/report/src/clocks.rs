//! One axis of time for the timeline and the heat map.

use std::collections::BTreeMap;

use wavetap_model::{Catalog, Process};

const BY_WALL: &str = "Hosts are aligned by their wall clocks, and are as far off as those were.";
const BY_START: &str = "The trace lacks some hosts' wall clocks, so all hosts are drawn as if they \
                        began together.";

pub struct Clocks {
    /// What to add to the times of each process.
    offsets: Vec<i128>,
    pub note: Option<&'static str>,
}

impl Clocks {
    /// Hosts that count from their own boots may be weeks apart, which would leave nothing to see.
    pub fn of(catalog: &Catalog) -> Clocks {
        let host = |process: &Process| (process.host.name.clone(), process.host.boot_id.clone());
        let mut hosts = BTreeMap::<_, (Option<i64>, u64)>::new();
        for process in &catalog.processes {
            let (wall, start) = hosts.entry(host(process)).or_insert((None, u64::MAX));
            (*wall, *start) = (wall.or(process.host.wall_offset), process.span.start.0.min(*start));
        }
        let has_walls = hosts.values().all(|(wall, _)| wall.is_some());
        let offset = |process| match hosts[&host(process)] {
            (Some(wall), _) if has_walls => i128::from(wall),
            (_, start) => -i128::from(start),
        };
        Clocks {
            offsets: catalog.processes.iter().map(offset).collect(),
            note: (hosts.len() > 1).then_some(if has_walls { BY_WALL } else { BY_START }),
        }
    }

    pub fn offset(&self, process: &Process) -> i128 {
        self.offsets[process.id.0 as usize]
    }
}
