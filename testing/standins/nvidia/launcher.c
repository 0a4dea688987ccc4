// launcher CUPTI
//
// Initialises the stand-in for the driver, and has that for CUPTI launch its kernels.

#include <assert.h>
#include <dlfcn.h>

int main(int, char** argv) {
    void (*launch)(void) = dlsym(dlopen(argv[1], RTLD_NOW), "standin_launch");
    int (*initialise)(unsigned) = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit");
    assert(initialise(0) == 0);
    launch();
}
