//! The Chrome trace that PyTorch's profiler writes, on either vendor's GPUs.

mod devices;
mod entry;
mod host;
mod survey;
mod time;
mod work;

use std::path::Path;

use wavetap_model::{
    At, Catalog, Correlation, Error, Event, Kind, Kinds, ProcessId, Result, Sink, Source,
};
use wavetap_spill::Sorter;

use self::devices::Devices;
use self::entry::{Class, Entry};
use self::survey::Survey;
use self::work::{Launch, Work};
use crate::input::gather::{Batch, Names};
use crate::json::stream::Json;

/// Ranges and operators are numbered from here, clear of the correlations of calls. The numbers
/// still fit a float, as scripts and viewers may need.
const FIRST_OWN_CORRELATION: u64 = 1 << 48;

const FOREIGN: &str = "this JSON is not a trace of rocprofv3 or of PyTorch's profiler. Give \
    rocprofv3's results.json, or what torch.profiler exports";
const OF_ROCPROF: &str = "this is the Chrome trace of rocprof v1, which is for viewers. Give the \
    .db file that rocprof wrote beside it";
const OF_RPD: &str = "this is the Chrome trace of rocmProfileData, which is for viewers. Give the \
    .rpd file that it was made from";

struct Profile {
    catalog: Catalog,
    devices: Devices,
    /// Of `traceEvents`.
    offset: u64,
}

pub(crate) fn open(path: &Path) -> Result<Box<dyn Source>> {
    let (mut json, mut survey) = (Json::open(path)?, Survey::default());
    if let Some(refusal) = refusal(json.ahead()?) {
        return Err(Error::new(path, refusal));
    }
    json.object(|json, key| survey.member(json, key))?;
    json.end()?;
    let (mut catalog, devices, offset) = survey.finish().ok_or(FOREIGN).at(path)?;
    catalog.processes[0].file = path.into();
    Ok(Box::new(Profile { catalog, devices, offset }))
}

/// Both of AMD's older tools start with an empty event, and then name a process.
fn refusal(start: &[u8]) -> Option<&'static str> {
    let start = String::from_utf8_lossy(&start[..start.len().min(1024)]);
    let start: String = start.split_ascii_whitespace().collect();
    let events = start.strip_prefix(r#"{"traceEvents":"#).unwrap_or(&start);
    if start.contains(r#""name":"process_name","sort_index":"#) {
        Some(OF_ROCPROF)
    } else if events.starts_with("[{},") && events.contains(r#""ph":"M","pid":""#) {
        Some(OF_RPD)
    } else {
        (!start.starts_with('{')).then_some(FOREIGN)
    }
}

impl Source for Profile {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn read(&self, _: ProcessId, kinds: Kinds, sink: &mut Sink<'_>) -> Result<()> {
        let path = &self.catalog.processes[0].file;
        let mut reader = Reader {
            path,
            devices: &self.devices,
            kinds,
            names: Names::default(),
            own: FIRST_OWN_CORRELATION,
            launches: Sorter::new(),
        };
        let (mut json, mut batch) = (Json::open(path)?, Batch::new(sink));
        json.seek(self.offset)?;
        json.array(|json| {
            let (entry, text) = json.record()?;
            reader.entry(&entry, text)?.map_or(Ok(()), |event| batch.push(event))
        })?;
        reader.join(&mut batch)?;
        batch.flush()
    }
}

/// Work may come before or after its call, so both are sorted: by correlation, and then by this.
const CALL: u64 = 0;
const WORK: u64 = 1;

struct Reader<'a> {
    path: &'a Path,
    devices: &'a Devices,
    kinds: Kinds,
    names: Names,
    /// Counts every entry, so that an event has the same correlation whatever is asked for.
    own: u64,
    launches: Sorter<2>,
}

impl Reader<'_> {
    /// The event, if it is wanted and does not have to wait for its call.
    fn entry(&mut self, entry: &Entry, text: &[u8]) -> Result<Option<Event>> {
        self.own += 1;
        let Some(class) = entry.class() else { return Ok(None) };
        let (wanted, mut id) = (self.kinds.contains(class.kind()), Correlation(self.own));
        let wants_work = !self.kinds.is_disjoint(Kind::Kernel | Kind::Transfer);
        let correlation = || entry.args().map(|args| work::correlation(&args)).at(self.path);
        match class {
            Class::Call(_) if wanted || wants_work => {
                id = correlation()?.unwrap_or(id);
                if wants_work {
                    self.launches.push([id.0, CALL], &Launch::of(entry).to_bytes())?;
                }
            }
            Class::Kernel | Class::Transfer if wanted => {
                self.launches.push([correlation()?.unwrap_or_default().0, WORK], text)?;
            }
            _ => {}
        }
        if wanted { self.host(entry, class, id).at(self.path) } else { Ok(None) }
    }

    fn host(
        &mut self,
        entry: &Entry,
        class: Class,
        id: Correlation,
    ) -> Result<Option<Event>, String> {
        Ok(Some(match class {
            Class::Range => Event::Marker(host::range(entry, id, &mut self.names)?),
            Class::Frame(api) | Class::Call(api) => {
                let mut call = host::call(entry, api, id, &mut self.names)?;
                if self.kinds.contains(Kind::Detail) {
                    call.detail = host::detail(&entry.args()?, &mut self.names);
                }
                Event::Call(call)
            }
            Class::Memory => Event::Allocation(host::allocation(entry, self.devices)?),
            Class::Kernel | Class::Transfer => return Ok(None),
        }))
    }

    fn join(self, batch: &mut Batch) -> Result<()> {
        let (mut sorted, mut work) = (self.launches.finish()?, Work::new(self.devices));
        let mut latest = None;
        while let Some(([id, side], bytes)) = sorted.pop()? {
            if side == CALL {
                latest = Some((id, Launch::from_bytes(bytes)));
                continue;
            }
            let launch = latest.filter(|(call, _)| *call == id).unwrap_or_default().1;
            let entry: Entry = serde_json::from_slice(bytes).at(self.path)?;
            let event = match entry.class() {
                Some(Class::Kernel) => work.kernel(&entry, launch).map(Event::Kernel),
                _ => work.transfer(&entry, launch).map(Event::Transfer),
            };
            batch.push(event.at(self.path)?)?;
        }
        Ok(())
    }
}
