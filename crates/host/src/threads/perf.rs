//! The registers and stacks of a thread that is running, from the kernel's perf events.

use std::io;

use perf_event::data::Record;
use perf_event::events::Software;
use perf_event::{Builder, SampleFlag, Sampler};

use super::native::{STACK_BYTES, Snapshot};

/// The kernel's bits for x86-64's `rbp`, `rsp` and `rip`, which is the order that they come in.
const REGISTERS: u64 = 1 << 6 | 1 << 7 | 1 << 8;

/// Has the kernel copy one thread's stack after each period of its CPU time.
pub struct StackSampler(Sampler);

impl StackSampler {
    pub fn open(thread: u32, period: u64) -> io::Result<StackSampler> {
        // The builder leaves out the kernel's own time, as a user without privileges must.
        let counter = Builder::new(Software::CPU_CLOCK)
            .observe_pid(thread as i32)
            .any_cpu()
            .sample_period(period)
            .sample(SampleFlag::REGS_USER | SampleFlag::STACK_USER)
            .sample_regs_user(REGISTERS)
            .sample_stack_user(STACK_BYTES as u32)
            .enabled(true)
            .build()?;
        // The memory is locked, and a user may lock only so much.
        let lack_of_room = |_| io::Error::from(io::ErrorKind::OutOfMemory);
        counter.sampled(4 * STACK_BYTES).map(StackSampler).map_err(lack_of_room)
    }

    /// The latest since this was last called.
    pub fn latest(&mut self) -> Option<Snapshot> {
        let mut latest = None;
        while let Some(record) = self.0.next_record() {
            if let Ok(Record::Sample(sample)) = record.parse_record()
                && let Some(&[frame_pointer, stack_pointer, instruction]) =
                    sample.regs_user().map(|it| &*it.regs)
            {
                let stack = sample.stack_user().unwrap_or_default().into();
                latest = Some(Snapshot { instruction, stack_pointer, frame_pointer, stack });
            }
        }
        latest
    }
}
