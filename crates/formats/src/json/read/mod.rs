//! Reads what rocprofv3 has written since ROCm 6.2.

mod decode;
mod record;
mod survey;
mod tables;

use std::path::Path;

use wavetap_model::{
    At, Catalog, Error, Event, Kernel, Kind, Kinds, Process, ProcessId, Result, Severity, Sink,
    Source,
};
use wavetap_spill::Sorter;

use self::decode::Decoder;
use self::record::{Collection, Pair, Record};
use self::survey::Survey;
use self::tables::{Array, Class, Tables};
use super::ROOT;
use super::stream::Json;
use crate::input::gather::Batch;

struct Results {
    catalog: Catalog,
    layouts: Vec<Layout>,
}

/// What it takes to read one process's events.
struct Layout {
    tables: Tables,
    /// In the order of the file.
    sections: Vec<Section>,
    /// Whether any kernel is known only by its counters.
    has_lone_counters: bool,
}

/// An array that is not empty, and the kinds of event that need it.
struct Section {
    array: Array,
    offset: u64,
    kinds: Kinds,
}

pub(crate) fn open(path: &Path) -> Result<Box<dyn Source>> {
    let (mut json, mut surveys) = (Json::open(path)?, Vec::new());
    json.object(|json, key| match key {
        ROOT => json.array(|json| Survey::of(json).map(|survey| surveys.push(survey))),
        _ => json.skip(),
    })?;
    json.end()?;
    if surveys.is_empty() {
        return Err(Error::new(path, "this JSON has no process of rocprofv3's. Record it again"));
    }
    let (mut catalog, mut layouts) = (Catalog::default(), Vec::new());
    for (id, (process, layout, missing)) in (0..).zip(surveys.into_iter().map(Survey::finish)) {
        catalog.processes.push(Process { id: ProcessId(id), file: path.into(), ..process });
        catalog.add_stored(Severity::Warning, missing);
        layouts.push(layout);
    }
    Ok(Box::new(Results { catalog, layouts }))
}

impl Source for Results {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn read(&self, process: ProcessId, kinds: Kinds, sink: &mut Sink<'_>) -> Result<()> {
        let index = process.0 as usize;
        self.layouts[index].read(&self.catalog.processes[index].file, kinds, sink)
    }
}

impl Layout {
    fn read(&self, path: &Path, kinds: Kinds, sink: &mut Sink<'_>) -> Result<()> {
        let has_counters = self.sections.iter().any(|section| section.array == Array::Counters);
        let joins = has_counters && (self.has_lone_counters || kinds.contains(Kind::Counter));
        let is_needed = |section: &&Section| {
            !section.kinds.is_disjoint(kinds) && (joins || section.array != Array::Counters)
        };
        let mut reader = Reader {
            path,
            decoder: Decoder::new(&self.tables, kinds),
            batch: Batch::new(sink),
            markers: Sorter::new(),
            kernels: joins.then(Sorter::new),
        };
        let mut json = Json::open(path)?;
        for section in self.sections.iter().filter(is_needed) {
            json.seek(section.offset)?;
            json.array(|json| reader.item(json, section.array))?;
        }
        reader.join_markers()?;
        reader.join_kernels()?;
        reader.batch.flush()
    }
}

/// A marker's text and a kernel's counters are in arrays of their own, each as long as the trace.
/// So both sides of these joins are sorted: by their id, and then by one of these.
const ADDITION: u64 = 0;
const EVENT: u64 = 1;

struct Reader<'a, 's> {
    path: &'a Path,
    decoder: Decoder<'a>,
    batch: Batch<'a, 's>,
    markers: Sorter<2>,
    /// If counters are joined to them.
    kernels: Option<Sorter<2>>,
}

impl Reader<'_, '_> {
    fn item(&mut self, json: &mut Json, array: Array) -> Result<()> {
        match (array, &mut self.kernels) {
            (Array::Messages, _) => {
                let Pair { key, value } = json.value()?;
                self.markers.push([key, ADDITION], value.as_bytes())
            }
            (Array::Counters, Some(kernels)) => {
                let (collection, text) = json.record::<Collection>()?;
                kernels.push([collection.split().0.dispatch(), ADDITION], text)
            }
            (Array::Kernels, Some(kernels)) => {
                let (record, text) = json.record::<Record>()?;
                kernels.push([record.dispatch(), EVENT], text)
            }
            (Array::Samples(method), _) => {
                self.batch.push(Event::Sample(self.decoder.sample(&json.value()?, method)))
            }
            (Array::Readings, _) => {
                self.batch.push(Event::Reading(self.decoder.reading(&json.value()?)))
            }
            _ => {
                let (record, text) = json.record::<Record>()?;
                match self.decoder.class(array, &record) {
                    Some(Class::Marker(_)) => {
                        self.markers.push([record.correlation_id.internal, EVENT], text)
                    }
                    Some(class) => self.batch.push(self.decoder.event(class, &record, "")),
                    None => Ok(()),
                }
            }
        }
    }

    fn join_markers(&mut self) -> Result<()> {
        let mut sorted = std::mem::take(&mut self.markers).finish()?;
        let (mut owner, mut message) = (0, String::new());
        while let Some(([id, side], text)) = sorted.pop()? {
            if side == ADDITION {
                (owner, message) = (id, String::from_utf8_lossy(text).into());
                continue;
            }
            let record = serde_json::from_slice(text).at(self.path)?;
            if let Some(class) = self.decoder.class(Array::Calls, &record) {
                let message = if owner == id { &message } else { "" };
                self.batch.push(self.decoder.event(class, &record, message))?;
            }
        }
        Ok(())
    }

    fn join_kernels(&mut self) -> Result<()> {
        let mut sorted = self.kernels.take().unwrap_or_default().finish()?;
        // One that has counters, and may have no record of its own.
        let mut counted: Option<Kernel> = None;
        while let Some(([id, side], text)) = sorted.pop()? {
            if let Some(alone) = counted.take_if(|kernel| kernel.dispatch != id) {
                self.batch.push(Event::Kernel(alone))?;
            }
            let counters = counted.take().map(|kernel| kernel.counters).unwrap_or_default();
            if side == ADDITION {
                let collection = serde_json::from_slice(text).at(self.path)?;
                counted = Some(self.decoder.counted_kernel(collection, counters));
            } else {
                let kernel = self.decoder.kernel(&serde_json::from_slice(text).at(self.path)?);
                self.batch.push(Event::Kernel(Kernel { counters, ..kernel }))?;
            }
        }
        counted.map_or(Ok(()), |alone| self.batch.push(Event::Kernel(alone)))
    }
}
