//! Just enough of CUDA's driver and of HIP, which mirrors it, to run one kernel.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{self, null, null_mut};

use anyhow::{Result, ensure};
use libloading::Library;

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

/// Calls a function that gives a status. Its signature is taken from the arguments' types.
macro_rules! call {
    ($library:expr, $name:expr $(, $argument:expr => $type:ty)*) => {{
        let (library, name): (&Library, &str) = ($library, $name);
        // SAFETY: each use gives the types in the vendor's header, and pointers to live values.
        let status = unsafe { library.get::<unsafe extern "C" fn($($type),*) -> i32>(name)?($($argument),*) };
        checked(name, status)
    }};
}

fn checked(function: &str, status: i32) -> Result<()> {
    ensure!(status == 0, "{function} failed with error {status}");
    Ok(())
}

/// The first of these libraries that there is. It is never unloaded.
fn open(names: &[&str]) -> Option<&'static Library> {
    // SAFETY: a vendor's runtime is made to be loaded by any program.
    names
        .iter()
        .find_map(|name| unsafe { Library::new(*name) }.ok())
        .map(|library| &*Box::leak(Box::new(library)))
}

pub struct Gpu {
    library: &'static Library,
    is_cuda: bool,
    kernel: Handle,
    buffer: u64,
    length: usize,
}

impl Gpu {
    /// The first GPU, with a buffer of `length` numbers.
    pub fn find(length: usize) -> Result<Option<Gpu>> {
        let starts = |library: &&Library, init| (|| call!(library, init, 0 => u32))().is_ok();
        let cuda = open(&["libcuda.so.1"]).filter(|library| starts(library, "cuInit"));
        let hip = || {
            open(&["libamdhip64.so", "/opt/rocm/lib/libamdhip64.so"])
                .filter(|library| starts(library, "hipInit"))
        };
        let Some(library) = cuda.or_else(hip) else { return Ok(None) };

        let mut gpu =
            Gpu { library, is_cuda: cuda.is_some(), kernel: null_mut(), buffer: 0, length };
        let code = if gpu.is_cuda {
            enter_context(library).map(|()| PTX.to_bytes_with_nul().into())
        } else {
            compile()
        }?;
        let mut module: Handle = null_mut();
        call!(library, gpu.either("cuModuleLoadData", "hipModuleLoadData"), &mut module => *mut Handle, code.as_ptr() => *const u8)?;
        let find = gpu.either("cuModuleGetFunction", "hipModuleGetFunction");
        call!(library, find, &mut gpu.kernel => *mut Handle, module => Handle, c"scale".as_ptr() => *const c_char)?;
        call!(library, gpu.either("cuMemAlloc_v2", "hipMalloc"), &mut gpu.buffer => *mut u64, 4 * length => usize)?;
        Ok(Some(gpu))
    }

    fn either(&self, cuda: &'static str, hip: &'static str) -> &'static str {
        if self.is_cuda { cuda } else { hip }
    }

    pub fn upload(&self, numbers: &[f32]) -> Result<()> {
        let (copy, numbers) =
            (self.either("cuMemcpyHtoD_v2", "hipMemcpyHtoD"), &numbers[..self.length]);
        call!(self.library, copy, self.buffer => u64, numbers.as_ptr() => *const f32, size_of_val(numbers) => usize)
    }

    pub fn scale(&self, factor: f32) -> Result<()> {
        let arguments: [*const c_void; 2] =
            [ptr::from_ref(&self.buffer).cast(), ptr::from_ref(&factor).cast()];
        call!(
            self.library, self.either("cuLaunchKernel", "hipModuleLaunchKernel"), self.kernel => Handle,
            self.length as u32 / BLOCK => u32, 1 => u32, 1 => u32, BLOCK => u32, 1 => u32, 1 => u32,
            0 => u32, null_mut() => Handle, arguments.as_ptr() => *const *const c_void, null_mut() => Handle
        )
    }

    pub fn wait(&self) -> Result<()> {
        call!(self.library, self.either("cuCtxSynchronize", "hipDeviceSynchronize"))
    }
}

fn enter_context(cuda: &Library) -> Result<()> {
    let mut context: Handle = null_mut();
    call!(cuda, "cuDevicePrimaryCtxRetain", &mut context => *mut Handle, 0 => i32)?;
    call!(cuda, "cuCtxSetCurrent", context => Handle)
}

/// [`HIP_SOURCE`], as a code object for the current GPU.
fn compile() -> Result<Vec<u8>> {
    let Some(hiprtc) = open(&["libhiprtc.so", "/opt/rocm/lib/libhiprtc.so"]) else {
        anyhow::bail!("the example needs ROCm's libhiprtc.so, to compile its kernel");
    };
    let (mut program, mut bytes): (Handle, usize) = (null_mut(), 0);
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
