//! The interface for code that watches HSA's work beside the recorder, as the program's own
//! profiling does. [`backends`](crate::backends) says who that is.

use std::sync::Arc;

use wavetap_wire::TraceDomains;
use wavetap_wire::activity::Endpoint;

use super::hsa::{self, Agent, Functions, Packet, Times};

/// Is told of queues, kernels and copies by the hooks in HSA's table. There is one for each life of
/// the runtime. It may call the program, so the hooks hold no lock while they call it.
pub trait Observer: Default + Sync {
    /// What it needs hooks for, even if nothing is being recorded.
    fn needs() -> TraceDomains;

    /// Whether it may want a kernel or a copy now. This is asked on every launch.
    fn is_listening(&self) -> bool;

    /// HSA is starting. This comes once for each tool that it loads.
    ///
    /// # Safety
    /// `root` is the runtime's root table, and no other thread is using the runtime yet.
    unsafe fn on_load(&self, root: *mut hsa::Root);

    /// The program is calling `hsa_init`, other than for the first time.
    fn on_init(&self);

    /// The program is calling `hsa_shut_down`, which need not be the last such call.
    fn on_shut_down(&self);

    fn on_queue_created(&self, queue: hsa::Queue);

    /// The program is destroying a queue, whose finished work has been collected. `number` is ours.
    fn on_queue_destroyed(&self, hsa: &Functions, queue: hsa::Queue, number: u32);

    /// A kernel is on its way to the hardware. `None` if it does not want it.
    fn on_dispatch(&self, submission: Submission) -> Option<Arc<dyn ObservedDispatch>>;

    /// The calling thread is submitting a copy. `None` if it does not want it.
    fn on_copy(&self, from: Endpoint, to: Endpoint) -> Option<OnComplete>;
}

/// A kernel that the observer wants. Its queue drops this when the kernel has ended or is given up.
pub trait ObservedDispatch: Send + Sync {
    /// The packets that go to the queue of that number in the kernel's place, if it needs others.
    fn surround(self: Arc<Self>, queue: u32, kernel: Packet) -> Option<Vec<Packet>>;

    fn set_times(&self, times: Times);
}

/// Is given the times of a kernel or a copy, on a thread that must not be held up.
pub type OnComplete = Box<dyn FnOnce(Times) + Send + Sync>;

/// A kernel's packet, with where it is going and who sent it.
#[derive(Clone, Copy)]
pub struct Submission {
    pub handle: hsa::Queue,
    /// Our number for that queue.
    pub queue: u32,
    pub agent: Agent,
    pub device: u32,
    /// The packet's index in the queue.
    pub slot: u64,
    pub packet: Packet,
    pub thread: u32,
    pub correlation: u64,
}
