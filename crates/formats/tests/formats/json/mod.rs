//! rocprofv3's JSON.

mod files;
mod reference;
mod round_trip;

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::NamedTempFile;
use wavetap_formats::{Format, Options, open};
use wavetap_model::{Event, Kinds, Source};

fn json_with_stats() -> Options {
    Options { formats: Format::Json.into(), stats: true, ..Options::default() }
}

/// What a Python expression gives, with the file's JSON as `trace`. Decimals stay exact.
pub fn python(path: &Path, expression: &str) -> Value {
    let script = format!(
        "import decimal, gzip, json, sys
path = sys.argv[1]
with (gzip.open if path.endswith('.gz') else open)(path, 'rt', encoding='utf-8') as file:
    trace = json.load(file, parse_float=decimal.Decimal)
json.dump({expression}, sys.stdout, default=float)"
    );
    let output = Command::new("python3").args(["-c", &script]).arg(path).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Of every process, in order of time.
pub fn events(source: &dyn Source, kinds: impl Into<Kinds> + Copy) -> Vec<Event> {
    let mut all = Vec::new();
    for process in &source.catalog().processes {
        let mut keep = |events: &[Event]| {
            all.extend_from_slice(events);
            Ok(())
        };
        source.read(process.id, kinds.into(), &mut keep).unwrap();
    }
    all.sort_by_key(|event| event.span().start);
    all
}

/// For each kind, the count and the total duration. The catalog has to have the same counts.
pub fn totals(source: &dyn Source) -> Value {
    let (all, mut totals) = (events(source, Kinds::all()), serde_json::Map::new());
    for kind in Kinds::from_iter(all.iter().map(Event::kind)) {
        let spans = Vec::from_iter(all.iter().filter(|e| e.kind() == kind).map(Event::span));
        let kept: u64 = source.catalog().processes.iter().map(|process| process.kept(kind)).sum();
        assert_eq!(kept, spans.len() as u64, "{kind:?}");
        let nanos = spans.iter().map(|span| span.nanos()).sum();
        totals.insert(kind.plural().into(), [kept, nanos].into());
    }
    totals.into()
}

pub fn file(content: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    file
}

/// Asserts that a file is refused by name, for this cause.
#[track_caller]
pub fn assert_refused(content: impl AsRef<[u8]>, cause: &str) {
    let file = file(content);
    let message = open(&[&file]).err().expect("it is refused").to_string();
    assert!(message.starts_with(file.path().to_str().unwrap()), "{message}");
    assert!(message.contains(cause) && message.len() < 500, "{message}");
}
