//! The rows of work that calls caused. Where a column must have a value, 0 stands for unknown.

use wavetap_model::{
    Allocation, Barrier, BarrierAction, Correlation, DeviceId, DeviceKind, Endpoint, Event,
    GraphId, GraphLaunch, GraphNode, Kernel, MemoryAction, NodeId, Origin, QueueId, Result, Span,
    StreamId, Transfer,
};

use super::counters::{self, Counters};
use super::lookup::Lookup;
use crate::input::gather::Batch;
use crate::input::tables::{Row, small};
use crate::rocm::names;
use crate::rocpd::extdata::Extdata;
use crate::rocpd::{ends, kfd};

/// What every table of work has.
struct Work {
    span: Span,
    origin: Origin,
    extdata: Extdata<'static>,
}

/// Makes an event of each row of `table`, which `columns` and `order` may call `w`.
fn read(
    lookup: &mut Lookup,
    [table, columns, order]: [&str; 3],
    batch: &mut Batch,
    mut event: impl FnMut(&mut Lookup, Work, Row) -> Result<Event>,
) -> Result<()> {
    let during = lookup.during();
    let sql = format!(
        "SELECT start, end, tid, e.stack_id, nullif(e.extdata, '{{}}'), {columns}
         FROM {table} w LEFT JOIN event e ON e.id = w.event_id {during} {order}"
    );
    let scope = lookup.scope;
    scope.each(&sql, |mut row| {
        let [start, end, tid, call] = row.numbers();
        let correlation = known(call).map(Correlation);
        let thread = lookup.ids.thread(tid);
        let origin = Origin { correlation, thread };
        let extdata = Extdata::parse(&row.text());
        batch.push(event(lookup, Work { span: scope.span(start, end)?, origin, extdata }, row)?)
    })
}

pub fn kernels(lookup: &mut Lookup, with_counters: bool, batch: &mut Batch) -> Result<()> {
    let columns = "
        kernel_id, dispatch_id, agent_id, queue_id, stream_id, region_name_id,
        grid_size_x, grid_size_y, grid_size_z, workgroup_size_x, workgroup_size_y, workgroup_size_z,
        group_segment_size, private_segment_size, graph_exec_id, graph_node_id, event_id";
    let counters = with_counters.then(|| Counters::read(lookup)).transpose()?;
    let mut values = lookup.scope.prepare(counters::OF_KERNELS)?.children();
    let order = if with_counters { "ORDER BY event_id" } else { "" };
    read(lookup, ["kernel_dispatch", columns, order], batch, |lookup, work, mut row| {
        let [symbol, dispatch, agent, queue, stream, range] = row.numbers();
        let grid = extent(row.numbers());
        let workgroup = extent(row.sizes());
        let [lds, scratch] = row.sizes();
        Ok(Event::Kernel(Kernel {
            span: work.span,
            timed: !work.extdata.untimed && work.span != Span::default(),
            origin: work.origin,
            symbol: lookup.symbol(symbol.unwrap_or(0))?,
            dispatch: dispatch.unwrap_or(0),
            device: device_or_first(lookup, agent, DeviceKind::Gpu),
            queue: queue_id(queue),
            stream: stream_id(stream),
            grid,
            workgroup,
            lds,
            scratch,
            node: node(&mut row),
            range: lookup.string(range)?,
            counters: match &counters {
                Some(counters) => counters.of_kernel(&mut values, row.number())?,
                None => Vec::new(),
            },
        }))
    })
}

pub fn transfers(lookup: &mut Lookup, batch: &mut Batch) -> Result<()> {
    let columns = "
        name_id, size, stream_id, src_agent_id, src_address, dst_agent_id, dst_address,
        graph_exec_id, graph_node_id";
    read(lookup, ["memory_copy", columns, ""], batch, |lookup, work, mut row| {
        let Work { span, origin, extdata } = work;
        let [name, bytes, stream] = row.numbers();
        let direction = names::parse_direction(lookup.string(name)?.as_deref().unwrap_or(""));
        let mut endpoint = |kind, pageable| {
            let [agent, address] = row.numbers();
            Endpoint { device: device_or_first(lookup, agent, kind), address, pageable }
        };
        let (from_kind, to_kind) = ends(direction);
        let from = endpoint(from_kind, extdata.src_pageable);
        let to = endpoint(to_kind, extdata.dst_pageable);
        let bytes = known(bytes);
        let stream = stream_id(stream);
        let node = node(&mut row);
        Ok(Event::Transfer(Transfer { span, origin, direction, bytes, from, to, stream, node }))
    })
}

