//! An archive as `otf2-print` lists it.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use crate::perfetto::samples::Interval;

pub struct Listing {
    /// The anchor and the definitions.
    pub head: String,
    /// In order of start.
    pub visits: Vec<Visit>,
}

#[derive(Debug)]
pub struct Visit {
    pub location: String,
    pub region: String,
    pub category: String,
    pub start: u64,
    pub end: u64,
    /// Its attribute of that name.
    pub duration: Option<u64>,
}

/// The whole listing, having checked that it came with no warning.
pub fn print(anchor: &Path) -> String {
    let mut command = Command::new("timeout");
    let output = command.args(["60", "otf2-print", "-Werror", "-A"]).arg(anchor).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && errors.is_empty(), "{errors}");
    String::from_utf8(output.stdout).unwrap()
}

impl Listing {
    /// Fails unless each location leaves regions in the reverse order of entering them.
    pub fn read(anchor: &Path) -> Listing {
        let text = print(anchor);
        let (head, events) = text.split_once("=== Events").unwrap();
        let mut listing = Listing { head: head.into(), visits: Vec::new() };
        let locations =
            Vec::from_iter(listing.defined("LOCATION").into_iter().map(quoted).map(String::from));
        let mut stacks = BTreeMap::<usize, Vec<usize>>::new();
        let mut lines = events.lines();
        while let Some(line) = lines.next() {
            let words = Vec::from_iter(line.split_whitespace().take(3));
            let [kind @ ("ENTER" | "LEAVE"), location, time] = words[..] else { continue };
            let (location, time) = (location.parse().unwrap(), time.parse().unwrap());
            let stack = stacks.entry(location).or_default();
            if kind == "ENTER" {
                stack.push(listing.visits.len());
                let attributes = lines.next().unwrap();
                let category = attributes.split('"').nth(3).unwrap().into();
                let duration = attributes
                    .split_once("UINT64; ")
                    .map(|(_, rest)| rest.trim_end_matches(')').parse().unwrap());
                let (location, region) = (locations[location].clone(), quoted(line).into());
                listing.visits.push(Visit {
                    location,
                    region,
                    category,
                    start: time,
                    end: time,
                    duration,
                });
            } else {
                let visit = &mut listing.visits[stack.pop().expect("a region was entered")];
                assert_eq!(visit.region, quoted(line));
                visit.end = time;
            }
        }
        assert!(stacks.values().all(Vec::is_empty));
        listing
    }

    /// The attributes of each definition of a kind, having checked that their ids count from 0.
    pub fn defined(&self, kind: &str) -> Vec<&str> {
        let lines = self.head.lines().filter_map(|line| line.strip_prefix(kind)?.strip_prefix(' '));
        let numbered =
            lines.enumerate().map(|(id, line)| line.trim().strip_prefix(&format!("{id} ")));
        numbered.map(|attributes| attributes.unwrap().trim()).collect()
    }

    pub fn intervals(&self) -> Vec<Interval> {
        let mut all = Vec::from_iter(
            self.visits
                .iter()
                .map(|v| (v.region.clone(), v.start, v.end + v.duration.unwrap_or(0))),
        );
        all.sort();
        all
    }
}

pub fn quoted(line: &str) -> &str {
    line.split('"').nth(1).unwrap()
}
