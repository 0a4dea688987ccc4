// driver [CUPTI [rival]]
//
// Does what the CUDA driver does for a profiler as it initialises. With CUPTI, it loads that library
// first, as PyTorch does; with "rival", it then registers as a second client.

#include <assert.h>
#include <dlfcn.h>
#include <stdlib.h>

static void unused_callback(void) { abort(); }

int main(int argc, char** argv) {
    void* cupti = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    void* tool = dlopen(getenv("CUDA_INJECTION64_PATH"), RTLD_NOW);
    int (*initialise)(void) = dlsym(tool, "InitializeInjection");
    assert(initialise() == 1);
    if (argc > 2) {
        int (*set_buffers)(void*, void*) = dlsym(cupti, "cuptiActivityRegisterCallbacks");
        assert(set_buffers(unused_callback, unused_callback) == 0);
    }
}
