//! The names of CUDA's errors. The runtime's own function for that is out of reach in a program
//! that links it statically, as most do.

use wavetap_wire::Api;

/// Each line has a code, and its names in the runtime and in the driver, or `-`.
const NAMES: &str = include_str!("names.txt");

pub fn name(api: Api, code: u32) -> String {
    let column = usize::from(api == Api::CudaDriver);
    let code = code.to_string();
    let line = NAMES.lines().find_map(|line| line.strip_prefix(&code)?.strip_prefix(' '));
    let name = line.and_then(|names| names.split(' ').nth(column));
    name.filter(|&name| name != "-").unwrap_or("an unknown CUDA error").into()
}

#[test]
fn errors_are_named_as_in_the_headers() {
    assert_eq!(name(Api::CudaRuntime, 2), "cudaErrorMemoryAllocation");
    assert_eq!(name(Api::CudaDriver, 700), "CUDA_ERROR_ILLEGAL_ADDRESS");
    assert_eq!([9, 70].map(|code| name(Api::CudaDriver, code)), ["an unknown CUDA error"; 2]);
    let claims = NAMES.lines().flat_map(|line| {
        let (code, names) = line.split_once(' ').unwrap();
        names.split(' ').filter(|&name| name != "-").map(move |name| format!("{name} == {code}"))
    });
    let flags = wavetap_harness::nvidia::cupti_flags("13.5");
    wavetap_harness::assert_in_cpp(&["cuda.h", "driver_types.h"], &flags, claims);
}
