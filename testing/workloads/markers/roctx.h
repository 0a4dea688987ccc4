// ROCTx's functions, so that workloads can be built where ROCm's header is not.
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

void roctxMarkA(const char* message);
int roctxRangePushA(const char* message);
int roctxRangePop(void);
uint64_t roctxRangeStartA(const char* message);
void roctxRangeStop(uint64_t id);

// Only librocprofiler-sdk-roctx has these.
int roctxProfilerPause(uint64_t tid);
int roctxProfilerResume(uint64_t tid);
int roctxGetThreadId(uint64_t* tid);
int roctxNameOsThread(const char* name);
int roctxNameHsaAgent(const char* name, const void* agent);
int roctxNameHipDevice(const char* name, int device);
int roctxNameHipStream(const char* name, const void* stream);

#ifdef __cplusplus
}
#endif
