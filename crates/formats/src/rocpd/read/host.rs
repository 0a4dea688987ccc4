//! The rows of threads: markers, calls, slices, and the kernel driver's events.

use foldhash::HashMap;
use wavetap_analysis::Activity;
use wavetap_model::{
    Api, Argument, Call, CallDetail, Correlation, Event, Kind, Kinds, Marker, MarkerShape, Name,
    PagingAction, Result, Slice, StreamId,
};
use wavetap_wire::detail::MAX_ARGUMENTS;

use super::lookup::{CACHED_NAMES, Lookup};
use crate::attributes;
use crate::input::gather::{Batch, Names};
use crate::input::tables::{Children, Query, Row};
use crate::rocm::names;
use crate::rocpd::extdata::{Extdata, SLICE};
use crate::rocpd::kfd;

pub const REGIONS: &str = "region";

/// Samples, in the shape of regions. Those that only give counters' values a time are left out.
pub const INSTANTS: &str = "(
    SELECT t.tid, s.timestamp AS start, s.timestamp AS end, t.name_id, s.event_id
    FROM sample s CROSS JOIN track t ON t.id = s.track_id
    WHERE s.id NOT IN (SELECT sample_id FROM pmc_event WHERE sample_id IS NOT NULL)
        AND (s.event_id IN (SELECT event_id FROM pmc_event)) IS NOT TRUE)";

/// Which kind of event a row of a thread is.
#[derive(Clone, Copy)]
pub enum Class {
    Marker,
    Call(Api),
    Paging(PagingAction),
    Slice,
    /// The driver's count of the events that it dropped.
    Loss,
}

impl Class {
    /// The name decides only between APIs.
    pub fn of(category: &str, name: &str) -> Class {
        match kfd::action(category) {
            Some(action) => Class::Paging(action),
            None if category == SLICE => Class::Slice,
            None if kfd::reports_loss(category) => Class::Loss,
            None => match names::host_activity(category, name) {
                Activity::Call(api) => Class::Call(api),
                _ => Class::Marker,
            },
        }
    }
}

pub fn read(lookup: &mut Lookup, kinds: Kinds, batch: &mut Batch) -> Result<()> {
    read_rows(lookup, REGIONS, kinds, batch)?;
    read_rows(lookup, INSTANTS, kinds, batch)
}

fn read_rows(lookup: &mut Lookup, rows: &str, kinds: Kinds, batch: &mut Batch) -> Result<()> {
    let (scope, are_instants) = (lookup.scope, rows == INSTANTS);
    let has_detail = kinds.is_superset(Kind::Call | Kind::Detail);
    let during = lookup.during();
    let of_rows = format!("WHERE event_id IN (SELECT event_id FROM {rows} {during})");
    let sql = format!(
        "SELECT event_id, name, type, value, nullif(extdata, '{{}}') FROM arg {}
         ORDER BY event_id, position",
        if during.is_empty() { "" } else { &of_rows }
    );
    let arguments = scope.prepare(&sql)?.children();
    let by_id = scope.prepare("SELECT name, type, value FROM arg WHERE id = ?")?;
    let mut details = Details { arguments, by_id, names: Names::default() };
    let mut classes = Classes::default();
    let order = if has_detail { "ORDER BY r.event_id" } else { "" };
    let sql = format!(
        "SELECT e.category_id, r.name_id, r.tid, r.start, r.end, e.stack_id, e.parent_stack_id,
            nullif(e.extdata, '{{}}'), r.event_id
         FROM {rows} r LEFT JOIN event e ON e.id = r.event_id {during} {order}"
    );
    scope.each(&sql, |mut row| {
        let (class, name) = classes.get(lookup, row.numbers())?;
        let kind = match class {
            Class::Marker => Kind::Marker,
            Class::Call(_) => Kind::Call,
            Class::Paging(_) => Kind::Paging,
            Class::Slice => Kind::Slice,
            Class::Loss => return Ok(()),
        };
        if !kinds.contains(kind) {
            return Ok(());
        }
        let [tid, start, end, id, parent] = row.numbers();
        let span = scope.span(start, end)?;
        let known_thread = lookup.ids.thread(tid);
        let thread = known_thread.unwrap_or_default();
        let correlation = Correlation(id.unwrap_or(0));
        let extdata = Extdata::parse(&row.text());
        let parent = if extdata.nested { id } else { parent.filter(|&parent| parent != 0) };
        let parent = parent.map(Correlation);
        let finished = !extdata.unfinished;
        batch.push(match class {
            Class::Call(api) => {
                let api = if extdata.nvidia { nvidias(api) } else { api };
                let detail = if has_detail { details.of(row.number(), extdata)? } else { None };
                Event::Call(Call { span, api, name, thread, correlation, parent, finished, detail })
            }
            Class::Paging(action) => {
                let object = extdata.kfd.unwrap_or_default();
                let cause = kfd::cause(action, &name);
                Event::Paging(kfd::parse(&object, span, action, cause, known_thread))
            }
            Class::Slice => {
                let damaged = || scope.db.error("the database is damaged: a slice has no track");
                let stored = extdata.slice.ok_or_else(damaged)?;
                Event::Slice(Slice {
                    span,
                    owner: stored.owner,
                    track: details.names.get(&stored.track),
                    name,
                    attributes: attributes::from_json(stored.attributes),
                    stack: lookup.stack(stored.stack_id)?,
                })
            }
            _ => {
                let shape = if are_instants { MarkerShape::Mark } else { shape(&name) };
                let name = extdata.message.map_or_else(|| own_text(name), Name::from);
                let domain = extdata.domain.map(Name::from);
                let arguments = details.of_marker(extdata.arg_ids)?;
                let marker = Marker {
                    span,
                    name,
                    shape,
                    domain,
                    thread,
                    correlation,
                    parent,
                    finished,
                    arguments,
                };
                Event::Marker(marker)
            }
        })
    })
}

