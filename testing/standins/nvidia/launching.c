// The stand-in for libcuda, with what is asked of it at a launch. All work is on its first GPU.

#include "cuda.c"

CUresult cuCtxGetDevice(CUdevice* device) { return *device = FIRST_HANDLE, CUDA_SUCCESS; }

CUresult cuStreamIsCapturing(CUstream, CUstreamCaptureStatus* status) {
    return *status = CU_STREAM_CAPTURE_STATUS_NONE, CUDA_SUCCESS;
}
