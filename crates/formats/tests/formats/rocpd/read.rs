//! What the tests of all the database readers share.

use std::collections::BTreeMap;
use std::path::Path;

use wavetap_harness::readers::{rows, sql};
use wavetap_model::*;

/// A file, read whole.
pub struct Read {
    pub catalog: Catalog,
    /// For each process, in order of kind and time.
    pub events: Vec<Vec<Event>>,
}

impl Read {
    /// Checks that the catalog's counts are true, and that each kind can be read by itself.
    pub fn of(path: &Path) -> Read {
        let trace = wavetap_formats::open(&[path]).unwrap();
        let read = |process: &Process| {
            let events = events(&trace, process.id, Kinds::all());
            let kept = process.counts.iter().map(|(&kind, count)| (kind, count.kept));
            let kept = BTreeMap::from_iter(kept.filter(|&(_, kept)| kept > 0));
            assert_eq!(tally(&events), kept, "{}", path.display());
            for (&kind, &count) in kept.iter().filter(|(kind, _)| **kind != Kind::Counter) {
                let alone = self::events(&trace, process.id, kind.into());
                assert_eq!(tally(&alone), [(kind, count)].into());
            }
            events
        };
        let events = trace.catalog().processes.iter().map(read).collect();
        Read { catalog: trace.catalog().clone(), events }
    }

    pub fn process(&self) -> &Process {
        assert_eq!(self.catalog.processes.len(), 1);
        &self.catalog.processes[0]
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.events.iter().flatten().filter_map(|event| match event {
            Event::Call(call) => Some(call),
            _ => None,
        })
    }

    pub fn markers(&self) -> impl Iterator<Item = &Marker> {
        self.events.iter().flatten().filter_map(|event| match event {
            Event::Marker(marker) => Some(marker),
            _ => None,
        })
    }

    pub fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        self.events.iter().flatten().filter_map(|event| match event {
            Event::Kernel(kernel) => Some(kernel),
            _ => None,
        })
    }

    pub fn transfers(&self) -> impl Iterator<Item = &Transfer> {
        self.events.iter().flatten().filter_map(|event| match event {
            Event::Transfer(transfer) => Some(transfer),
            _ => None,
        })
    }

    /// How many events of some kinds there are, and their total duration.
    pub fn totals(&self, kinds: impl Into<Kinds>) -> [u64; 2] {
        let kinds = kinds.into();
        let events = self.events.iter().flatten().filter(|event| kinds.contains(event.kind()));
        events.fold([0, 0], |[count, nanos], event| [count + 1, nanos + event.span().nanos()])
    }
}

/// As [`Read::totals`], by the `sqlite3` command, for rows that have a `start` and an `end`.
pub fn totals(database: &Path, from: &str) -> [u64; 2] {
    let query = format!("SELECT count(*), coalesce(sum(end - start), 0) FROM {from}");
    serde_json::from_value(rows(database, &query)[0].take()).unwrap()
}

pub fn events(source: &dyn Source, process: ProcessId, kinds: Kinds) -> Vec<Event> {
    let mut events = Vec::new();
    let mut keep = |batch: &[Event]| {
        events.extend_from_slice(batch);
        Ok(())
    };
    source.read(process, kinds, &mut keep).unwrap();
    events.sort_by_key(|event| (event.kind(), event.span().start));
    events
}

fn tally(events: &[Event]) -> BTreeMap<Kind, u64> {
    let mut counts = BTreeMap::new();
    for event in events {
        *counts.entry(event.kind()).or_default() += 1;
        if let Event::Kernel(kernel) = event {
            kernel.counter_totals().for_each(|_| *counts.entry(Kind::Counter).or_default() += 1);
        }
    }
    counts
}

/// Why a file cannot be opened, or else read. The message must name the file.
pub fn refusal(path: &Path) -> String {
    let read = |trace: wavetap_formats::Trace| {
        let mut processes = trace.catalog().processes.iter();
        processes.try_for_each(|process| trace.read(process.id, Kinds::all(), &mut |_| Ok(())))
    };
    let error = wavetap_formats::open(&[path]).and_then(read).expect_err("it should be refused");
    assert_eq!(error.path, path);
    error.cause.to_string()
}

/// A copy that the `sqlite3` command can be let loose on.
pub fn copy(original: &Path) -> tempfile::NamedTempFile {
    let copy = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(copy.path(), std::fs::read(original).unwrap()).unwrap();
    copy
}

/// The database that the `sqlite3` command makes of a script.
pub fn made(script: &str) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    sql(file.path(), &format!("BEGIN; {script}; COMMIT"));
    file
}
