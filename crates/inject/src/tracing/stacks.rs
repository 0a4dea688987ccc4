//! When the call stack behind a GPU call is recorded. A back end knows how to read it.

use wavetap_wire::TraceDomain;

use crate::backends::STACKS;
use crate::state::thread::Thread;

/// Writes a thread's frames as nested calls, if stacks were asked for.
pub trait StackRecorder: Sync {
    /// A GPU's runtime is starting.
    fn prepare(&self);

    /// Writes the stack as it is now.
    fn write(&self, thread: &mut Thread);

    /// Ends the frames that have been written.
    fn end(&self, thread: &mut Thread);
}

impl Thread {
    /// For just before a call of a GPU library is recorded.
    #[inline(always)]
    pub fn note_stack(&mut self) {
        if self.trace_domains.contains(TraceDomain::Python) {
            if self.skips_call() { STACKS.end(self) } else { STACKS.write(self) }
        }
    }

    /// As [`Thread::note_stack`], but in a pause too: a graph is launched long after its capture.
    pub fn reveal_stack(&mut self) {
        STACKS.write(self);
    }
}