pub fn allocations(lookup: &mut Lookup, batch: &mut Batch) -> Result<()> {
    let columns = "
        agent_id, address, size, queue_id, stream_id, type, level, nullif(w.extdata, '{}')";
    read(lookup, ["memory_allocate", columns, ""], batch, |lookup, work, mut row| {
        let [agent, address, bytes, queue, stream] = row.numbers();
        let action = memory_action(&row.text(), &row.text());
        let own_extdata = Some(row.text()).filter(|text| !text.is_empty());
        let flags = own_extdata.and_then(|text| kfd::field(&text.parse().ok()?, "flags"));
        Ok(Event::Allocation(Allocation {
            span: work.span,
            origin: work.origin,
            action,
            device: device(lookup, agent).or(work.extdata.agent_id.map(DeviceId)),
            address: known(address),
            bytes: known(bytes).or(work.extdata.freed_bytes),
            stream: stream_id(stream),
            queue: queue_id(queue),
            flags: flags.map(small),
        }))
    })
}

pub fn graph_launches(lookup: &mut Lookup, batch: &mut Batch) -> Result<()> {
    let columns = "graph_exec_id, agent_id, queue_id, kernel_dispatch_count";
    read(lookup, ["graph_launch", columns, ""], batch, |lookup, work, mut row| {
        let [executable, agent, queue, kernels] = row.numbers();
        Ok(Event::GraphLaunch(GraphLaunch {
            span: work.span,
            origin: work.origin,
            executable: GraphId(executable.unwrap_or(0)),
            device: device(lookup, agent),
            queue: queue_id(queue),
            kernels: known(kernels),
        }))
    })
}

pub fn barriers(lookup: &mut Lookup, batch: &mut Batch) -> Result<()> {
    let columns = "name_id, agent_id, queue_id, stream_id, hip_event_handle, source_queue_id";
    read(lookup, ["hip_event", columns, ""], batch, |lookup, work, mut row| {
        let [name, agent, queue, stream, handle, source_queue] = row.numbers();
        let waits = lookup.string(name)?.is_some_and(|name| name.contains("WAIT"));
        Ok(Event::Barrier(Barrier {
            span: work.span,
            origin: work.origin,
            action: if waits { BarrierAction::Wait } else { BarrierAction::Record },
            device: device(lookup, agent),
            queue: queue_id(queue),
            stream: stream_id(stream),
            handle: known(handle),
            source_queue: queue_id(source_queue),
        }))
    })
}

fn known(number: Option<u64>) -> Option<u64> {
    number.filter(|&number| number != 0)
}

fn queue_id(row: Option<u64>) -> Option<QueueId> {
    known(row).map(|id| QueueId(small(id)))
}

fn stream_id(row: Option<u64>) -> Option<StreamId> {
    row.map(|id| StreamId(small(id)))
}

fn device(lookup: &Lookup, agent: Option<u64>) -> Option<DeviceId> {
    agent.map(|agent| lookup.ids.device(agent))
}

fn device_or_first(lookup: &Lookup, agent: Option<u64>, kind: DeviceKind) -> DeviceId {
    let first = || Some(lookup.process.devices.iter().find(|device| device.kind == kind)?.id);
    device(lookup, agent).or_else(first).unwrap_or_default()
}

fn extent<T: Default + PartialEq>([x, y, z]: [Option<T>; 3]) -> Option<[T; 3]> {
    Some([x?, y?, z?]).filter(|extent| *extent != <[T; 3]>::default())
}

fn node(row: &mut Row) -> Option<GraphNode> {
    let [executable, node] = row.numbers();
    Some(GraphNode { executable: GraphId(known(executable)?), node: NodeId(node?) })
}

fn memory_action(kind: &str, level: &str) -> MemoryAction {
    let kind = if kind == "REALLOC" { "ALLOC" } else { kind };
    let mut actions = names::MEMORY_ACTIONS.into_iter();
    let plain = if kind == "ALLOC" { MemoryAction::Allocate } else { MemoryAction::Free };
    actions.find(|&action| names::memory_type_and_level(action) == (kind, level)).unwrap_or(plain)
}
