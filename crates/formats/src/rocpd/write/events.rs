//! Events as rows: one in `rocpd_event`, and one in the table for their kind.

use rusqlite::Result;
use wavetap_model::{Correlation, Event};

use super::insert::{Bulk, Cell, Database, int};
use super::referents::Referents;
use crate::rocpd::extdata::Extdata;

/// Writes events into the tables of one database.
pub struct Events<'a> {
    pub rows: Referents<'a>,
    pub events: Bulk<'a, 5>,
    pub regions: Bulk<'a, 6>,
    pub samples: Bulk<'a, 4>,
    pub arguments: Bulk<'a, 6>,
    pub values: Bulk<'a, 7>,
    pub kernels: Bulk<'a, 20>,
    pub copies: Bulk<'a, 13>,
    pub allocations: Bulk<'a, 12>,
    pub graph_launches: Bulk<'a, 8>,
    pub barriers: Bulk<'a, 10>,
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
            arguments: db.bulk("arg", ["event_id", "position", "type", "name", "value", "extdata"])?,
            values: db.bulk("pmc_event", [
                "event_id", "sample_id", "pmc_id", "value", "xcc", "shader_engine", "instance",
            ])?,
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
                "queue_id", "stream_id", "extdata",
            ])?,
            graph_launches: db.bulk_owned("graph_launch", [
                "event_id", "tid", "start", "end", "agent_id", "queue_id", "graph_exec_id",
                "kernel_dispatch_count",
            ])?,
            barriers: db.bulk_owned("hip_event", [
                "event_id", "tid", "start", "end", "name_id", "agent_id", "queue_id", "stream_id",
                "hip_event_handle", "source_queue_id",
            ])?,
            json: Vec::new(),
        })
    }

    pub fn write(&mut self, event: &Event) -> Result<()> {
        let written = match event {
            Event::Marker(marker) => self.marker(marker),
            Event::Call(call) => self.call(call),
            Event::Paging(paging) => self.paging(paging),
            Event::Slice(slice) => self.slice(slice),
            Event::Kernel(kernel) => self.kernel(kernel),
            Event::Transfer(transfer) => self.transfer(transfer),
            Event::Allocation(allocation) => self.allocation(allocation),
            Event::GraphLaunch(launch) => self.graph_launch(launch),
            Event::Barrier(barrier) => self.barrier(barrier),
            Event::Graph(_) | Event::Reading(_) | Event::Sample(_) => return Ok(()),
        };
        written.map(drop)
    }

    pub fn flush(&mut self) -> Result<()> {
        self.events.flush()?;
        self.regions.flush()?;
        self.samples.flush()?;
        self.arguments.flush()?;
        self.values.flush()?;
        self.kernels.flush()?;
        self.copies.flush()?;
        self.allocations.flush()?;
        self.graph_launches.flush()?;
        self.barriers.flush()
    }

    pub fn event(
        &mut self,
        category: &str,
        correlation: Correlation,
        parent: Option<Correlation>,
        extdata: &Extdata,
    ) -> Result<Cell<'static>> {
        self.json.clear();
        serde_json::to_writer(&mut self.json, extdata).expect("text and numbers always serialise");
        let category = self.rows.string(category)?;
        let id = int(correlation.0);
        let parent = int(parent.unwrap_or_default().0);
        let external_id = int(0_u64);
        self.events.push([category, id, parent, external_id, Cell::Text(&self.json)]).map(int)
    }
}
