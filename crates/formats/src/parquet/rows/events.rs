//! The rows of events.

use wavetap_model::*;

use crate::parquet::columns::*;
use crate::parquet::packer::Packer;

columns!(Origin { correlation: "correlation", thread: "thread" });
columns!(GraphNode { executable: "graph_executable", node: "graph_node" });

columns!(Marker {
    name: "name",
    span: "",
    shape: "shape",
    domain: "domain",
    thread: "thread",
    correlation: "correlation",
    parent: "parent_correlation",
    finished: "finished",
    arguments: "arguments",
});

columns!(Call {
    name: "name",
    span: "",
    api: "api",
    thread: "thread",
    correlation: "correlation",
    parent: "parent_correlation",
    finished: "finished",
    detail: "",
});

columns!(Collective {
    operation: "operation",
    communicator: "communicator",
    sequence: "sequence",
    bytes: "bytes",
    rank: "rank",
    ranks: "ranks",
});

columns!(CallDetail {
    arguments: "arguments",
    result: "result",
    stream: "stream",
    collective: "collective_",
});

/// A row of `kernels`. Its counters are rows of their own.
pub struct KernelRow {
    name: Redundant<Name>,
    span: Option<Span>,
    kernel: Kernel,
}

impl KernelRow {
    pub fn new(kernel: &Kernel, naming: Naming) -> KernelRow {
        let symbol = kernel.symbol.clone();
        let range = kernel.range.clone();
        KernelRow {
            name: Redundant(Some(kernel.name(naming).clone())),
            span: kernel.timed.then_some(kernel.span),
            kernel: Kernel { symbol, range, counters: Vec::new(), ..*kernel },
        }
    }

    pub fn into_kernel(self) -> Kernel {
        Kernel { span: self.span.unwrap_or_default(), timed: self.span.is_some(), ..self.kernel }
    }
}

columns!(KernelRow { name: "name", span: "", kernel: "" });
columns!(Kernel {
    device: "device",
    queue: "queue",
    stream: "stream",
    dispatch: "dispatch",
    origin: "",
    symbol: "symbol_id",
    grid: "grid_",
    workgroup: "workgroup_",
    lds: "lds_bytes",
    scratch: "scratch_bytes",
    node: "",
    range: "recorded_range",
} but { span: Span::default(), timed: false, counters: Vec::new() });

columns!(Instance { xcc: "xcc", shader_engine: "shader_engine", index: "instance" });
columns!(CounterValue { counter: "counter_id", value: "value", instance: "" });
columns!(Reading { time: "start_ns", value: "", owner: "", dispatch: "dispatch" });

columns!(Slice {
    name: "name",
    span: "",
    track: "track",
    owner: "",
    attributes: "attributes",
    stack: "stack_id",
});

/// An owner that has none of these is the process.
struct OwnerRow {
    device: Option<DeviceId>,
    thread: Option<Tid>,
    of_host: Option<bool>,
}

columns!(OwnerRow { device: "device", thread: "thread", of_host: "of_host" });
stored_as!(
    Owner,
    OwnerRow,
    |&it| OwnerRow { device: it.device(), thread: it.thread(), of_host: Some(it == Owner::Host) },
    |it| Some(if it.of_host == Some(true) { Owner::Host } else { Owner::of(it.device, it.thread) })
);

columns!(Endpoint { device: "device", address: "address", pageable: "pageable" });
columns!(Transfer {
    direction: "direction",
    span: "",
    bytes: "bytes",
    from: "from_",
    to: "to_",
    stream: "stream",
    origin: "",
    node: "",
});

columns!(Allocation {
    action: "action",
    span: "",
    bytes: "bytes",
    device: "device",
    address: "address",
    stream: "stream",
    queue: "queue",
    flags: "flags",
    origin: "",
});

columns!(Barrier {
    action: "action",
    span: "",
    device: "device",
    queue: "queue",
    stream: "stream",
    handle: "handle",
    source_queue: "source_queue",
    origin: "",
});

columns!(Paging {
    action: "action",
    span: "",
    cause: "cause",
    thread: "thread",
    device: "device",
    from: "from_device",
    address: "address",
    bytes: "bytes",
});

columns!(Sample {
    time: "start_ns",
    method: "method",
    count: "count",
    dispatch: "dispatch",
    correlation: "correlation",
    code_object: "code_object",
    offset: "code_offset",
    instruction: "instruction",
    source: "source",
    exec_mask: "exec_mask",
    issued: "issued",
    instruction_type: "instruction_type",
    stall_reason: "stall_reason",
    waves: "waves",
});

columns!(GraphLaunch {
    span: "",
    executable: "graph_executable",
    device: "device",
    queue: "queue",
    kernels: "kernels",
    origin: "",
});

columns!(Graph { step: "", span: "", origin: "" });

#[derive(Default)]
struct StepRow {
    step: String,
    graph: Option<GraphId>,
    stream: Option<StreamId>,
    executable: Option<GraphId>,
    node: Option<NodeId>,
    original: Option<NodeId>,
}

columns!(StepRow {
    step: "step",
    graph: "graph",
    stream: "stream",
    executable: "graph_executable",
    node: "graph_node",
    original: "original_node",
});
stored_as!(GraphStep, StepRow, StepRow::new, StepRow::into_step);

impl StepRow {
    fn new(step: &GraphStep) -> StepRow {
        let row = |step: &str| StepRow { step: step.into(), ..StepRow::default() };
        match *step {
            GraphStep::Captured { graph, stream } => {
                StepRow { graph: Some(graph), stream: Some(stream), ..row("captured") }
            }
            GraphStep::Instantiated { graph, executable } => {
                StepRow { graph: Some(graph), executable: Some(executable), ..row("instantiated") }
            }
            GraphStep::NodeAdded { node } => StepRow { node: Some(node), ..row("node_added") },
            GraphStep::NodeCloned { node, original } => {
                StepRow { node: Some(node), original: Some(original), ..row("node_cloned") }
            }
        }
    }

    fn into_step(self) -> Option<GraphStep> {
        let StepRow { step, graph, stream, executable, node, original } = self;
        Some(match &*step {
            "captured" => GraphStep::Captured { graph: graph?, stream: stream? },
            "instantiated" => GraphStep::Instantiated { graph: graph?, executable: executable? },
            "node_added" => GraphStep::NodeAdded { node: node? },
            "node_cloned" => GraphStep::NodeCloned { node: node?, original: original? },
            _ => return None,
        })
    }
}
