//! What a GPU offers beyond tracing. Every listing of counters or of sampling asks here.

use anyhow::{Result, bail};
use wavetap_devices::Agent;

#[derive(Clone, Copy)]
pub enum Feature {
    Counters,
    PcSampling,
    /// Streaming performance monitors.
    Spm,
}

impl Feature {
    /// Why its listing is empty.
    pub fn absence(self) -> &'static str {
        match self {
            Feature::Counters => "wavetap offers no hardware counters (--pmc)",
            Feature::PcSampling => "wavetap offers no PC sampling (--pc-sampling)",
            Feature::Spm => "wavetap offers no streaming counters (--spm, --spm-config)",
        }
    }

    /// Fails unless `gpu` has a counter of this name.
    pub fn require(self, name: &str, gpu: &Agent) -> Result<()> {
        bail!("GPU {} has no counter {name:?}: {}", gpu.device.kind_index, self.absence())
    }
}
