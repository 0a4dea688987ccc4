//! The rows of kernels, copies, allocations and the rest of what calls cause.

use wavetap_analysis::Domain;
use wavetap_model::{
    Allocation, Barrier, Graph, GraphLaunch, GraphNode, GraphStep, Kernel, MemoryAction, Paging,
    Result, Transfer,
};

use super::{Cells, File, Rows};
use crate::rocm::{LDS_BLOCK, agent_and_size, names};

impl Rows<'_> {
    pub(super) fn kernel(&mut self, kernel: &Kernel) -> Result<()> {
        if !kernel.timed {
            self.left_out += u64::from(kernel.counters.is_empty());
            return Ok(());
        }
        self.kind(Domain::Kernel);
        self.agent(Some(kernel.device)).number(kernel.queue.unwrap_or_default().0);
        self.cells.number(kernel.stream.unwrap_or_default().0);
        self.node(kernel.node).number(kernel.origin.thread.unwrap_or_default().0);
        let place = self.cells.number(kernel.dispatch).number(kernel.symbol.id.0).bytes.len();
        self.cells.timing(kernel.origin.correlation, kernel.span);
        if self.converted() {
            self.cells.number(kernel.span.nanos());
        }
        self.resources(kernel);
        let workgroup = kernel.workgroup.unwrap_or_default().map(u64::from);
        for size in workgroup.into_iter().chain(kernel.grid.unwrap_or_default()) {
            self.cells.number(size);
        }
        let name = kernel.name(self.options.naming);
        self.end_named(File::Trace(Domain::Kernel), kernel.span, place, Some(name))
    }

    /// LDS, scratch and the three kinds of register.
    pub(super) fn resources(&mut self, kernel: &Kernel) {
        let code = &kernel.symbol.code;
        let block = if self.converted() { 1 } else { LDS_BLOCK };
        self.cells
            .number(u64::from(kernel.lds.or(code.static_lds).unwrap_or(0)).next_multiple_of(block))
            .number(kernel.scratch.or(code.static_scratch).unwrap_or(0))
            .number(code.vector_registers.unwrap_or(0))
            .number(code.accumulator_registers.unwrap_or(0))
            .number(code.scalar_registers.unwrap_or(0));
    }

    pub(super) fn transfer(&mut self, transfer: &Transfer) -> Result<()> {
        self.kind(Domain::Transfer).text(names::direction(transfer.direction));
        self.cells.number(transfer.stream.unwrap_or_default().0);
        self.node(transfer.node);
        self.agent(Some(transfer.from.device));
        self.agent(Some(transfer.to.device)).timing(transfer.origin.correlation, transfer.span);
        self.end(File::Trace(Domain::Transfer), transfer.span)
    }

    pub(super) fn allocation(&mut self, allocation: &Allocation) -> Result<()> {
        let (device, size) = agent_and_size(allocation);
        self.kind(Domain::Allocation).text(match allocation.action {
            MemoryAction::ScratchAllocate => "SCRATCH_MEMORY_ALLOCATE",
            action => names::memory_operation(action),
        });
        self.agent(device).number(size);
        self.address(allocation.address.unwrap_or(0));
        self.cells.timing(allocation.origin.correlation, allocation.span);
        self.end(File::Trace(Domain::Allocation), allocation.span)
    }

    pub(super) fn scratch(&mut self, scratch: &Allocation) -> Result<()> {
        let (device, size) = agent_and_size(scratch);
        if self.converted() {
            // Only that file has a column for the size.
            self.allocation(scratch)?;
        }
        self.kind(Domain::Scratch).text(names::memory_operation(scratch.action));
        self.agent(device).number(scratch.queue.unwrap_or_default().0);
        self.cells.number(scratch.origin.thread.unwrap_or_default().0);
        self.cells.number(scratch.flags.unwrap_or(0)).span(scratch.span);
        if !self.converted() {
            self.cells.number(size);
        }
        self.end(File::Trace(Domain::Scratch), scratch.span)
    }

    pub(super) fn graph_step(&mut self, graph: &Graph) -> Result<()> {
        let (step, ids) = match graph.step {
            GraphStep::Captured { graph, stream } => {
                ("CAPTURED", [Some(graph.0), None, Some(stream.0.into()), None, None])
            }
            GraphStep::Instantiated { graph, executable } => {
                ("INSTANTIATED", [Some(graph.0), Some(executable.0), None, None, None])
            }
            GraphStep::NodeAdded { node } => ("NODE_ADDED", [None, None, None, Some(node.0), None]),
            GraphStep::NodeCloned { node, original } => {
                ("NODE_CLONED", [None, None, None, Some(node.0), Some(original.0)])
            }
        };
        ids.into_iter()
            .fold(self.cells.text(step), Cells::optional)
            .optional(graph.origin.thread.map(|thread| thread.0))
            .optional(graph.origin.correlation.map(|correlation| correlation.0))
            .number(graph.span.start.0);
        self.end(File::GraphSteps, graph.span)
    }

    pub(super) fn graph_launch(&mut self, launch: &GraphLaunch) -> Result<()> {
        self.cells.text("Graph Launch");
        self.agent(launch.device)
            .number(launch.queue.unwrap_or_default().0)
            .number(launch.origin.thread.unwrap_or_default().0)
            .timing(launch.origin.correlation, launch.span)
            .number(launch.span.nanos())
            .number(launch.executable.0)
            .optional(launch.kernels);
        self.end(File::Trace(Domain::GraphLaunch), launch.span)
    }

    pub(super) fn barrier(&mut self, barrier: &Barrier) -> Result<()> {
        self.kind(Domain::Barrier).text(names::barrier(barrier.action));
        self.agent(barrier.device)
            .number(barrier.queue.unwrap_or_default().0)
            .number(barrier.stream.unwrap_or_default().0)
            .number(barrier.origin.thread.unwrap_or_default().0)
            .number(barrier.handle.unwrap_or(0))
            .number(barrier.source_queue.unwrap_or_default().0)
            .timing(barrier.origin.correlation, barrier.span)
            .number(barrier.span.nanos());
        self.end(File::Trace(Domain::Barrier), barrier.span)
    }

    pub(super) fn paging(&mut self, paging: &Paging) -> Result<()> {
        self.cells.text(names::paging(paging.action)).text(paging.cause.as_deref().unwrap_or(""));
        self.agent(paging.device);
        self.agent(paging.from).optional(paging.thread.map(|thread| thread.0));
        match paging.address {
            Some(address) => self.address(address),
            None => self.cells.text(""),
        };
        self.cells.optional(paging.bytes).span(paging.span);
        self.end(File::Trace(Domain::Paging), paging.span)
    }

    fn kind(&mut self, domain: Domain) -> &mut Cells {
        self.cells.text(names::domain(domain))
    }

    fn node(&mut self, node: Option<GraphNode>) -> &mut Cells {
        if self.converted() {
            let (executable, node) = node.map_or((0, 0), |at| (at.executable.0, at.node.0));
            self.cells.number(executable).number(node);
        }
        &mut self.cells
    }

    fn address(&mut self, address: u64) -> &mut Cells {
        let digits = if self.converted() { b"0123456789ABCDEF" } else { b"0123456789abcdef" };
        let hex: [u8; 16] =
            std::array::from_fn(|i| digits[(address >> (60 - 4 * i)) as usize & 15]);
        self.cells.word("\"0x").raw(&hex).bare("\"")
    }
}
