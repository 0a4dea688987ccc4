//! One launch of a graph, which lasts until the last of its packets has been seen. When the
//! hardware's queue is full, that is after its call has returned.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use wavetap_wire::Activity;
use wavetap_wire::activity::{GraphLaunch, Node, Work};

use crate::state::thread;

/// The count of what one launch of a graph has submitted. It writes its record as it is dropped,
/// which must not be inside [`thread::with`].
pub struct Launch {
    executable: u64,
    nodes: AtomicU64,
    kernels: AtomicU64,
    /// The device and the queue of its first kernel.
    device_and_queue: OnceLock<(u32, u32)>,
    /// Its call, if that succeeded and the launch is to be recorded.
    call: OnceLock<Activity>,
}

impl Launch {
    pub fn new(executable: u64) -> Launch {
        Launch {
            executable,
            nodes: Default::default(),
            kernels: Default::default(),
            device_and_queue: Default::default(),
            call: Default::default(),
        }
    }

    /// HIP does not say which node a piece of work is, so they are numbered in order.
    pub fn next_node(&self) -> Node {
        Node { executable: self.executable, node: self.nodes.fetch_add(1, Relaxed) }
    }

    pub fn count_kernel(&self, device: u32, queue: u32) {
        self.kernels.fetch_add(1, Relaxed);
        self.device_and_queue.get_or_init(|| (device, queue));
    }

    /// Has it recorded with the times and the origin of `call`.
    pub fn record_as(&self, call: Activity) {
        self.call.get_or_init(|| call);
    }
}

impl Drop for Launch {
    fn drop(&mut self) {
        let Some(call) = self.call.take() else { return };
        let (device, queue) = self.device_and_queue.take().unzip();
        let executable = self.executable;
        let kernels = Some(*self.kernels.get_mut());
        let work = Work::GraphLaunch(GraphLaunch { executable, device, queue, kernels });
        thread::report(Activity { work, ..call });
    }
}
