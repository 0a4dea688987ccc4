//! HIP's report of a command, and the activity that is made of it.

use std::ffi::c_char;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use wavetap_wire::Activity;
use wavetap_wire::activity::{Kernel, Memory, Place, Transfer, Work};

use super::super::functions::Argument;
use super::Submission;
use crate::amd::agents::Nodes;
use crate::{c_bytes, thread};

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
    times: Range<u64>,
    node: u32,
    what: What,
    call: Option<Submission>,
}

enum What {
    Kernel { name: Box<[u8]>, queue: u32 },
    Transfer { kind: u32, bytes: u64 },
}

impl Finished {
    /// # Safety
    /// `is_kernel` says which of the two HIP has made `record` for.
    pub(super) unsafe fn new(
        is_kernel: bool,
        record: &Record,
        call: Option<Submission>,
    ) -> Finished {
        let what = if is_kernel {
            // SAFETY: the caller's promise, by which this is a C string.
            let name = unsafe { c_bytes(record.name_or_bytes as *const c_char) }.into();
            // HIP numbers them from 0.
            What::Kernel { name, queue: (record.queue as u32).wrapping_add(1) }
        } else {
            // HIP says 0 of a copy to or from pinned memory.
            let asked = call.as_ref().and_then(|call| call.bytes);
            What::Transfer { kind: record.kind, bytes: asked.unwrap_or(record.name_or_bytes) }
        };
        Finished { times: record.start..record.end, node: record.node, what, call }
    }

    pub fn write(self, nodes: &Nodes) -> Option<()> {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let (device, origin) = (nodes.device(self.node), self.call.as_ref().map(|it| &it.origin));
        let (stream, node) =
            (origin.and_then(|it| it.stream), origin.and_then(|it| it.next_node()));
        let (work, name) = match &self.what {
            What::Kernel { name, queue } => {
                let (dispatch, queue) = (NEXT.fetch_add(1, Relaxed), *queue);
                let mut kernel =
                    Kernel { dispatch, device, queue, stream, node, ..Kernel::UNKNOWN };
                if let Some(shape) = self.call.as_ref().and_then(|call| call.shape) {
                    (kernel.grid, kernel.workgroup) = (shape.grid, shape.workgroup);
                }
                (Work::Kernel(kernel), &name[..])
            }
            &What::Transfer { kind, bytes } => {
                let gpu = Place { device, memory: Memory::Device, address: None };
                let host = Place { device: nodes.first_cpu(), memory: Memory::Host, address: None };
                let (from, to) = match kind {
                    _ if DOWNLOADS.contains(&kind) => (Some(gpu), host),
                    _ if UPLOADS.contains(&kind) => (Some(host), gpu),
                    _ if COPIES.contains(&kind) => (Some(gpu), gpu),
                    FILL => (None, gpu),
                    // Images, for which HIP gives no size.
                    _ => return None,
                };
                (Work::Transfer(Transfer { from, to, bytes, stream, node }), &[][..])
            }
        };
        let Range { start, end } = self.times;
        let unattributed = Activity { start, end, correlation: 0, thread: None, work };
        let activity = origin.map_or(unattributed, |origin| origin.activity(start..end, work));
        thread::write(|writer| writer.activity(activity, name));
        Some(())
    }
}
