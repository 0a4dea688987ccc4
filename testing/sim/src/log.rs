//! The record of what the simulated GPUs did: one JSON object per line, one file per process.
//!
//! An entry is written, unbuffered, before its completion signal changes. Whatever a process has
//! seen finish is therefore in the log, however that process ends.

use std::fmt::Arguments;
use std::fs::File;
use std::io::Write;
use std::process;

use crate::clock::Time;
use crate::command_processor::Kernel;
use crate::copy_engine::Transfer;
use crate::queues::Ring;
use crate::settings;

pub struct Log(Option<File>);

impl Log {
    pub fn open() -> Self {
        Self(settings::log_dir().map(|folder| {
            let path = folder.join(format!("{}.jsonl", process::id()));
            let file = File::options().create(true).append(true).open(&path);
            file.unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()))
        }))
    }

    pub fn dispatch(
        &self,
        ring: &Ring,
        internal: bool,
        kernel: &Kernel,
        signal: Option<i64>,
        span: [Time; 2],
    ) {
        let Kernel { grid, workgroup, private_segment, group_segment, object, .. } = kernel;
        let signal = signal.map_or("null".into(), |value| value.to_string());
        let fields = format_args!(
            "\"internal\":{internal},\"grid\":{grid:?},\"workgroup\":{workgroup:?},\
             \"private_segment\":{private_segment},\"group_segment\":{group_segment},\
             \"kernel_object\":{object},\"signal\":{signal}"
        );
        self.write("dispatch", ring, span, fields);
    }

    pub fn transfer(&self, ring: &Ring, transfer: &Transfer, end: Time) {
        let Transfer { start, source, destination, bytes } = transfer;
        let fields =
            format_args!("\"bytes\":{bytes},\"source\":{source},\"destination\":{destination}");
        self.write("transfer", ring, [*start, end], fields);
    }

    /// From the request to when the answer was seen.
    pub fn scratch(&self, ring: &Ring, is_given_back: bool, span: [Time; 2]) {
        self.write("scratch", ring, span, format_args!("\"is_given_back\":{is_given_back}"));
    }

    pub fn paging(&self, ring: &Ring, action: &str, span: [Time; 2], [address, bytes]: [u64; 2]) {
        let fields = format_args!("\"action\":{action:?},\"address\":{address},\"bytes\":{bytes}");
        self.write("paging", ring, span, fields);
    }

    fn write(&self, kind: &str, ring: &Ring, span: [Time; 2], fields: Arguments) {
        let Some(mut file) = self.0.as_ref() else { return };
        let (node, queue, [start, end]) = (ring.node, ring.id, span.map(Time::nanos));
        let line = format!(
            "{{\"{kind}\":{{\"node\":{node},\"queue\":{queue},\
             \"start\":{start},\"end\":{end},{fields}}}}}\n"
        );
        file.write_all(line.as_bytes()).expect("the simulator's log can be written");
    }
}
