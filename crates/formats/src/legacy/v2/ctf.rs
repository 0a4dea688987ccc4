//! The Common Trace Format 1.8, with the names that rocprofv2 gives its streams, events and fields.
//!
//! A stream is one packet, whose events are in order of time. No field is padded. The format has no
//! way to say that a number is unknown, so such a one is 0, and a counter's value NaN.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use wavetap_model::{Process, Result};
use wavetap_spill::Sorter;

use crate::legacy::records::{Column, Dispatch, Record, RecordKind, Records};
use crate::legacy::sheet::{Buffered, publish};
use crate::legacy::{Layer, Part, Parts};
use crate::output::{Staged, remove_replaced, write_text};

const MAGIC: u32 = 0xc1fc_1fc1;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Stream {
    HipApi,
    HsaApi,
    Operations,
    Roctx,
    Profiler,
}

const STREAMS: [&str; 5] = ["hip_api_0", "hsa_api_0", "api_ops_0", "roctx_0", "profiler_0"];

const SIZES: [&str; 8] = [
    "grid_size",
    "workgroup_size",
    "lds_size",
    "scratch_size",
    "arch_vgpr_count",
    "accum_vgpr_count",
    "sgpr_count",
    "wave_size",
];

#[derive(Clone, Copy)]
enum Field<'a> {
    Number(Option<u64>),
    Text(&'a str),
    Texts(&'a [Column]),
    /// So many, of which those past the slice's end are unknown.
    Reals(usize, &'a [Option<f64>]),
}

type Fields<'a> = [(&'static str, Field<'a>)];

struct Trace {
    /// By stream and time.
    events: Sorter<2>,
    ids: HashMap<(Stream, String), u32>,
    /// The declaration of each kind of event that has an id.
    declarations: String,
}

pub fn write(
    records: Records,
    parts: Parts,
    process: &Process,
    missing: &[String],
    folder: PathBuf,
) -> Result<PathBuf> {
    let (events, ids, declarations) = Default::default();
    let mut trace = Trace { events, ids, declarations };
    let columns = records.columns.clone();
    records.each(&mut |record| trace.add(record, parts, &columns))?;
    let metadata = preamble(process, missing) + &trace.declarations;
    let streams = write_streams(trace.events, &folder)?;
    // Without this file the folder is no trace, so an earlier one goes first, and ours comes last.
    let path = folder.join("metadata");
    remove_replaced(&path)?;
    publish(streams)?;
    write_text(path, metadata)?;
    Ok(folder)
}

impl Trace {
    fn add(&mut self, record: &Record, parts: Parts, columns: &[Column]) -> Result<()> {
        let Record { thread, queue, gpu, correlation, name, .. } = record;
        let [thread, queue, gpu, id] = [*thread, *queue, *gpu, *correlation].map(Field::Number);
        let common =
            [("thread_id", thread), ("queue_id", queue), ("agent_id", gpu), ("correlation_id", id)];
        let mut pair = |stream, name: &str, [begin, end]: [&str; 2], more: &Fields| {
            self.event(stream, format!("{name}{begin}"), record.start, &[&common, more].concat())?;
            self.event(stream, format!("{name}{end}"), record.end, &common)
        };
        const ENDS: [&str; 2] = ["_begin", "_end"];
        let kernel = match &record.what {
            RecordKind::Call { layer: Layer::Hip, .. } => {
                return pair(Stream::HipApi, name, ["Begin", "End"], &[]);
            }
            RecordKind::Call { layer: Layer::Hsa, .. } => {
                return pair(Stream::HsaApi, name, ENDS, &[]);
            }
            RecordKind::Copy { .. } if parts.contains(Part::HsaCopies) => {
                return pair(Stream::Operations, "hsa_op", ENDS, &[]);
            }
            RecordKind::Copy { .. } => None,
            RecordKind::Kernel(dispatch) => Some(dispatch),
            _ => return self.marker(record),
        };
        if parts.contains(Part::HipWork) {
            let name = Field::Text(kernel.map_or("", |_| name));
            pair(Stream::Operations, "hip_op", ENDS, &[("kernel_name", name)])?;
        }
        let counted = kernel.filter(|_| parts.contains(Part::Dispatches));
        counted.map_or(Ok(()), |dispatch| self.dispatch(record, dispatch, columns))
    }

    fn marker(&mut self, record: &Record) -> Result<()> {
        let id = record.correlation.filter(|_| !matches!(record.what, RecordKind::Mark));
        let [thread, number] = [record.thread, id].map(Field::Number);
        let mut edge = |time, message| {
            let fields = [("thread_id", thread), ("id", number), ("msg", Field::Text(message))];
            self.event(Stream::Roctx, "roctx".into(), time, &fields)
        };
        edge(record.start, &record.name)?;
        id.map_or(Ok(()), |_| edge(record.end, ""))
    }

    fn dispatch(&mut self, record: &Record, dispatch: &Dispatch, columns: &[Column]) -> Result<()> {
        let numbers = [
            ("dispatch", Some(dispatch.index)),
            ("gpu_id", record.gpu),
            ("queue_id", record.queue),
            ("queue_index", Some(dispatch.queue_index)),
            ("process_id", Some(record.pid)),
            ("thread_id", record.thread),
            ("kernel_id", Some(dispatch.symbol)),
            ("end_timestamp", Some(record.end)),
        ];
        let numbers = numbers.into_iter().chain(SIZES.into_iter().zip(dispatch.sizes));
        let mut fields = Vec::from_iter(numbers.map(|(name, value)| (name, Field::Number(value))));
        fields.extend([
            ("kernel_name", Field::Text(&record.name)),
            ("counter_names", Field::Texts(columns)),
            ("counter_values", Field::Reals(columns.len(), &dispatch.values)),
        ]);
        let name = "profiler_record_with_kernel_properties";
        self.event(Stream::Profiler, name.into(), record.start, &fields)
    }

    /// Events of one name have the same fields.
    fn event(&mut self, stream: Stream, name: String, time: u64, fields: &Fields) -> Result<()> {
        let next = self.ids.len() as u32;
        let id = *self.ids.entry((stream, name)).or_insert_with_key(|(_, name)| {
            let (name, stream) = (literal(name), stream as u8);
            let fields = String::from_iter(fields.iter().map(|(name, field)| field.declare(name)));
            let _ = writeln!(
                self.declarations,
                "event {{ stream_id = {stream}; id = {next}; name = {name}; fields := struct {{ {fields}}}; }};"
            );
            next
        });
        let mut bytes = [&id.to_le_bytes()[..], &time.to_le_bytes()].concat();
        fields.iter().for_each(|(_, field)| field.encode(&mut bytes));
        self.events.push([stream as u64, time], &bytes)
    }
}

impl Field<'_> {
    /// Readers drop the underscore, which keeps a name clear of the language's own words.
    fn declare(self, name: &str) -> String {
        match self {
            Field::Number(_) => format!("u64 _{name}; "),
            Field::Text(_) => format!("string _{name}; "),
            Field::Texts(all) => format!("string _{name}[{}]; ", all.len()),
            Field::Reals(count, _) => format!("f64 _{name}[{count}]; "),
        }
    }

    fn encode(self, bytes: &mut Vec<u8>) {
        match self {
            Field::Number(number) => bytes.extend(number.unwrap_or(0).to_le_bytes()),
            Field::Text(text) => bytes.extend(text.bytes().filter(|&byte| byte != 0).chain([0])),
            Field::Texts(all) => all.iter().for_each(|one| Field::Text(&one.name).encode(bytes)),
            Field::Reals(count, values) => {
                let value = |at| values.get(at).copied().flatten().unwrap_or(f64::NAN);
                bytes.extend((0..count).flat_map(|at| value(at).to_le_bytes()));
            }
        }
    }
}

/// Those with no events too, so that none of an earlier trace is left.
fn write_streams(events: Sorter<2>, folder: &Path) -> Result<Vec<Staged>> {
    let create = |(name, id): (&str, u32)| {
        let mut file = Buffered::create(folder.join(name))?;
        file.put(&[MAGIC, id].map(u32::to_le_bytes).concat())?;
        Ok(file)
    };
    let mut files = STREAMS.into_iter().zip(0..).map(create).collect::<Result<Vec<_>>>()?;
    let mut events = events.finish()?;
    while let Some(([stream, _], bytes)) = events.pop()? {
        files[stream as usize].put(bytes)?;
    }
    files.into_iter().map(Buffered::finish).collect()
}

fn preamble(process: &Process, missing: &[String]) -> String {
    let offset = process.host.wall_offset.unwrap_or(0);
    let seconds = offset.div_euclid(1_000_000_000);
    let nanos = offset.rem_euclid(1_000_000_000);
    let host = literal(&process.host.name);
    let missing = literal(&missing.join(" "));
    let streams = String::from_iter((0..STREAMS.len()).map(|id| {
        format!("stream {{ id = {id}; event.header := struct {{ u32 id; nanos timestamp; }}; }};\n")
    }));
    format!(
        r#"/* CTF 1.8 */
typealias integer {{ size = 32; align = 8; signed = false; }} := u32;
typealias integer {{ size = 64; align = 8; signed = false; }} := u64;
typealias floating_point {{ exp_dig = 11; mant_dig = 53; align = 8; }} := f64;
trace {{ major = 1; minor = 8; byte_order = le; packet.header := struct {{ u32 magic; u32 stream_id; }}; }};
env {{ tracer_name = "wavetap"; hostname = {host}; missing = {missing}; }};
clock {{ name = boottime; freq = 1000000000; offset_s = {seconds}; offset = {nanos}; absolute = true; }};
typealias integer {{ size = 64; align = 8; signed = false; map = clock.boottime.value; }} := nanos;
{streams}"#
    )
}

/// As in C.
fn literal(text: &str) -> String {
    let text = text.replace(char::is_control, " ");
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
}
