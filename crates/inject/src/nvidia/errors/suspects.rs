//! The kernels that have no times after a sticky error, and which of them may have caused it.
//!
//! CUPTI reads kernels' times from the GPU only at a flush, and can't once the context has failed.
//! So all since the last flush lose them, though most had finished. Their records still have their
//! names, and a kernel is cleared if the program had waited for it with success.

use foldhash::HashMap;
use wavetap_wire::metadata::UntimedKernel;

/// Programs may make streams and kernels without end.
const MOST_WAITS: usize = 4096;
const MOST_NAMES: usize = 256;

/// What a wait was for, by CUPTI's ids.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Scope {
    Context(u32),
    Stream(u32),
}

/// The kernels that have no times, and the waits that clear some of them of having faulted.
#[derive(Default)]
pub struct Suspects {
    /// The correlation of the latest wait that succeeded.
    waits: HashMap<Scope, u64>,
    /// Those that are cleared, and the suspects, by name.
    untimed: [HashMap<Box<[u8]>, UntimedKernel>; 2],
}

impl Suspects {
    pub fn add_wait(&mut self, scope: Scope, correlation: u64) {
        if self.waits.len() >= MOST_WAITS {
            self.waits.clear();
        }
        let latest = self.waits.entry(scope).or_default();
        *latest = correlation.max(*latest);
    }

    /// `scopes` are its context and its stream.
    pub fn add_kernel(&mut self, name: &[u8], scopes: [Scope; 2], correlation: u64) {
        let is_cleared = |scope| self.waits.get(scope).is_some_and(|&wait| correlation < wait);
        let is_suspect = !scopes.iter().any(is_cleared);
        let known = &mut self.untimed[usize::from(is_suspect)];
        if let Some(kernel) = known.get_mut(name) {
            kernel.launches += 1;
            kernel.correlation = kernel.correlation.min(correlation);
        } else if known.len() < MOST_NAMES {
            let kernel =
                UntimedKernel { name: crate::lossy(name), launches: 1, correlation, is_suspect };
            known.insert(name.into(), kernel);
        }
    }

    /// In order of launch.
    pub fn take(&mut self) -> Vec<UntimedKernel> {
        let untimed = std::mem::take(&mut self.untimed);
        let mut all = Vec::from_iter(untimed.into_iter().flat_map(HashMap::into_values));
        all.sort_by_key(|kernel| kernel.correlation);
        all
    }
}
