//! From paths to sources.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use wavetap_model::{Error, Result, Source};

use super::bytes::head;
use super::{Sqlite, Trace, sqlite};
use crate::capture::Capture;
use crate::{csv, json, pytorch, rocpd, rocprof, rpd};

pub fn open(paths: &[impl AsRef<Path>]) -> Result<Trace> {
    let (mut trace, mut sets) = (Trace::default(), BTreeMap::<_, Vec<PathBuf>>::new());
    for path in paths.iter().map(AsRef::as_ref) {
        let head = if path.is_dir() { Vec::new() } else { head(path)? };
        if head.starts_with(sqlite::MAGIC) {
            trace.add(database(path)?);
        } else if memchr::memmem::find(&head, b"\"rocprofiler-sdk-tool\"").is_some() {
            trace.add(json::open(path)?);
        } else if matches!(head.trim_ascii_start().first(), Some(b'{' | b'[')) {
            trace.add(pytorch::open(path)?);
        } else if csv::is_trace(&head) {
            sets.entry(csv::run_of(path)).or_default().push(path.into());
        } else {
            trace.add(Box::new(Capture::open(path)?));
        }
    }
    for set in sets.values() {
        trace.add(csv::open(set)?);
    }
    Ok(trace)
}

fn database(path: &Path) -> Result<Box<dyn Source>> {
    let file = Sqlite::open(path)?;
    let tables = file.tables()?;
    let has = |wanted: &str| tables.iter().any(|name| name == wanted);
    if tables.iter().any(|name| name.starts_with("rocpd_info_process")) {
        rocpd::open(file)
    } else if has("rocpd_api") {
        rpd::open(file)
    } else if ["A", "HIP", "HSA", "OPS", "COPY", "rocTX"].into_iter().any(has) {
        rocprof::open(file)
    } else {
        Err(Error::new(path, "this database holds no GPU trace"))
    }
}