/// By the ids of a category and a name.
#[derive(Default)]
struct Classes(HashMap<[Option<u64>; 2], (Class, Name)>);

impl Classes {
    #[inline]
    fn get(&mut self, lookup: &mut Lookup, ids: [Option<u64>; 2]) -> Result<(Class, Name)> {
        if let Some(known) = self.0.get(&ids) {
            return Ok(known.clone());
        }
        if self.0.len() == CACHED_NAMES {
            self.0.clear();
        }
        let category = lookup.string(ids[0])?;
        let name = lookup.string(ids[1])?.unwrap_or_else(|| "".into());
        let class = Class::of(category.as_deref().unwrap_or("OTHER"), &name);
        Ok(self.0.entry(ids).or_insert((class, name)).clone())
    }
}

/// The library of NVIDIA's that goes by the name of one of AMD's.
fn nvidias(api: Api) -> Api {
    match api {
        Api::HipRuntime => Api::CudaRuntime,
        Api::HsaCore => Api::CudaDriver,
        Api::Rccl => Api::Nccl,
        api => api,
    }
}

fn shape(operation: &str) -> MarkerShape {
    match operation {
        "roctxProcessRangeA" | "roctxRangeStartA" => MarkerShape::ProcessRange,
        _ => MarkerShape::ThreadRange,
    }
}

/// The text of a marker that has no message. Other producers store that as the name.
fn own_text(name: Name) -> Name {
    use MarkerShape::*;
    let operations = [Mark, ThreadRange, ProcessRange].map(names::marker_operation);
    if operations.contains(&name.as_str()) { "".into() } else { name }
}

struct Details<'a> {
    arguments: Children<'a>,
    by_id: Query<'a>,
    /// Of parameters and their types.
    names: Names,
}

fn argument(names: &mut Names, row: &mut Row) -> Argument {
    let name = names.get(&row.text());
    let type_name = names.get(&row.text());
    Argument { name, type_name, value: row.text().into() }
}

impl Details<'_> {
    fn of_marker(&mut self, ids: Option<[u64; 2]>) -> Result<Vec<Argument>> {
        let Some([first, last]) = ids else { return Ok(Vec::new()) };
        let find = |id| self.by_id.find(id, |mut row| argument(&mut self.names, &mut row));
        // A range may have as many at its end as at its start.
        (first..=last).take(2 * MAX_ARGUMENTS).map(find).filter_map(Result::transpose).collect()
    }

    fn of(&mut self, event: Option<u64>, extdata: Extdata) -> Result<Option<Box<CallDetail>>> {
        let mut arguments = Vec::new();
        let mut stream = extdata.stream_id;
        self.arguments.of(event, |mut row| {
            arguments.push(argument(&mut self.names, &mut row));
            stream = stream.or(Extdata::parse(&row.text()).stream_id);
        })?;
        let stream = stream.map(StreamId);
        let collective = extdata.collective.map(|c| (*c).into());
        let detail = CallDetail { arguments, result: extdata.result, stream, collective };
        Ok((detail != CallDetail::default()).then(|| detail.into()))
    }
}
