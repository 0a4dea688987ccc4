// The stand-in for libcuda, with a primary context that can have a sticky error.

#include "cuda.c"

// What a query of the context gives, and whether the driver's exit handler has run.
CUresult standin_sticky_error;
int standin_has_shut_down;
// How far the program's start has come.
int standin_is_initialised, standin_has_context;

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* is_active) {
    *flags = 0, *is_active = standin_has_context && device == FIRST_HANDLE;
    if (!standin_is_initialised) return CUDA_ERROR_NOT_INITIALIZED;
    return standin_has_shut_down ? CUDA_ERROR_DEINITIALIZED : check(device);
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) { return check(device); }
CUresult cuCtxPushCurrent(CUcontext) { return CUDA_SUCCESS; }
CUresult cuCtxPopCurrent(CUcontext*) { return CUDA_SUCCESS; }
CUresult cuCtxGetCacheConfig(CUfunc_cache*) { return standin_sticky_error; }
