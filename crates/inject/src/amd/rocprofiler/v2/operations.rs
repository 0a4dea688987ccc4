//! The numbers and names of each domain's operations.

use std::ffi::{CStr, c_char};
use std::sync::{LazyLock, OnceLock};

use wavetap_wire::Api;

use super::abi::{HIP_API, HIP_OPS, HSA_API, HSA_OPS, ROCTX};
use super::{Result, Status, answer_anyway, required};
use crate::amd::hip::tracer;
use crate::amd::hsa_calls::{FUNCTIONS, Function};
use crate::amd::rocprofiler::intern;
use crate::c_bytes;

/// HIP numbers its work as OpenCL does its commands.
pub const KERNEL: u32 = 0x11f0;
pub const DEVICE_TO_HOST: u32 = 0x11f3;
pub const HOST_TO_DEVICE: u32 = 0x11f4;
pub const DEVICE_TO_DEVICE: u32 = 0x11f5;
pub const COPY: u32 = 1;

const HIP_WORK: [(u32, &CStr); 4] = [
    (KERNEL, c"KernelExecution"),
    (DEVICE_TO_HOST, c"CopyDeviceToHost"),
    (HOST_TO_DEVICE, c"CopyHostToDevice"),
    (DEVICE_TO_DEVICE, c"CopyDeviceToDevice"),
];
const HSA_WORK: [&CStr; 3] = [c"DISPATCH", c"COPY", c"BARRIER"];
const MARKERS: [&CStr; 5] =
    [c"roctxMarkA", c"roctxRangePushA", c"roctxRangePop", c"roctxRangeStartA", c"roctxRangeStop"];

/// In the order of their numbers, each with its slot in its table.
pub static HSA_FUNCTIONS: LazyLock<Vec<(Api, usize, &CStr)>> = LazyLock::new(|| {
    let all = FUNCTIONS.iter().flat_map(|table| table.iter().enumerate());
    let all = all.filter(|(_, function)| function.api != Api::HsaFinalizer);
    all.map(|(slot, Function { api, name })| (*api, slot, intern(name))).collect()
});

pub fn name(domain: u32, operation: u32) -> Result<&'static CStr> {
    let name = match domain {
        HSA_API => HSA_FUNCTIONS.get(operation as usize).map(|&(_, _, name)| name),
        HSA_OPS => HSA_WORK.get(operation as usize).copied(),
        HIP_OPS => HIP_WORK.iter().find(|&&(known, _)| known == operation).map(|&(_, name)| name),
        HIP_API => hip_function(operation),
        ROCTX => MARKERS.get(operation as usize).copied(),
        _ => return Err(Status::InvalidDomainId),
    };
    name.ok_or(Status::InvalidOperationId)
}

fn hip_function(operation: u32) -> Option<&'static CStr> {
    static NAME_OF: OnceLock<extern "C" fn(u32) -> *const c_char> = OnceLock::new();
    if NAME_OF.get().is_none() {
        // SAFETY: this is its signature in HIP's source.
        let _ = NAME_OF.set(unsafe { tracer::readable_hip()?.function(c"hipApiName") }?);
    }
    // SAFETY: it gives a static string for any number.
    Some(unsafe { CStr::from_ptr(NAME_OF.get()?(operation)) }).filter(|&name| name != c"unknown")
}

pub extern "C" fn query_tracer_operation_name(
    domain: u32,
    operation: u32,
    text: Option<&mut *const c_char>,
) -> Status {
    answer_anyway(|| {
        *required(text)? = name(domain, operation)?.as_ptr();
        Ok(())
    })
}

pub unsafe extern "C" fn tracer_operation_id(
    domain: u32,
    text: *const c_char,
    operation: Option<&mut u32>,
) -> Status {
    answer_anyway(|| {
        let operation = required(operation.filter(|_| !text.is_null()))?;
        // SAFETY: it is a C string.
        let text = unsafe { c_bytes(text) };
        for number in (0..tracer::OPERATIONS).chain(HIP_WORK.map(|(number, _)| number)) {
            match name(domain, number) {
                Ok(name) if name.to_bytes() == text => {
                    *operation = number;
                    return Ok(());
                }
                Err(Status::InvalidDomainId) => return Err(Status::InvalidDomainId),
                _ => {}
            }
        }
        Err(Status::InvalidOperationId)
    })
}
