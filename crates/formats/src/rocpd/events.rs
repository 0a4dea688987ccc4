//! Events as rows: one in `rocpd_event`, and one in the table for their kind.

use rusqlite::Result;
use serde::Serialize;
use wavetap_analysis::Activity;
use wavetap_model::{
    Allocation, Call, Correlation, DeviceKind, Direction, Event, GraphNode, Kernel, Marker,
    MarkerShape, Origin, Span, Tid, Transfer,
};

use super::insert::{Bulk, Cell, Database, int, int_or_null, text};
use super::referents::Referents;
use crate::rocm::{agent_and_size, names};

/// An event's `extdata`.
#[derive(Default, Serialize)]
struct Extdata<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    domain: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unfinished: bool,
}

pub struct Events<'a> {
    rows: Referents<'a>,
    events: Bulk<'a, 5>,
    regions: Bulk<'a, 6>,
    samples: Bulk<'a, 4>,
    kernels: Bulk<'a, 20>,
    copies: Bulk<'a, 13>,
    allocations: Bulk<'a, 11>,
    /// Reused for each event's `extdata`.
    json: Vec<u8>,
}

impl<'a> Events<'a> {
    #[rustfmt::skip]
    pub fn new(db: Database<'a>, rows: Referents<'a>) -> Result<Events<'a>> {
        Ok(Events {
            rows,
            events: db.bulk("event", [
                "category_id", "stack_id", "parent_stack_id", "correlation_id", "extdata",
            ])?,
            regions: db.bulk_owned("region", ["id", "event_id", "tid", "start", "end", "name_id"])?,
            samples: db.bulk("sample", ["id", "event_id", "track_id", "timestamp"])?,
            kernels: db.bulk_owned("kernel_dispatch", [
                "event_id", "tid", "start", "end", "agent_id", "kernel_id", "dispatch_id",
                "queue_id", "stream_id", "private_segment_size", "group_segment_size",
                "workgroup_size_x", "workgroup_size_y", "workgroup_size_z",
                "grid_size_x", "grid_size_y", "grid_size_z",
                "graph_exec_id", "graph_node_id", "region_name_id",
            ])?,
            copies: db.bulk_owned("memory_copy", [
                "event_id", "tid", "start", "end", "name_id", "src_agent_id", "src_address",
                "dst_agent_id", "dst_address", "size", "stream_id", "graph_exec_id", "graph_node_id",
            ])?,
            allocations: db.bulk_owned("memory_allocate", [
                "event_id", "tid", "start", "end", "agent_id", "type", "level", "address", "size",
                "queue_id", "stream_id",
            ])?,
            json: Vec::new(),
        })
    }

    pub fn write(&mut self, event: &Event) -> Result<()> {
        let written = match event {
            Event::Marker(marker) => self.marker(marker),
            Event::Call(call) => self.call(call),
            Event::Kernel(kernel) => self.kernel(kernel),
            Event::Transfer(transfer) => self.transfer(transfer),
            Event::Allocation(allocation) => self.allocation(allocation),
            _ => return Ok(()),
        };
        written.map(drop)
    }

    pub fn finish(mut self) -> Result<()> {
        self.events.flush()?;
        self.regions.flush()?;
        self.samples.flush()?;
        self.kernels.flush()?;
        self.copies.flush()?;
        self.allocations.flush()
    }

    fn marker(&mut self, marker: &Marker) -> Result<u64> {
        let extdata = Extdata {
            message: Some(&marker.name),
            domain: marker.domain.as_deref(),
            unfinished: !marker.finished,
        };
        let event = self.event(Activity::Marker, marker.correlation, marker.parent, &extdata)?;
        let name = names::marker_operation(marker.shape);
        if marker.shape != MarkerShape::Mark {
            return self.region(event, marker.thread, marker.span, name);
        }
        let track = self.rows.track(marker.thread, name)?;
        self.samples.push([event, event, track, int(marker.span.start.0)])
    }

    fn call(&mut self, call: &Call) -> Result<u64> {
        let extdata = Extdata { unfinished: !call.finished, ..Extdata::default() };
        // A driver call that shares its caller's id must not be its own parent, or a query that
        // climbs the stack would never end.
        let parent = call.parent.filter(|&parent| parent != call.correlation);
        let event = self.event(Activity::Call(call.api), call.correlation, parent, &extdata)?;
        self.region(event, call.thread, call.span, &call.name)
    }

    /// Regions and samples take their event's id, which unlike a correlation is never shared.
    fn region(&mut self, event: Cell, thread: Tid, span: Span, name: &str) -> Result<u64> {
        let (thread, name) = (self.rows.thread(Some(thread))?, self.rows.string(name)?);
        self.regions.push([event, event, thread, int(span.start.0), int(span.end.0), name])
    }

    fn kernel(&mut self, kernel: &Kernel) -> Result<u64> {
        let [executable, node] = graph_ids(kernel.node);
        let (workgroup, grid) =
            (kernel.workgroup.unwrap_or_default(), kernel.grid.unwrap_or_default());
        let row = [
            self.caused_event(Activity::Kernel, kernel.origin)?,
            self.rows.thread(kernel.origin.thread)?,
            int(kernel.span.start.0),
            int(kernel.span.end.0),
            self.rows.device(kernel.device, DeviceKind::Gpu)?,
            self.rows.symbol(kernel)?,
            int(kernel.dispatch),
            self.rows.queue(kernel.queue)?,
            self.rows.stream(kernel.stream)?,
            int_or_null(kernel.scratch),
            int_or_null(kernel.lds),
            int(workgroup[0]),
            int(workgroup[1]),
            int(workgroup[2]),
            int(grid[0]),
            int(grid[1]),
            int(grid[2]),
            executable,
            node,
            self.rows.string("")?,
        ];
        self.kernels.push(row)
    }

    fn transfer(&mut self, transfer: &Transfer) -> Result<u64> {
        let [executable, node] = graph_ids(transfer.node);
        let (from_kind, to_kind) = ends(transfer.direction);
        let row = [
            self.caused_event(Activity::Transfer(transfer.direction), transfer.origin)?,
            self.rows.thread(transfer.origin.thread)?,
            int(transfer.span.start.0),
            int(transfer.span.end.0),
            self.rows.string(names::direction(transfer.direction))?,
            self.rows.device(transfer.from.device, from_kind)?,
            int_or_null(transfer.from.address),
            self.rows.device(transfer.to.device, to_kind)?,
            int_or_null(transfer.to.address),
            int(transfer.bytes.unwrap_or(0)),
            self.rows.stream(transfer.stream)?,
            executable,
            node,
        ];
        self.copies.push(row)
    }

    fn allocation(&mut self, allocation: &Allocation) -> Result<u64> {
        let (device, size) = agent_and_size(allocation);
        let (kind, level) = names::memory_type_and_level(allocation.action);
        let row = [
            self.caused_event(Activity::Allocation(allocation.action), allocation.origin)?,
            self.rows.thread(allocation.origin.thread)?,
            int(allocation.span.start.0),
            int(allocation.span.end.0),
            device.map_or(Ok(Cell::Null), |device| self.rows.device(device, DeviceKind::Gpu))?,
            text(kind),
            text(level),
            int_or_null(allocation.address),
            int(size),
            self.rows.queue(None)?,
            self.rows.stream(allocation.stream)?,
        ];
        self.allocations.push(row)
    }

    /// The event of work that a call caused, which has that call's id as its own and its parent's.
    fn caused_event(&mut self, activity: Activity, origin: Origin) -> Result<Cell<'static>> {
        let call = origin.correlation;
        self.event(activity, call.unwrap_or_default(), call, &Extdata::default())
    }

    fn event(
        &mut self,
        activity: Activity,
        correlation: Correlation,
        parent: Option<Correlation>,
        extdata: &Extdata,
    ) -> Result<Cell<'static>> {
        self.json.clear();
        serde_json::to_writer(&mut self.json, extdata).expect("text and flags always serialise");
        let category = self.rows.string(names::category(activity))?;
        let (id, parent) = (int(correlation.0), int(parent.unwrap_or_default().0));
        let external_id = int(0_u64);
        self.events.push([category, id, parent, external_id, Cell::Text(&self.json)]).map(int)
    }
}

fn graph_ids(node: Option<GraphNode>) -> [Cell<'static>; 2] {
    node.map_or([0, 0], |node| [node.executable.0, node.node.0]).map(int)
}

fn ends(direction: Direction) -> (DeviceKind, DeviceKind) {
    use DeviceKind::{Cpu, Gpu};
    match direction {
        Direction::HostToHost => (Cpu, Cpu),
        Direction::HostToDevice => (Cpu, Gpu),
        Direction::DeviceToHost => (Gpu, Cpu),
        Direction::DeviceToDevice | Direction::Fill | Direction::Unknown => (Gpu, Gpu),
    }
}
