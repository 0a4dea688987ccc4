// Looks for libraries that it does not have, in the ways that programs do.

#include <assert.h>
#include <dlfcn.h>
#include <stddef.h>

__attribute__((weak)) int ncclAllReduce(void);

int main(void) {
    assert(!ncclAllReduce);
    const char* names[] = {"ncclAllReduce", "rocDecDecodeFrame", "rocJpegDecode", "kokkosp_init_library"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        assert(!dlsym(RTLD_DEFAULT, names[i]) && dlerror());
        assert(!dlsym(dlopen("libc.so.6", RTLD_NOW), names[i]) && dlerror());
    }
}
