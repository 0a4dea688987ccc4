//! HIP's report of a command, and the activity that is made of it.

use std::ffi::c_char;

use wavetap_wire::activity::{Endpoint, Kernel, Memory, Transfer, Work};
use wavetap_wire::{Activity, clock};

use super::super::functions::Argument;
use super::calls::Submission;
use crate::amd::agents::Agents;
use crate::amd::hsa::Times;
use crate::amd::times;
use crate::c_bytes;

/// The operations that HIP reports.
pub const DISPATCH: u32 = 0;
pub const COPY: u32 = 1;
pub const BARRIER: u32 = 2;

/// Kinds of command, which are OpenCL's: each for a line of bytes, and for a rectangle.
const DOWNLOADS: [u32; 2] = [0x11f3, 0x1201];
const UPLOADS: [u32; 2] = [0x11f4, 0x1202];
const COPIES: [u32; 2] = [0x11f5, 0x1203];
const FILL: u32 = 0x1207;

/// `activity_record_t`.
#[repr(C)]
pub struct Record {
    domain: u32,
    kind: u32,
    operation: u32,
    pub correlation: u64,
    pub start: u64,
    end: u64,
    node: u32,
    queue: u64,
    name_or_bytes: u64,
}

/// The grid and the workgroup of a launch.
#[derive(Clone, Copy)]
pub struct Shape {
    /// In work-items.
    grid: [u64; 3],
    workgroup: [u32; 3],
}

impl Shape {
    /// All these functions take the kernel, and then six numbers.
    pub fn of_launch(function: &str, read: impl Fn(Argument) -> u64) -> Option<Shape> {
        let is_in_work_items = match function.trim_end_matches("_spt") {
            "hipExtModuleLaunchKernel" | "hipHccModuleLaunchKernel" => true,
            "hipLaunchKernel" | "hipExtLaunchKernel" | "hipLaunchCooperativeKernel" => false,
            "hipModuleLaunchKernel" | "hipModuleLaunchCooperativeKernel" => false,
            _ => return None,
        };
        let number = |index: usize| read(Argument { word: 0, offset: 24 + 4 * index }) as u32;
        let workgroup = [3, 4, 5].map(number);
        let scale = |axis: usize| if is_in_work_items { 1 } else { u64::from(workgroup[axis]) };
        Some(Shape { grid: [0, 1, 2].map(|axis| u64::from(number(axis)) * scale(axis)), workgroup })
    }
}

/// A report, kept until the collector writes it.
pub struct Finished {
    times: Times,
    node: u32,
    queue: u32,
    what: WorkKind,
    call: Option<Submission>,
}

enum WorkKind {
    Kernel { name: Box<[u8]> },
    Transfer { kind: u32, bytes: u64 },
    Barrier,
}

impl Finished {
    /// `None` for a barrier that is not an event's.
    ///
    /// # Safety
    /// HIP has made `record` for this operation.
    pub unsafe fn new(
        operation: u32,
        record: &Record,
        call: Option<Submission>,
    ) -> Option<Finished> {
        let what = match operation {
            DISPATCH => {
                // SAFETY: the caller's promise, by which this is a C string.
                let name = unsafe { c_bytes(record.name_or_bytes as *const c_char) };
                WorkKind::Kernel { name: name.into() }
            }
            COPY => {
                // HIP says 0 of a copy to or from pinned memory.
                let asked = call.as_ref().and_then(|call| call.bytes);
                WorkKind::Transfer {
                    kind: record.kind,
                    bytes: asked.unwrap_or(record.name_or_bytes),
                }
            }
            _ => call.as_ref()?.origin.as_ref()?.event.as_ref().map(|_| WorkKind::Barrier)?,
        };
        let times = Times { start: record.start, end: record.end };
        // HIP numbers them from 0.
        let queue = (record.queue as u32).wrapping_add(1);
        Some(Finished { times, node: record.node, queue, what, call })
    }

    pub fn write(self, agents: &Agents) -> Option<()> {
        let device = agents.device_of_node(self.node);
        let origin = self.call.as_ref().and_then(|call| call.origin.as_ref());
        let stream = origin.and_then(|origin| origin.stream);
        let node = || origin.and_then(|origin| origin.next_node());
        let (work, name) = match &self.what {
            WorkKind::Kernel { name } => {
                let mut kernel = Kernel {
                    dispatch: super::super::next_dispatch(),
                    device,
                    queue: self.queue,
                    stream,
                    node: node(),
                    ..Kernel::UNKNOWN
                };
                if let Some(shape) = self.call.as_ref().and_then(|call| call.shape) {
                    kernel.grid = shape.grid;
                    kernel.workgroup = shape.workgroup;
                }
                (Work::Kernel(kernel), &name[..])
            }
            &WorkKind::Transfer { kind, bytes } => {
                let gpu = Endpoint { device, memory: Memory::Device, address: None };
                let host =
                    Endpoint { device: agents.first_cpu(), memory: Memory::Host, address: None };
                let (from, to) = match kind {
                    _ if DOWNLOADS.contains(&kind) => (Some(gpu), host),
                    _ if UPLOADS.contains(&kind) => (Some(host), gpu),
                    _ if COPIES.contains(&kind) => (Some(gpu), gpu),
                    FILL => (None, gpu),
                    // Images, for which HIP gives no size.
                    _ => return None,
                };
                (Work::Transfer(Transfer { from, to, bytes, stream, node: node() }), &[][..])
            }
            WorkKind::Barrier => {
                let barrier = origin?.event.as_ref()?.barrier(device, self.queue, stream);
                (Work::Barrier(barrier), &[][..])
            }
        };
        let submitted = self.submitted();
        let unattributed =
            Activity { start: submitted, end: submitted, correlation: 0, thread: None, work };
        let activity = origin.map_or(unattributed, |it| it.activity(submitted..submitted, work));
        times::write(activity, Some(self.times), name);
        Some(())
    }

    /// With no call to say when, the work's own start has to do, if that can be true.
    fn submitted(&self) -> u64 {
        match &self.call {
            Some(call) => call.time,
            None if times::are_possible(self.times, 0) => self.times.start,
            None => clock::boottime(),
        }
    }
}
