//! Kernels, copies and memsets.

use std::sync::Arc;

use serde_json::Value;
use wavetap_model::*;

use super::devices::{CPU, Devices};
use super::entry::{Entry, number};
use crate::input::gather::Names;

/// How a copy's name starts, after any `Memcpy` or `Copy`. `A` is an array, and `P` a peer.
#[rustfmt::skip]
const DIRECTIONS: [(Direction, &[&str]); 5] = [
    (Direction::HostToHost, &["HtoH", "HostToHost"]),
    (Direction::HostToDevice, &["HtoD", "HtoA", "HostToDevice"]),
    (Direction::DeviceToHost, &["DtoH", "AtoH", "DeviceToHost"]),
    (Direction::DeviceToDevice, &["DtoD", "DtoA", "AtoD", "AtoA", "PtoP", "DeviceToDevice"]),
    (Direction::Fill, &["Memset", "Fill"]),
];

/// What only the call that launched a piece of work says about it.
#[derive(Clone, Copy, Default)]
pub struct Launch {
    thread: Option<Tid>,
    /// PyTorch repeats the grid that the call was given, whatever its unit.
    grid_in_work_items: bool,
}

impl Launch {
    pub fn of(call: &Entry) -> Launch {
        let grid_in_work_items =
            matches!(&*call.name, "hipExtModuleLaunchKernel" | "hipHccModuleLaunchKernel");
        Launch { thread: Some(call.thread()), grid_in_work_items }
    }

    pub fn to_bytes(self) -> [u8; 5] {
        let [a, b, c, d] = self.thread.unwrap_or_default().0.to_ne_bytes();
        [a, b, c, d, self.grid_in_work_items.into()]
    }

    pub fn from_bytes(bytes: &[u8]) -> Launch {
        let thread = bytes.first_chunk().map(|&thread| Tid(u32::from_ne_bytes(thread)));
        Launch { thread, grid_in_work_items: bytes.ends_with(&[1]) }
    }
}

/// The number of the GPU that ran it, which is also its track's.
pub fn gpu(entry: &Entry, args: &Value) -> u16 {
    number(&args["device"]).or(entry.pid().try_into().ok()).unwrap_or(0)
}

/// The GPUs at the two ends of a copy, which differ only between peers.
pub fn ends(entry: &Entry, args: &Value) -> [u16; 2] {
    ["fromDevice", "toDevice"].map(|key| number(&args[key]).unwrap_or(gpu(entry, args)))
}

/// Numbers kernels and their symbols in the order in which it is given them.
pub struct Work<'a> {
    devices: &'a Devices,
    names: Names,
    /// By name and count of registers.
    symbols: foldhash::HashMap<(Name, Option<u32>), Arc<Symbol>>,
    dispatches: u64,
}

impl Work<'_> {
    pub fn new(devices: &Devices) -> Work<'_> {
        Work { devices, names: Names::default(), symbols: Default::default(), dispatches: 0 }
    }

    pub fn kernel(&mut self, entry: &Entry, launch: Launch) -> Result<Kernel, String> {
        let args = entry.args()?;
        let symbol = self.symbol(&entry.name, number(&args["registers per thread"]));
        let [grid, workgroup] = [&args["grid"], &args["block"]].map(sides);
        let unit = if launch.grid_in_work_items { Some([1; 3]) } else { workgroup };
        let work_items = |(grid, unit): ([u32; 3], [u32; 3])| {
            [0, 1, 2].map(|axis| u64::from(grid[axis]) * u64::from(unit[axis]))
        };
        self.dispatches += 1;
        let device = self.devices.of_work(gpu(entry, &args));
        Ok(Kernel {
            origin: origin(&args, launch),
            stream: number(&args["stream"]).map(StreamId),
            grid: grid.zip(unit).map(work_items),
            workgroup,
            lds: number(&args["shared memory"]),
            node: node(&args),
            ..Kernel::new(entry.span()?, symbol, self.dispatches, device)
        })
    }

    pub fn transfer(&self, entry: &Entry, launch: Launch) -> Result<Transfer, String> {
        let args = entry.args()?;
        let direction = direction(&entry.name);
        let on_host = match direction {
            Direction::HostToHost => [true, true],
            Direction::HostToDevice => [true, false],
            Direction::DeviceToHost => [false, true],
            _ => [false, false],
        };
        // As in `Memcpy HtoD (Pageable -> Device)`.
        let (before, after) = entry.name.split_once("->").unwrap_or_default();
        let (gpus, memories) = (ends(entry, &args), [before, after]);
        let [from, to] = [0, 1].map(|end| Endpoint {
            device: if on_host[end] { CPU } else { self.devices.of_work(gpus[end]) },
            address: None,
            pageable: [("Pageable", true), ("Pinned", false)]
                .into_iter()
                .find_map(|(word, pageable)| memories[end].contains(word).then_some(pageable)),
        });
        Ok(Transfer {
            span: entry.span()?,
            origin: origin(&args, launch),
            direction,
            bytes: args["bytes"].as_u64(),
            from,
            to,
            stream: number(&args["stream"]).map(StreamId),
            node: node(&args),
        })
    }

    fn symbol(&mut self, name: &str, vector_registers: Option<u32>) -> Arc<Symbol> {
        let id = SymbolId(self.symbols.len() as u32 + 1);
        let code = KernelCode { vector_registers, ..KernelCode::default() };
        let symbol = self.symbols.entry((self.names.get(name), vector_registers));
        symbol.or_insert_with(|| wavetap_capture::symbol(id, name, code).into()).clone()
    }
}

fn direction(name: &str) -> Direction {
    let name = name.trim_start_matches("Memcpy ").trim_start_matches("Copy");
    let fits = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    DIRECTIONS.into_iter().find(|(_, starts)| fits(starts)).map_or(Direction::Unknown, |(it, _)| it)
}

fn origin(args: &Value, launch: Launch) -> Origin {
    Origin { correlation: correlation(args), thread: launch.thread }
}

pub fn correlation(args: &Value) -> Option<Correlation> {
    args["correlation"].as_u64().filter(|&id| id != 0).map(Correlation)
}

/// A size with a side of 0 was not recorded.
fn sides(size: &Value) -> Option<[u32; 3]> {
    let side = |axis: usize| number(&size[axis]).filter(|&side| side != 0);
    Some([side(0)?, side(1)?, side(2)?])
}

fn node(args: &Value) -> Option<GraphNode> {
    let executable = GraphId(args["graph id"].as_u64().filter(|&id| id != 0)?);
    Some(GraphNode { executable, node: NodeId(args["graph node id"].as_u64()?) })
}
