//! The few libdrm functions through which the runtime asks the graphics driver about a GPU.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;

use crate::clock::TICKS_PER_MILLISECOND;
use crate::driver::Driver;

type Device = *mut c_void;

/// `struct amdgpu_gpu_info`.
#[repr(C)]
struct GpuInfo {
    before_family: [u32; 3],
    family: u32,
    before_counter: [u32; 14],
    counter_kilohertz: u32,
    rest: [u32; 85],
}

const FAMILY_GFX9: u32 = 141;

fn descriptor() -> c_int {
    Driver::current().map_or(-1, Driver::open)
}

#[unsafe(no_mangle)]
extern "C" fn drmOpenRender(_minor: c_int) -> c_int {
    descriptor()
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_get_fd(_: Device) -> c_int {
    descriptor()
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_initialize(
    _fd: c_int,
    major: &mut u32,
    minor: &mut u32,
    device: &mut Device,
) -> c_int {
    (*major, *minor, *device) = (3, 57, ptr::dangling_mut());
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_deinitialize(_: Device) -> c_int {
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_get_marketing_name(_: Device) -> *const c_char {
    c"Simulated GPU".as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_query_gpu_info(_: Device, info: &mut GpuInfo) -> c_int {
    *info = GpuInfo {
        before_family: [0; _],
        family: FAMILY_GFX9,
        before_counter: [0; _],
        counter_kilohertz: TICKS_PER_MILLISECOND,
        rest: [0; _],
    };
    0
}
