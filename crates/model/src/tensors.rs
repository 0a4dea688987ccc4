//! The names of the series and slices by which a framework's own allocator is recorded.

/// The [block](crate::Counter::block) of both series.
pub const REPORTER: &str = "PyTorch";

/// The names and the descriptions of the series, which are a GPU's.
pub const SERIES: [(&str, &str); 2] = [
    ("tensor_bytes", "The memory that tensors hold."),
    ("reserved_bytes", "The memory that the allocator has taken from the driver."),
];

/// The track of the instants at which a thread asked for a block, or gave one back.
pub const TRACK: &str = "tensors";
pub const ALLOCATE: &str = "allocate";
pub const FREE: &str = "free";
/// A request that failed. Its address is 0.
pub const OUT_OF_MEMORY: &str = "out of memory";

/// Those of each such instant, all integers. The first is the [id](crate::DeviceId) of the GPU.
pub const ATTRIBUTES: [&str; 3] = ["device", "address", "bytes"];
