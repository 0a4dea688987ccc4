//! Which calls are worth recording by default.
//!
//! Cheap queries such as `hipGetDevice` are most of a PyTorch program's calls, and say nothing
//! about where its time went. HIP and CUDA name their functions alike, so one rule serves both, and
//! the functions that they have yet to add.

use wavetap_wire::{Subject, Subjects};

const WORK: &[&str] = &[
    "Launch",
    "Memcpy",
    "Memset",
    "Prefetch",
    "Malloc",
    "Alloc",
    "Free",
    "HostRegister",
    "HostUnregister",
    "MemCreate",
    "MemRelease",
    "MemMap",
    "MemUnmap",
    "Synchronize",
    "StreamWait",
    "EventRecord",
    "BeginCapture",
    "EndCapture",
    "GraphInstantiate",
    "GraphUpload",
    "ModuleLoad",
    "LibraryLoad",
    "StreamCreate",
    "StreamDestroy",
    "DeviceReset",
];

/// Functions that only speak of such work, as `hipGraphAddMemcpyNode` does.
const TALK: &[&str] = &["Node", "Get", "Retain"];

/// Whether a function launches, copies, allocates or waits.
pub fn is_work(function: &str) -> bool {
    let mentions = |words: &[&str]| words.iter().any(|word| function.contains(word));
    mentions(WORK) && !mentions(TALK)
}

/// Whether a function may wait for the GPU, and so be where a hung job is stuck.
pub fn may_block(function: &str) -> bool {
    is_work(function)
        && ["Synchronize", "Memcpy", "Free"].iter().any(|word| function.contains(word))
}

/// Whether calls of a function of `api` were asked for.
pub fn is_wanted(function: &str, api: Subject, subjects: Subjects) -> bool {
    subjects.contains(api) && (subjects.contains(Subject::Queries) || is_work(function))
}

#[cfg(test)]
mod tests {
    use super::is_work;

    #[test]
    fn work_is_told_from_queries() {
        let work = "hipLaunchKernel hipExtModuleLaunchKernel cuLaunchKernelEx cudaGraphLaunch \
            hipMemcpyWithStream cuMemsetD8Async cuMemAlloc_v2 hipHostMalloc cudaFreeAsync cuMemCreate \
            cudaStreamSynchronize hipStreamWaitEvent cudaStreamBeginCapture hipGraphInstantiate";
        let queries = "hipGetDevice cudaSetDevice cudaGetLastError hipEventQuery cuCtxGetCurrent \
            cudaStreamIsCapturing cuMemGetAllocationGranularity hipGraphAddMemcpyNode";
        work.split(' ').for_each(|name| assert!(is_work(name), "{name}"));
        queries.split(' ').for_each(|name| assert!(!is_work(name), "{name}"));
    }
}
