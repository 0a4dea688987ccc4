//! The track events of rocprofv3, `rocpd`, rocprofiler-systems and wavetap.
//!
//! All four write a slice's end after its beginning and after all that it holds, though not in order
//! of time. So the packets are read once, in the order of the file, with a stack for each track.

mod drawn;
mod events;
mod messages;
mod process;
mod sequence;
mod series;
mod tracks;

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use wavetap_model::{
    Catalog, Diagnostic, DiagnosticCode, Error, Host, Process, ProcessId, Result, Severity,
};

use self::messages::{Packet, TrackEvent};
use self::process::ProcessReader;
use self::sequence::{Clocks, Sequence, TrackSlice};
use self::tracks::Tracks;
use super::counters::GAP;
use super::proto::event::Type;
use crate::input::gather::Names;
use crate::input::protobuf::{Fields, InFile, MOST_MESSAGE_BYTES, Value, invalid};
use crate::input::store::StoredTrace;
use crate::input::{Opened, bytes};

/// The one field of a trace.
const PACKET: u64 = 1;
const MOST_SEQUENCES: usize = 100_000;
const MOST_OPEN_SLICES: usize = 100_000;
/// The category of the notes that we write.
const NOTE: &str = "wavetap";

const FOREIGN: &str = "this Perfetto trace has no kernel, call or range of rocprofv3, \
    rocprofiler-systems or wavetap. Open it with Perfetto's viewer, or give a trace of one of those";

/// Whether `head` is a run of packets. The format has no magic number.
pub(crate) fn is_trace(head: &[u8]) -> bool {
    let mut fields = Fields::new(head);
    let mut has_usual_field = false;
    let mut walk = || -> io::Result<()> {
        while let Some((number, value)) = fields.next(None)? {
            let (PACKET, Value::Delimited(end)) = (number, value) else {
                return Err(ErrorKind::InvalidData.into());
            };
            while let Some((number, value)) = fields.next(Some(end))? {
                // A sequence's id, or a snapshot of the clocks, a track or compressed packets.
                has_usual_field |= matches!(
                    (number, value),
                    (10, Value::Varint(_)) | (6 | 50 | 60 | 133, Value::Delimited(_))
                );
                fields.skip(value)?;
            }
        }
        Ok(())
    };
    let is_sound = !walk().is_err_and(|error| error.kind() != ErrorKind::UnexpectedEof);
    // A text has no such bytes.
    is_sound && has_usual_field && head.iter().any(|&byte| byte < b'\t')
}

/// `paths` are one file, or the parts of one timeline.
pub(crate) fn open(paths: &[PathBuf]) -> Result<Opened> {
    let mut reader = Reader::default();
    for path in paths {
        let read = reader.packets(bytes(path)?, true).in_file(path);
        if let Some(error) = reader.failure.take() {
            return Err(error);
        }
        match read {
            Err(Error { cause, .. }) if reader.has_known_events() => {
                let text = format!("The end of {} was left out: {cause}.", path.display());
                reader.catalog.warn(DiagnosticCode::FileDamaged, text);
            }
            read => read?,
        }
    }
    let trace = reader.finish(&paths[0])?;
    trace.map_or(Ok(Opened::Foreign(FOREIGN)), |trace| trace.checked().map(Opened::Other))
}

#[derive(Default)]
struct Reader {
    clocks: Clocks,
    sequences: HashMap<u32, Sequence>,
    tracks: Tracks,
    names: Names,
    /// By sequence and track, from the outermost.
    open: HashMap<(u32, u64), Vec<TrackSlice>>,
    open_count: usize,
    /// By their positions among the tracks' processes.
    processes: BTreeMap<usize, ProcessReader>,
    host: Host,
    catalog: Catalog,
    has_lost_packets: bool,
    /// What went wrong with storing events, which is no fault of the file.
    failure: Option<Error>,
}

impl Reader {
    fn has_known_events(&self) -> bool {
        self.processes.values().any(|process| process.has_known_events)
    }

    fn packets(&mut self, input: impl BufRead, is_outermost: bool) -> io::Result<()> {
        let mut fields = Fields::new(input);
        while let Some((number, value)) = fields.next(None)? {
            let (PACKET, Value::Delimited(end)) = (number, value) else {
                return Err(invalid("a record is no packet"));
            };
            let packet: Packet = fields.message(end)?;
            let inner: Box<dyn Read> = match (&packet.deflated, &packet.zstd) {
                (None, None) => {
                    self.packet(packet)?;
                    continue;
                }
                _ if !is_outermost => return Err(invalid("packets are compressed twice")),
                (Some(bytes), _) => Box::new(flate2::bufread::ZlibDecoder::new(&bytes[..])),
                (_, Some(bytes)) => Box::new(zstd::Decoder::with_buffer(&bytes[..])?),
            };
            self.packets(BufReader::new(inner.take(MOST_MESSAGE_BYTES)), false)?;
        }
        Ok(())
    }

