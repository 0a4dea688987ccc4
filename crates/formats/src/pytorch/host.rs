//! Ranges, operators, calls and allocations.

use serde_json::Value;
use wavetap_model::{
    Allocation, Api, Argument, Call, CallDetail, Collective, Correlation, Marker, MarkerShape,
    MemoryAction, Origin,
};

use super::devices::{CPU, Devices};
use super::entry::{Entry, number};
use crate::input::gather::Names;

/// The keys of `args` that are the profiler's own, rather than what the function was given.
#[rustfmt::skip]
const BOOKKEEPING: [&str; 11] = [
    "External id", "Ev Idx", "Record function id", "Python id", "Python parent id",
    "Python module id", "Python thread", "correlation", "cbid", "cid", "finished",
];

/// What PyTorch's names for collectives hold, less underscores, and NCCL's names for them.
#[rustfmt::skip]
const COLLECTIVES: [&str; 11] = [
    "AllReduce", "AllGather", "ReduceScatter", "AllToAll", "Broadcast", "Reduce", "Gather",
    "Scatter", "Send", "Recv", "Barrier",
];

pub fn range(entry: &Entry, id: Correlation, names: &mut Names) -> Result<Marker, String> {
    Ok(Marker {
        span: entry.span()?,
        name: names.get(&entry.name),
        shape: MarkerShape::ThreadRange,
        domain: None,
        thread: entry.thread(),
        correlation: id,
        parent: None,
        finished: finished(entry)?,
        arguments: Vec::new(),
    })
}

pub fn call(entry: &Entry, api: Api, id: Correlation, names: &mut Names) -> Result<Call, String> {
    Ok(Call {
        span: entry.span()?,
        api,
        name: names.get(&entry.name),
        thread: entry.thread(),
        correlation: id,
        parent: None,
        finished: finished(entry)?,
        detail: None,
    })
}

fn finished(entry: &Entry) -> Result<bool, String> {
    Ok(!entry.may_have("\"finished\"") || entry.args()?["finished"] != false)
}

pub fn detail(args: &Value, names: &mut Names) -> Option<Box<CallDetail>> {
    let given = args.as_object()?.iter().filter(|(key, _)| !BOOKKEEPING.contains(&key.as_str()));
    let argument = |(key, value): (&String, &Value)| Argument {
        name: names.get(key),
        type_name: names.get(""),
        value: value.as_str().map_or_else(|| value.to_string().into(), Box::from),
    };
    let arguments: Vec<_> = given.map(argument).collect();
    let collective = collective(args, names);
    (!arguments.is_empty())
        .then(|| CallDetail { arguments, collective, ..Default::default() }.into())
}

/// `None` too for what is no operation on the network, such as `wait`.
fn collective(args: &Value, names: &mut Names) -> Option<Collective> {
    let name = args["Collective name"].as_str()?.replace('_', "").to_lowercase();
    let operation = COLLECTIVES.into_iter().find(|known| name.contains(&known.to_lowercase()))?;
    // NCCL's count is that of one rank's share.
    let is_share_out = matches!(operation, "ReduceScatter" | "Scatter" | "Recv");
    let elements = args[if is_share_out { "Out msg nelems" } else { "In msg nelems" }].as_u64();
    let size = args["dtype"].as_str().and_then(element_bytes);
    let group = args["Process Group Name"].as_str().unwrap_or("0");
    Some(Collective {
        communicator: group.parse().unwrap_or_else(|_| crc32fast::hash(group.as_bytes()).into()),
        sequence: args["Seq"].as_u64().and_then(|from_one| from_one.checked_sub(1)),
        operation: names.get(operation),
        bytes: elements.zip(size).and_then(|(elements, size)| elements.checked_mul(size)),
        rank: number(&args["Rank"]),
        ranks: number(&args["Group size"]),
    })
}

fn element_bytes(dtype: &str) -> Option<u64> {
    match dtype {
        "Bool" | "Byte" | "Char" => Some(1),
        "Half" | "BFloat16" | "Short" | "UInt16" => Some(2),
        "Float" | "Int" | "UInt32" | "ComplexHalf" => Some(4),
        "Double" | "Long" | "UInt64" | "ComplexFloat" => Some(8),
        "ComplexDouble" => Some(16),
        _ => dtype.starts_with("Float8").then_some(1),
    }
}

/// What PyTorch's caching allocator handed out or took back.
pub fn allocation(entry: &Entry, devices: &Devices) -> Result<Allocation, String> {
    let args = entry.args()?;
    let change = args["Bytes"].as_i64();
    let gpu = || devices.of_memory(number(&args["Device Id"])?);
    Ok(Allocation {
        span: entry.span()?,
        origin: Origin { correlation: None, thread: Some(entry.thread()) },
        action: if change < Some(0) { MemoryAction::Free } else { MemoryAction::Allocate },
        device: if args["Device Type"] == 0 { Some(CPU) } else { gpu() },
        address: args["Addr"].as_u64(),
        bytes: change.map(i64::unsigned_abs),
        stream: None,
        queue: None,
        flags: None,
    })
}
