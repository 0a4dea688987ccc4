#include <dlfcn.h>

#include "../hip/check.h"

#pragma clang diagnostic ignored "-Wdeprecated-declarations"

#define GPU(name) hip##name
#define PUSH(name) reinterpret_cast<int (*)(const char*)>(dlsym(RTLD_DEFAULT, "roctxRangePushA"))(name)
#define POP() reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "roctxRangePop"))()

__global__ void work() {}

#include "steps.h"
