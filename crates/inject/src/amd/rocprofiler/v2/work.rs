//! The records of kernels and copies.

use std::sync::Arc;

use wavetap_wire::activity::{Endpoint, Memory};

use super::abi::{
    self, HIP_OPS, HSA_OPS, Header, KernelProperties, KernelRecord, Record, TracerRecord,
};
use super::buffer::Buffer;
use super::filter::Filter;
use super::session::{self, Active};
use super::{INHERITED, calls, operations, queries};
use crate::amd::hip;
use crate::amd::observer::{OnComplete, Submission};
use crate::amd::rocprofiler::dispatch::Kernel;

pub fn header(kind: u32) -> Header {
    Header { kind, id: INHERITED.record_ids.next() }
}

/// A record that lacks only its times.
enum Draft {
    Kernel(KernelRecord),
    Operation(TracerRecord),
}

fn operation(
    domain: u32,
    operation_id: u32,
    (thread_id, correlation_id): (u32, u64),
) -> TracerRecord {
    let header = header(abi::TRACER_RECORD);
    TracerRecord { header, domain, operation_id, thread_id, correlation_id, ..Default::default() }
}

/// Has each filter's drafts written to its buffer when the work ends.
fn watch(active: &Active, mut drafts: impl FnMut(&Filter) -> Vec<Draft>) -> Option<OnComplete> {
    let mut all = Vec::<(Arc<Buffer>, Draft)>::new();
    for filter in &active.filters {
        let Some(buffer) = &filter.buffer else { continue };
        let kept = drafts(filter).into_iter().filter(|_| buffer.make_room());
        all.extend(kept.map(|draft| (buffer.clone(), draft)));
    }
    let unfinished = (!all.is_empty()).then(|| active.unfinished.clone())?;
    Some(Box::new(move |times| {
        let timestamps = [times.start, times.end];
        for (buffer, draft) in all {
            let record = match draft {
                Draft::Kernel(it) => Record { kernel: KernelRecord { timestamps, ..it } },
                Draft::Operation(it) => Record { tracer: TracerRecord { timestamps, ..it } },
            };
            buffer.push(record, None);
        }
        drop(unfinished);
    }))
}

pub fn watch_kernel(submission: Submission, kernel: Kernel) -> Option<OnComplete> {
    let active = session::active()?;
    let Submission { handle, queue, device, slot, thread, correlation, .. } = submission;
    let gpu_id = device.into();
    let queue_id = queries::note_queue(queue, handle);
    watch(&active, |filter| {
        if filter.is_of_kernels() {
            vec![Draft::Kernel(KernelRecord {
                header: header(abi::PROFILER_RECORD),
                kernel_id: queries::note_kernel(kernel.name),
                gpu_id,
                queue_id,
                kernel_properties: properties(submission, kernel),
                thread_id: thread,
                queue_idx: slot,
                correlation_id: correlation,
                ..Default::default()
            })]
        } else if filter.has(HIP_OPS) {
            let record = operation(HIP_OPS, operations::KERNEL, (thread, correlation));
            let name = kernel.name.as_ptr() as usize;
            vec![Draft::Operation(TracerRecord { agent_id: gpu_id, queue_id, name, ..record })]
        } else {
            Vec::new()
        }
    })
}

fn properties(Submission { packet, .. }: Submission, kernel: Kernel) -> KernelProperties {
    let amd = kernel.code.amd.unwrap_or_default();
    KernelProperties {
        grid_size: packet.grid.into_iter().map(u64::from).fold(1, u64::saturating_mul),
        workgroup_size: packet.workgroup.into_iter().map(u64::from).product(),
        lds_size: packet.lds.into(),
        scratch_size: packet.scratch.into(),
        arch_vgpr_count: kernel.code.vector_registers.into(),
        accum_vgpr_count: amd.accumulator_registers.into(),
        sgpr_count: amd.scalar_registers.into(),
        wave_size: kernel.wave_size.into(),
        signal_handle: packet.completion,
    }
}

/// On the thread that submits it.
pub fn watch_copy(from: Endpoint, to: Endpoint) -> Option<OnComplete> {
    let active = session::active()?;
    let (thread, correlation) = hip::caller(hip::kernel_origin().as_ref());
    let (direction, gpu) = match (from.memory, to.memory) {
        (Memory::Device, Memory::Device) => (operations::DEVICE_TO_DEVICE, to),
        (Memory::Device, _) => (operations::DEVICE_TO_HOST, from),
        _ => (operations::HOST_TO_DEVICE, to),
    };
    let kinds = [(HIP_OPS, direction, correlation), (HSA_OPS, operations::COPY, calls::hsa_call())];
    let draft = |(domain, id, correlation)| {
        let record = operation(domain, id, (thread, correlation));
        Draft::Operation(TracerRecord { agent_id: gpu.device.into(), ..record })
    };
    watch(&active, |filter| {
        kinds.into_iter().filter(|kind| filter.has(kind.0)).map(draft).collect()
    })
}
