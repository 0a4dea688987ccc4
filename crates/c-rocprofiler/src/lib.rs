//! The two versions of librocprofiler64, to be embedded. Their workings are the injected library's
//! `amd::rocprofiler`.

pub static V1: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/librocprofiler64.so.1"));
pub static V2: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/librocprofiler64.so.2"));

/// Where under their prefix they look for the injected library, if the process has none.
pub const INJECTED: &str = "lib/wavetap/libwavetap.so";

/// Paths under `include`, and their text.
pub static HEADERS: [(&str, &str); 2] = [
    ("rocprofiler/rocprofiler.h", include_str!("../include/rocprofiler/rocprofiler.h")),
    ("rocprofiler/v2/rocprofiler.h", include_str!("../include/rocprofiler/v2/rocprofiler.h")),
];
