//! The work that calls cause.

use rusqlite::Result;
use wavetap_analysis::Activity;
use wavetap_model::{
    Allocation, Barrier, DeviceKind, GraphLaunch, GraphNode, Kernel, Origin, Transfer,
};

use super::events::Events;
use super::insert::{Cell, int, int_or_null, text};
use crate::rocm::{agent_and_size, names};
use crate::rocpd::ends;
use crate::rocpd::extdata::Extdata;

impl Events<'_> {
    pub fn kernel(&mut self, kernel: &Kernel) -> Result<u64> {
        let extdata = Extdata { untimed: !kernel.timed, ..Extdata::default() };
        let event = self.caused_event(Activity::Kernel, kernel.origin, &extdata)?;
        for value in &kernel.counters {
            self.value(event, Cell::Null, value, Some(kernel.device))?;
        }
        let [executable, node] = graph_ids(kernel.node);
        let workgroup = kernel.workgroup.unwrap_or_default();
        let grid = kernel.grid.unwrap_or_default();
        let row = [
            event,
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
            self.rows.string(kernel.range.as_deref().unwrap_or(""))?,
        ];
        self.kernels.push(row)
    }

    pub fn transfer(&mut self, transfer: &Transfer) -> Result<u64> {
        let [executable, node] = graph_ids(transfer.node);
        let (from_kind, to_kind) = ends(transfer.direction);
        let src_pageable = transfer.from.pageable;
        let dst_pageable = transfer.to.pageable;
        let extdata = Extdata { src_pageable, dst_pageable, ..Extdata::default() };
        let row = [
            self.caused_event(Activity::Transfer(transfer.direction), transfer.origin, &extdata)?,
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

    pub fn allocation(&mut self, allocation: &Allocation) -> Result<u64> {
        let (device, size) = agent_and_size(allocation);
        let (kind, level) = names::memory_type_and_level(allocation.action);
        let extdata = Extdata {
            agent_id: allocation.device.filter(|_| device.is_none()).map(|id| id.0),
            freed_bytes: allocation.bytes.filter(|_| !allocation.action.takes()),
            ..Extdata::default()
        };
        let flags = allocation.flags.map(|flags| format!(r#"{{"flags":"{flags}"}}"#));
        let row = [
            self.caused_event(
                Activity::Allocation(allocation.action),
                allocation.origin,
                &extdata,
            )?,
            self.rows.thread(allocation.origin.thread)?,
            int(allocation.span.start.0),
            int(allocation.span.end.0),
            self.rows.gpu_or_null(device)?,
            text(kind),
            text(level),
            int_or_null(allocation.address),
            int(size),
            self.rows.queue(allocation.queue)?,
            self.rows.stream(allocation.stream)?,
            text(flags.as_deref().unwrap_or("{}")),
        ];
        self.allocations.push(row)
    }

    pub fn graph_launch(&mut self, launch: &GraphLaunch) -> Result<u64> {
        let row = [
            self.caused_event(Activity::GraphLaunch, launch.origin, &Extdata::default())?,
            self.rows.thread(launch.origin.thread)?,
            int(launch.span.start.0),
            int(launch.span.end.0),
            self.rows.gpu_or_null(launch.device)?,
            self.rows.queue(launch.queue)?,
            int(launch.executable.0),
            int(launch.kernels.unwrap_or(0)),
        ];
        self.graph_launches.push(row)
    }

    pub fn barrier(&mut self, barrier: &Barrier) -> Result<u64> {
        let activity = Activity::Barrier(barrier.action);
        let row = [
            self.caused_event(activity, barrier.origin, &Extdata::default())?,
            self.rows.thread(barrier.origin.thread)?,
            int(barrier.span.start.0),
            int(barrier.span.end.0),
            self.rows.string(names::barrier(barrier.action))?,
            self.rows.gpu_or_null(barrier.device)?,
            self.rows.queue(barrier.queue)?,
            self.rows.stream(barrier.stream)?,
            int(barrier.handle.unwrap_or(0)),
            int_or_null(barrier.source_queue.map(|id| id.0)),
        ];
        self.barriers.push(row)
    }

    /// The event of work that a call caused, which has that call's id as its own and its parent's.
    fn caused_event(
        &mut self,
        activity: Activity,
        origin: Origin,
        extdata: &Extdata,
    ) -> Result<Cell<'static>> {
        let call = origin.correlation;
        self.event(names::category(activity), call.unwrap_or_default(), call, extdata)
    }
}

fn graph_ids(node: Option<GraphNode>) -> [Cell<'static>; 2] {
    node.map_or([0, 0], |node| [node.executable.0, node.node.0]).map(int)
}
