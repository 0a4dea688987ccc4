// Stands in for libroctx64, or with -DSDK for librocprofiler-sdk-roctx. Its functions do nothing,
// and give results that a real one never would, so that a test can tell whose it has called.

#include <stdint.h>

enum { NOT_REPLACED = -99 };

void roctxMarkA(const char*) {}
int roctxRangePushA(const char*) { return NOT_REPLACED; }
int roctxRangePop(void) { return NOT_REPLACED; }
uint64_t roctxRangeStartA(const char*) { return 0; }
void roctxRangeStop(uint64_t) {}

#ifdef SDK
int roctxProfilerPause(uint64_t) { return NOT_REPLACED; }
int roctxProfilerResume(uint64_t) { return NOT_REPLACED; }
int roctxGetThreadId(uint64_t*) { return NOT_REPLACED; }
int roctxNameOsThread(const char*) { return NOT_REPLACED; }
int roctxNameHsaAgent(const char*, const void*) { return NOT_REPLACED; }
int roctxNameHipDevice(const char*, int) { return NOT_REPLACED; }
int roctxNameHipStream(const char*, const void*) { return NOT_REPLACED; }
#endif
