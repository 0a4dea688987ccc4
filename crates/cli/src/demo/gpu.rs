//! Just enough of CUDA's driver and of HIP, which mirrors it, to run one kernel.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{self, null, null_mut};

use anyhow::{Context, Result};
use wavetap_devices::{Api, call, nvidia};

const BLOCK: u32 = 256;

const HIP_SOURCE: &CStr = c"extern \"C\" __global__ void scale(float* x, float factor) {
    x[blockIdx.x * blockDim.x + threadIdx.x] *= factor;
}";

/// The same, for the driver to compile.
const PTX: &CStr = c".version 7.0
.target sm_52
.address_size 64
.visible .entry scale(.param .u64 x, .param .f32 factor) {
    .reg .u32 %block, %width, %thread, %index;
    .reg .u64 %address;
    .reg .f32 %value, %by;
    mov.u32 %block, %ctaid.x;
    mov.u32 %width, %ntid.x;
    mov.u32 %thread, %tid.x;
    mad.lo.u32 %index, %block, %width, %thread;
    ld.param.u64 %address, [x];
    ld.param.f32 %by, [factor];
    mad.wide.u32 %address, %index, 4, %address;
    ld.f32 %value, [%address];
    mul.f32 %value, %value, %by;
    st.f32 [%address], %value;
    ret;
}";

type Handle = *mut c_void;

/// A library of ROCm's, from the loader's path or else the usual place.
fn open_rocm(name: &str) -> Result<Api> {
    Api::open(name).or_else(|_| Api::open(format!("/opt/rocm/lib/{name}")))
}

/// A GPU with the demo's kernel and buffer loaded.
pub struct Gpu {
    api: Api,
    is_cuda: bool,
    kernel: Handle,
    buffer: u64,
    length: usize,
}

impl Gpu {
    /// The first GPU, with a buffer of `length` numbers.
    pub fn find(length: usize) -> Result<Option<Gpu>> {
        // SAFETY: both take only flags.
        let starts = |api: &Api, init| unsafe { call!(api, init, 0 => u32) }.is_ok();
        let cuda = Api::open(nvidia::DRIVER).ok().filter(|api| starts(api, "cuInit"));
        let hip = || open_rocm("libamdhip64.so").ok().filter(|api| starts(api, "hipInit"));
        let is_cuda = cuda.is_some();
        let Some(api) = cuda.or_else(hip) else { return Ok(None) };

        let code = match is_cuda {
            true => enter_context(&api).map(|()| PTX.to_bytes_with_nul().into())?,
            false => compile()?,
        };
        let mut gpu = Gpu { api, is_cuda, kernel: null_mut(), buffer: 0, length };
        let load = gpu.either("cuModuleLoadData", "hipModuleLoadData");
        let find = gpu.either("cuModuleGetFunction", "hipModuleGetFunction");
        let allocate = gpu.either("cuMemAlloc_v2", "hipMalloc");
        let mut module: Handle = null_mut();
        // SAFETY: these are the signatures in both headers, and each pointer is to a live value.
        unsafe {
            call!(gpu.api, load, &mut module => *mut Handle, code.as_ptr() => *const u8)?;
            call!(gpu.api, find, &mut gpu.kernel => *mut Handle, module => Handle, c"scale".as_ptr() => *const c_char)?;
            call!(gpu.api, allocate, &mut gpu.buffer => *mut u64, 4 * length => usize)?;
        }
        Ok(Some(gpu))
    }

    fn either(&self, cuda: &'static str, hip: &'static str) -> &'static str {
        if self.is_cuda { cuda } else { hip }
    }

    pub fn upload(&self, numbers: &[f32]) -> Result<()> {
        let copy = self.either("cuMemcpyHtoD_v2", "hipMemcpyHtoD");
        let numbers = &numbers[..self.length];
        // SAFETY: this is the signature in both headers, and the buffer is as long as `numbers`.
        unsafe {
            call!(self.api, copy, self.buffer => u64, numbers.as_ptr() => *const f32, size_of_val(numbers) => usize)
        }
    }

    pub fn scale(&self, factor: f32) -> Result<()> {
        let arguments: [*const c_void; 2] =
            [ptr::from_ref(&self.buffer).cast(), ptr::from_ref(&factor).cast()];
        // SAFETY: this is the signature in both headers, and those are the kernel's arguments.
        unsafe {
            call!(
                self.api, self.either("cuLaunchKernel", "hipModuleLaunchKernel"), self.kernel => Handle,
                self.length as u32 / BLOCK => u32, 1 => u32, 1 => u32, BLOCK => u32, 1 => u32, 1 => u32,
                0 => u32, null_mut() => Handle, arguments.as_ptr() => *const *const c_void, null_mut() => Handle
            )
        }
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: neither takes anything.
        unsafe { call!(self.api, self.either("cuCtxSynchronize", "hipDeviceSynchronize")) }
    }
}

fn enter_context(cuda: &Api) -> Result<()> {
    let mut context: Handle = null_mut();
    // SAFETY: these are the signatures in `cuda.h`, and `context` is writable.
    unsafe {
        call!(cuda, "cuDevicePrimaryCtxRetain", &mut context => *mut Handle, 0 => i32)?;
        call!(cuda, "cuCtxSetCurrent", context => Handle)
    }
}

/// [`HIP_SOURCE`], as a code object for the current GPU.
fn compile() -> Result<Vec<u8>> {
    let hiprtc = open_rocm("libhiprtc.so")
        .context("the example needs ROCm's libhiprtc.so, to compile its kernel")?;
    let (mut program, mut bytes): (Handle, usize) = (null_mut(), 0);
    // SAFETY: these are the signatures in `hiprtc.h`, and `code` has the size that it asks for.
    unsafe {
        call!(
            hiprtc, "hiprtcCreateProgram", &mut program => *mut Handle, HIP_SOURCE.as_ptr() => *const c_char,
            c"scale.hip".as_ptr() => *const c_char, 0 => i32, null() => *const c_void, null() => *const c_void
        )?;
        call!(hiprtc, "hiprtcCompileProgram", program => Handle, 0 => i32, null() => *const c_void)?;
        call!(hiprtc, "hiprtcGetCodeSize", program => Handle, &mut bytes => *mut usize)?;
        let mut code = vec![0; bytes];
        call!(hiprtc, "hiprtcGetCode", program => Handle, code.as_mut_ptr() => *mut u8)?;
        Ok(code)
    }
}
