//! Finds the runs of kernels that are bound by memory, and that a compiler could fuse.

use wavetap_analysis::attribution::Label;

use super::symptoms::Tally;

/// A shorter run gains little.
const FEWEST_LINKS: u64 = 3;

/// One device's chains, in order of launch.
#[derive(Default)]
pub struct Chains {
    /// What fusing would save, by module or line.
    pub savings: Tally,
    /// The kernels in all chains, and their time.
    pub kernels: u64,
    pub nanos: u64,
    open: Chain,
}

#[derive(Default)]
struct Chain {
    links: u64,
    nanos: u64,
    longest: (u64, Option<Label>),
}

impl Chains {
    /// Takes the time and the place of a kernel that may be fused, or `None` for any other work.
    pub fn add(&mut self, link: Option<(u64, Option<Label>)>) {
        if let Some(link) = link {
            self.open.links += 1;
            self.open.nanos = self.open.nanos.saturating_add(link.0);
            self.open.longest = self.open.longest.max(link);
            return;
        }
        let Chain { links, nanos, longest: (longest, place) } = std::mem::take(&mut self.open);
        if links >= FEWEST_LINKS {
            self.kernels += links;
            self.nanos = self.nanos.saturating_add(nanos);
            // The fused kernel moves about as much as the largest of them does.
            self.savings.add(nanos - longest, place);
        }
    }
}
