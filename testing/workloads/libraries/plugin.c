// A plugin that uses RCCL or NCCL, for `host.c`.

#include <assert.h>
#include <errno.h>
#include <stdio.h>

const char* ncclGetErrorString(int);
void in_constructor(const char* (*)(void));

// The stand-in answers with its own name.
const char* which(void) {
    errno = EDOM;
    const char* name = ncclGetErrorString(0);
    assert(errno == EDOM);
    return name;
}

__attribute__((constructor)) static void loaded(void) { in_constructor(which); }
__attribute__((destructor)) static void unloaded(void) { puts("unloaded"); }