    fn packet(&mut self, mut packet: Packet) -> io::Result<()> {
        if self.sequences.len() > MOST_SEQUENCES {
            return Err(invalid(format!("it has over {MOST_SEQUENCES} writers")));
        }
        let sequence = self.sequences.entry(packet.sequence).or_default();
        let time = sequence.advance(&mut packet, &mut self.clocks)?;
        if let Some(track) = packet.track {
            self.tracks.describe(track)?;
        }
        if let Some(name) = packet.system.and_then(|system| system.name) {
            let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
            self.host.system = text(name.system);
            self.host.version = text(name.version);
            self.host.release = text(name.release);
            self.host.hardware = text(name.machine);
        }
        let mut buffers = packet.statistics.iter().flat_map(|all| &all.buffers);
        self.has_lost_packets |= buffers.any(|it| it.overwritten > 0 || it.discarded > 0);
        let Some(event) = packet.event else { return Ok(()) };
        if self.open_count > MOST_OPEN_SLICES {
            return Err(invalid(format!("over {MOST_OPEN_SLICES} slices are open at once")));
        }
        self.event(packet.sequence, time, event).map_err(|error| {
            self.failure = Some(error);
            ErrorKind::Other.into()
        })
    }

    fn event(&mut self, id: u32, time: u64, event: TrackEvent) -> Result<()> {
        let sequence = &self.sequences[&id];
        let track = event.track.unwrap_or(sequence.track);
        let is = |kind: Type| event.kind == kind as i32;
        if is(Type::Begin) {
            self.open.entry((id, track)).or_default().push(sequence.slice(
                time,
                event,
                &mut self.names,
            ));
            self.open_count += 1;
        } else if is(Type::End) {
            let Some(mut slice) = self.open.get_mut(&(id, track)).and_then(Vec::pop) else {
                return Ok(());
            };
            self.open_count -= 1;
            slice.end = Some(time);
            self.slice(track, slice)?;
        } else if is(Type::Instant) {
            let slice = sequence.slice(time, event, &mut self.names);
            self.slice(track, TrackSlice { end: Some(time), ..slice })?;
        } else if is(Type::Counter) {
            let value = event.real.or(event.whole.map(|whole| whole as f64));
            let value = value.filter(|_| event.name != GAP.as_bytes());
            let place = self.tracks.place(track);
            self.processes.entry(place.process).or_default().reading(&place, time, value)?;
        }
        Ok(())
    }

    fn slice(&mut self, track: u64, slice: TrackSlice) -> Result<()> {
        if *slice.category == *NOTE {
            let note = Diagnostic::stored(Severity::Warning, slice.name.to_string());
            let notes = &mut self.catalog.diagnostics;
            notes.extend((notes.len() < 1000).then_some(note));
            return Ok(());
        }
        let place = self.tracks.place(track);
        self.processes.entry(place.process).or_default().slice(&place, &slice)
    }

    /// `None` if it is another program's.
    fn finish(mut self, path: &Path) -> Result<Option<StoredTrace>> {
        for ((_, track), slices) in BTreeMap::from_iter(std::mem::take(&mut self.open)) {
            slices.into_iter().try_for_each(|slice| self.slice(track, slice))?;
        }
        if !self.has_known_events() {
            return Ok(None);
        }
        let mut trace = StoredTrace { catalog: self.catalog, stores: Vec::new() };
        if self.has_lost_packets {
            let text = format!(
                "Perfetto's buffer filled up, so {} lacks events. Record with a larger one.",
                path.display()
            );
            trace.catalog.warn(DiagnosticCode::EventsLost, text);
        }
        self.host.wall_offset = self.clocks.wall_offset();
        for (id, (position, reader)) in (0..).map(ProcessId).zip(self.processes) {
            let described = self.tracks.process(position, &self.host);
            let bare = Process { id, file: path.into(), ..described };
            let (process, store) = reader.finish(bare, &mut trace.catalog.diagnostics)?;
            trace.catalog.processes.push(process);
            trace.stores.push(store);
        }
        Ok(Some(trace))
    }
}
