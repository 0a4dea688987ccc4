//! The rows of processes, and of what their events refer to.

use wavetap_model::*;

use crate::parquet::columns::*;
use crate::parquet::packer::Packer;
use crate::rocpd;

/// A row of `processes`.
pub struct ProcessRow {
    pid: Option<u32>,
    world_size: Option<u32>,
    process: Process,
    file: Redundant<Name>,
}

impl ProcessRow {
    pub fn new(process: &Process) -> ProcessRow {
        ProcessRow {
            pid: Some(process.pid).filter(|&pid| pid != 0),
            world_size: process.rank.and_then(|rank| rank.size),
            // By this it is known again among the files that it came from.
            process: Process { guid: Some(rocpd::guid(process)), ..process.clone() },
            file: Redundant(Some(process.file.to_string_lossy().into())),
        }
    }

    /// The rank is in the name of the row's folder.
    pub fn into_process(self, rank: Option<u32>) -> Process {
        let rank = rank.map(|index| Rank { index, size: self.world_size });
        Process { pid: self.pid.unwrap_or(0), rank, ..self.process }
    }
}

columns!(ProcessRow { pid: "pid", world_size: "world_size", process: "", file: "source_file" });
columns!(Process {
    host: "",
    span: "",
    parent_pid: "parent_pid",
    exec_count: "exec_count",
    command: "command",
    environment: "environment",
    runtimes: "runtimes",
    ending: "",
    watermark: "complete_until_ns",
    pauses: "pauses_ns",
    guid: "guid",
    error: "error_",
} but {
    id: ProcessId(0),
    file: Default::default(),
    pid: 0,
    rank: None,
    devices: Vec::new(),
    code_objects: Vec::new(),
    thread_names: Default::default(),
    stream_names: Default::default(),
    counts: Default::default()
});

columns!(GpuError {
    name: "name",
    code: "code",
    is_sticky: "is_sticky",
    time: "ns",
    call: "call",
    thread: "thread",
    correlation: "correlation",
    untimed_kernels: "untimed_kernels",
});

columns!(Host {
    name: "host",
    wall_offset: "clock_offset_ns",
    wall_error: "clock_error_ns",
    machine_id: "machine_id",
    boot_id: "boot_id",
    system: "system",
    release: "system_release",
    version: "system_version",
    hardware: "hardware",
    domain: "host_domain",
});

struct EndingRow {
    how: String,
    status: Option<i32>,
}

columns!(EndingRow { how: "ending", status: "status" });
stored_as!(Ending, EndingRow, EndingRow::new, EndingRow::into_ending);

impl EndingRow {
    fn new(ending: &Ending) -> EndingRow {
        let (how, status) = match *ending {
            Ending::Unrecorded => ("", None),
            Ending::NotSeen => ("not_seen", None),
            Ending::Exited(status) => ("exited", Some(status)),
            Ending::Signalled(signal) => ("signalled", Some(signal)),
            Ending::Exec => ("exec", None),
            Ending::Gone => ("gone", None),
        };
        EndingRow { how: how.into(), status }
    }

    fn into_ending(self) -> Option<Ending> {
        Some(match &*self.how {
            "" => Ending::Unrecorded,
            "not_seen" => Ending::NotSeen,
            "exited" => Ending::Exited(self.status?),
            "signalled" => Ending::Signalled(self.status?),
            "exec" => Ending::Exec,
            "gone" => Ending::Gone,
            _ => return None,
        })
    }
}

/// A row of `counts`.
pub struct CountRow {
    pub kind: Kind,
    pub count: Count,
}

columns!(CountRow { kind: "kind", count: "" });
columns!(Count { kept: "kept", lost: "lost" });

/// A row of `threads` or of `streams`.
pub struct Named<T> {
    pub id: T,
    pub name: String,
}

columns!(Named<Tid> { id: "thread", name: "name" });
columns!(Named<StreamId> { id: "stream", name: "name" });

columns!(Device {
    id: "device",
    kind: "kind",
    index: "position",
    kind_index: "position_in_kind",
    name: "name",
    vendor: "vendor",
    product: "product",
    model: "model",
    label: "label",
    properties: "properties",
});

struct Memory {
    address: u64,
    bytes: u64,
}

columns!(Memory { address: "address", bytes: "bytes" });
stored_as!((u64, u64), Memory, |&(address, bytes)| Memory { address, bytes }, |it| {
    Some((it.address, it.bytes))
});

columns!(CodeObject {
    id: "code_object",
    device: "device",
    uri: "uri",
    load_base: "load_base",
    load_size: "load_bytes",
    load_delta: "load_delta",
    memory: "memory_",
});

columns!(Symbol {
    demangled: "demangled",
    mangled: "mangled",
    truncated: "truncated",
    id: "symbol",
    code: "",
});

columns!(KernelCode {
    code_object: "code_object",
    descriptor: "descriptor",
    entry_offset: "entry_offset",
    argument_bytes: "argument_bytes",
    argument_alignment: "argument_alignment",
    static_lds: "static_lds_bytes",
    static_scratch: "static_scratch_bytes",
    vector_registers: "vector_registers",
    accumulator_registers: "accumulator_registers",
    scalar_registers: "scalar_registers",
});

columns!(Counter {
    name: "name",
    id: "counter",
    description: "description",
    unit: "unit",
    block: "block",
    expression: "expression",
});
