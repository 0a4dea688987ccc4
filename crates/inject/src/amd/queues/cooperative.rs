//! A GPU's one cooperative queue, which HIP uses for cooperative launches and for some copies.
//!
//! The runtime lends it to all who ask, and counts them. An intercept queue deletes the queue that
//! it wraps, which the runtime would then delete again. So each GPU gets one intercept queue, which
//! is lent in the same way and never destroyed, and the queue inside it is given back directly.

use std::sync::Mutex;

use crate::amd::hsa::{self, Agent, Functions, SUCCESS, Status};
use crate::lock;

/// `HSA_QUEUE_TYPE_COOPERATIVE`.
pub const KIND: u32 = 2;

/// The intercept queues around the GPUs' cooperative queues, with their counts of users.
#[derive(Default)]
pub struct Cooperative(Mutex<Vec<SharedQueue>>);

struct SharedQueue {
    agent: Agent,
    intercepted: hsa::Queue,
    /// The runtime has lent it twice: to us, and to the intercept queue.
    inner: hsa::Queue,
    users: u32,
}

impl Cooperative {
    /// `plain` asks the runtime for its queue, and `intercepted` for an intercept queue around
    /// that.
    pub fn lend(
        &self,
        agent: Agent,
        plain: impl FnOnce() -> Result<hsa::Queue, Status>,
        intercepted: impl FnOnce() -> Option<hsa::Queue>,
    ) -> Result<hsa::Queue, Status> {
        let mut all = lock(&self.0);
        if let Some(lent) = all.iter_mut().find(|lent| lent.agent == agent) {
            lent.users += 1;
            return Ok(lent.intercepted);
        }
        let inner = plain()?;
        let Some(intercepted) = intercepted() else { return Ok(inner) };
        all.push(SharedQueue { agent, intercepted, inner, users: 1 });
        Ok(intercepted)
    }

    /// Gives `None` for any other queue.
    pub fn take_back(&self, queue: hsa::Queue) -> Option<Status> {
        let mut all = lock(&self.0);
        let lent = all.iter_mut().find(|lent| lent.intercepted == queue)?;
        lent.users = lent.users.saturating_sub(1);
        Some(SUCCESS)
    }

    /// Gives the runtime those that nobody has. It crashes if it ends with one still lent.
    pub fn release_unused(&self, hsa: &Functions, close: impl Fn(hsa::Queue)) {
        let unused = Vec::from_iter(lock(&self.0).extract_if(.., |lent| lent.users == 0));
        for SharedQueue { intercepted, inner, .. } in unused {
            close(intercepted);
            // SAFETY: the queue was lent twice, and nobody has the intercept queue that leads to
            // it.
            unsafe {
                (hsa.queue_destroy)(inner);
                (hsa.queue_destroy)(inner);
            }
        }
    }
}
