// Stands in for libcuda where there is no GPU, built on the real header. It has two of the H100 that
// tour.records came from, and does no work. As it initialises, it loads a tool as the driver does.
//
// STANDIN_CUDA makes cuInit "crash", "hang", or give the status of that number.

#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Handles differ from ordinals, so that neither can pass for the other.
enum { GPUS = 2, FIRST_HANDLE = 40 };

static const int attributes[CU_DEVICE_ATTRIBUTE_MAX] = {
    [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X] = 1024,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y] = 1024,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z] = 64,
    [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] = 2147483647,
    [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y] = 65535,
    [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z] = 65535,
    [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = 32,
    [CU_DEVICE_ATTRIBUTE_CLOCK_RATE] = 1980000,
    [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 132,
    [CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE] = 2619000,
    [CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH] = 5120,
    [CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE] = 50 << 20,
    [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = 2048,
    [CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT] = 3,
    [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 9,
    [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] = 228 << 10,
    [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR] = 65536,
};

static CUresult check(CUdevice device) {
    return device >= FIRST_HANDLE && device < FIRST_HANDLE + GPUS ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuInit(unsigned) {
    const char *fault = getenv("STANDIN_CUDA"), *tool = getenv("CUDA_INJECTION64_PATH");
    if (fault && !strcmp(fault, "crash")) abort();
    if (fault && !strcmp(fault, "hang")) pause();
    if (fault) return atoi(fault);
    if (tool) ((int (*)(void))dlsym(dlopen(tool, RTLD_NOW), "InitializeInjection"))();
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
    *name = error == CUDA_ERROR_NO_DEVICE      ? "CUDA_ERROR_NO_DEVICE"
            : error == CUDA_ERROR_STUB_LIBRARY ? "CUDA_ERROR_STUB_LIBRARY"
                                               : NULL;
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDriverGetVersion(int* version) { return *version = CUDA_VERSION, CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int* count) { return *count = GPUS, CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return check(*device = FIRST_HANDLE + ordinal); }
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) { return *bytes = 85017493504, check(device); }

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
    snprintf(name, length, "NVIDIA H100 80GB HBM3");
    return check(device);
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
    for (int at = 0; at < 16; at++) uuid->bytes[at] = 16 * (device - FIRST_HANDLE) + at;
    return check(device);
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
    return *value = attributes[attribute], check(device);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext*, CUdevice device) { return check(device); }
CUresult cuCtxSetCurrent(CUcontext) { return CUDA_SUCCESS; }
CUresult cuMemAlloc(CUdeviceptr*, size_t) { return CUDA_SUCCESS; }
CUresult cuMemcpyHtoD(CUdeviceptr, const void*, size_t) { return CUDA_SUCCESS; }
CUresult cuCtxSynchronize(void) { return CUDA_SUCCESS; }

// The driver still has the function that CUDA 13's header has renamed.
#ifdef cuDeviceGetUuid
#undef cuDeviceGetUuid
CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) { return cuDeviceGetUuid_v2(uuid, device); }
#endif
