//! Kernels as code: their names and the resources that they were compiled to use.

use std::env;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::{CodeObjectId, Name, SymbolId};

/// A kernel's code, which all its launches share.
#[derive(Clone, Debug, PartialEq)]
pub struct Symbol {
    pub id: SymbolId,
    /// As the runtime gave it. AMD's ends in `.kd`.
    pub mangled: Name,
    pub demangled: Name,
    /// The bare function name: `k` for `void ns::k<int>(int*)`.
    pub truncated: Name,
    pub code: KernelCode,
}

/// What the compiler fixed about a kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct KernelCode {
    pub code_object: Option<CodeObjectId>,
    /// The device address of AMD's kernel descriptor.
    pub descriptor: Option<u64>,
    /// From the descriptor to the first instruction, in bytes.
    pub entry_offset: Option<i64>,
    pub argument_bytes: Option<u32>,
    pub argument_alignment: Option<u32>,
    /// LDS (shared memory) of one workgroup that is fixed at compile time, in bytes.
    pub static_lds: Option<u32>,
    /// Scratch (local memory) of one work-item that is fixed at compile time, in bytes.
    pub static_scratch: Option<u32>,
    /// VGPRs on AMD; registers per thread on NVIDIA.
    pub vector_registers: Option<u32>,
    pub accumulator_registers: Option<u32>,
    pub scalar_registers: Option<u32>,
}

/// What to call a kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Naming {
    pub spelling: Spelling,
    /// Whether one that has a [range](crate::Kernel::range) goes by that instead.
    pub by_range: bool,
}

/// Which of a symbol's names to show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Spelling {
    #[default]
    Demangled,
    Mangled,
    Truncated,
}

impl From<Spelling> for Naming {
    fn from(spelling: Spelling) -> Naming {
        Naming { spelling, by_range: false }
    }
}

impl Symbol {
    #[inline]
    pub fn name(&self, naming: Naming) -> &Name {
        match naming.spelling {
            Spelling::Demangled => &self.demangled,
            Spelling::Mangled => &self.mangled,
            Spelling::Truncated => &self.truncated,
        }
    }
}

/// What the names of communication kernels hold: the libraries, and then the collectives that
/// frameworks have of their own. Users add to these through the environment.
static COLLECTIVE_WORDS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let ours = "nccl,rccl,msccl,nvshmem,rocshmem,deep_ep,cross_device_reduce,quickreduce,all_reduce,\
        allreduce,all_gather,allgather,reduce_scatter,reducescatter,all_to_all,alltoall";
    let theirs = env::var("WAVETAP_COMMUNICATION_KERNELS").unwrap_or_default();
    let words = ours.split(',').chain(theirs.split(',')).map(str::trim);
    words.filter(|word| !word.is_empty()).map(str::to_ascii_lowercase).collect()
});

/// Whether a kernel of this name, mangled or not, exchanges data with other GPUs and waits for them.
pub fn is_collective(name: &str) -> bool {
    // Inductor names a local kernel after all the operators near it, collectives included.
    if name.starts_with("triton_") && name.contains("_fused_") {
        return false;
    }
    // Unlike those in `small_reduce` and `syncClocks`.
    let starts_word = |(at, _): (usize, &str)| match name.as_bytes()[..=at] {
        [.., before, first] if before.is_ascii_alphabetic() => {
            before.is_ascii_lowercase() && first.is_ascii_uppercase()
        }
        _ => true,
    };
    let lowercase = name.to_ascii_lowercase();
    COLLECTIVE_WORDS.iter().any(|word| lowercase.match_indices(word).any(starts_word))
}

#[cfg(test)]
mod tests {
    use super::is_collective;

    #[test]
    fn collectives_are_told_from_other_kernels() {
        let collectives = "_Z39ncclDevKernel_AllReduce_Sum_f32_RING_LL rcclGenericKernel \
            mscclKernel_Sum vllm::cross_device_reduce_1stage oneShotAllReduceKernel nvshmemi_proxy \
            deep_ep::internode::dispatch<8>";
        collectives.split(' ').for_each(|name| assert!(is_collective(name), "{name}"));
        let others = "small_reduce SMALL_REDUCE syncClocks funcClamp triton_poi_fused_all_reduce_0";
        others.split(' ').for_each(|name| assert!(!is_collective(name), "{name}"));
    }
}
