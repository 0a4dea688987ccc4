// Exports each function as a jump to its namesake in wavetap's injected library. That is the copy
// which the process has already, if it is being recorded, and otherwise the one beside this library.
//
// The file that includes this defines MAJOR, INTERFACE, FAILURE and FUNCTIONS.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ALL(X, P) X(OnLoad) X(OnUnload) FUNCTIONS(P)

// By this HSA finds a tool that is already loaded.
const uint32_t HSA_AMD_TOOL_PRIORITY = 25;

uint32_t rocprofiler_version_major(void) { return INTERFACE; }
uint32_t rocprofiler_version_minor(void) { return 0; }

static char absence[2 * PATH_MAX];

// Every function leads here until the injected library is found.
static int fail(void) { return FAILURE; }

#define JUMP(name)                                                   \
    __attribute__((visibility("hidden"))) void* to_##name = fail;    \
    __asm__(".pushsection .text; .globl " #name "; .type " #name ", @function\n" #name \
            ": endbr64; jmp *to_" #name "(%rip); .size " #name ", . - " #name "; .popsection");
#define PREFIXED_JUMP(name) JUMP(rocprofiler_##name)
ALL(JUMP, PREFIXED_JUMP)

static void explain_absence(void);

__attribute__((constructor)) static void find_functions(void) {
    char own[PATH_MAX] = "", path[PATH_MAX + 32];
    Dl_info info;
    const char* prefix = dladdr(absence, &info) && realpath(info.dli_fname, own) ? dirname(dirname(own)) : "/";
    snprintf(path, sizeof path, "%s/lib/wavetap/libwavetap.so", prefix);

    void* library = dlopen("libwavetap.so", RTLD_LAZY | RTLD_NOLOAD);
    if (!library) library = dlopen(path, RTLD_LAZY);
    void* (*find)(uint32_t, const char*, const char*) = library ? dlsym(library, "wavetap_rocprofiler") : NULL;
    if (!find) {
        snprintf(absence, sizeof absence, "%s. Lay the library out with `wavetap install`.", dlerror());
        fprintf(stderr, "wavetap's librocprofiler64: %s\n", absence);
        explain_absence();
        return;
    }
#define FIND(name) to_##name = find(MAJOR, prefix, #name);
#define PREFIXED_FIND(name) FIND(rocprofiler_##name)
    ALL(FIND, PREFIXED_FIND)
}
