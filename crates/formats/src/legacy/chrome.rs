//! Chrome's trace events, one on each line.

use std::path::PathBuf;

use foldhash::HashSet;
use serde_json::{Value, json};
use wavetap_model::Result;

use super::sheet::Buffered;
use crate::output::Staged;

pub(super) struct Chrome {
    file: Buffered,
    line: Vec<u8>,
    sections: HashSet<u64>,
    lanes: HashSet<[u64; 2]>,
    flows: u64,
}

impl Chrome {
    /// `first` is the first event.
    pub fn create(path: PathBuf, first: Value) -> Result<Chrome> {
        let mut file = Buffered::create(path)?;
        file.put(format!("{{ \"traceEvents\":[{first}\n").as_bytes())?;
        let (line, sections, lanes) = Default::default();
        Ok(Chrome { file, line, sections, lanes, flows: 0 })
    }

    pub fn event(&mut self, event: Value) -> Result<()> {
        self.line.clear();
        self.line.push(b',');
        serde_json::to_writer(&mut self.line, &event).expect("memory takes any value");
        self.line.push(b'\n');
        self.file.put(&self.line)
    }

    /// Names a `pid`, unless it has its name.
    pub fn section(&mut self, pid: u64, name: &str) -> Result<()> {
        if !self.sections.insert(pid) {
            return Ok(());
        }
        self.event(json!({
            "args": { "name": name }, "ph": "M", "pid": pid, "name": "process_name",
            "sort_index": self.sections.len() - 1,
        }))
    }

    /// The same for a `tid`.
    pub fn lane(&mut self, [pid, tid]: [u64; 2], name: impl FnOnce() -> String) -> Result<()> {
        if !self.lanes.insert([pid, tid]) {
            return Ok(());
        }
        let args = json!({ "name": name() });
        self.event(
            json!({ "args": args, "ph": "M", "pid": pid, "tid": tid, "name": "thread_name" }),
        )
    }

    /// An arrow from one lane and time to another.
    pub fn flow(&mut self, ends: [([u64; 2], Value); 2]) -> Result<()> {
        let id = self.flows;
        self.flows += 1;
        ["s", "t"].into_iter().zip(ends).try_for_each(|(phase, ([pid, tid], time))| {
            self.event(json!({
                "ts": time, "ph": phase, "cat": "DataFlow", "id": id, "pid": pid, "tid": tid, "name": "dep",
            }))
        })
    }

    pub fn finish(mut self, other_data: Value) -> Result<Staged> {
        self.file.put(format!("],\n\"otherData\": {other_data:#}\n}}\n").as_bytes())?;
        self.file.finish()
    }
}
