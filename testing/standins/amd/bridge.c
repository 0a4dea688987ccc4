// A preloaded library that makes a runtime behave like AMD's own builds of it.
//
// Those are linked with rocprofiler-register: each offers it its tables of functions, and HSA skips
// its OnLoad tools if a tool takes the table there. Debian's and conda-forge's builds are not.
// REGISTER, if defined, is the path of the real librocprofiler-register.

#include "tables.h"

#include <pthread.h>
#include <stdbool.h>

// Nothing reads a runtime's version from its offer, so all give that of ROCm 6.3.
enum { VERSION = 60300 };

// Offers a table, and returns whether a tool took it.
#ifdef REGISTER
static bool offer(const char *name, void *table) {
    const char *entry = "rocprofiler_register_library_api_table";
    int (*register_table)(const char *, void *, uint32_t, void **, uint64_t, uint64_t *) =
        require(dlsym(require(dlopen(REGISTER, RTLD_LAZY), REGISTER), entry), entry);
    uint64_t id;
    return register_table(name, NULL, VERSION, &table, 1, &id) == 0;
}
#else
static bool offer(const char *name, void *table) {
    const char *entry = "rocprofiler_set_api_table";
    const char *library = getenv("ROCPROFILER_REGISTER_LIBRARY");
    if (!library && !dlsym(RTLD_DEFAULT, "rocprofiler_configure")) return false;

    int (*set_table)(const char *, uint64_t, uint64_t, void **, uint64_t) =
        dlsym(RTLD_DEFAULT, entry);
    if (!set_table) {
        if (!library) library = "librocprofiler-sdk.so";
        set_table = require(dlsym(require(dlopen(library, RTLD_LAZY), library), entry), entry);
    }
    return set_table(name, VERSION, 0, &table, 1) == 0;
}
#endif

// An exported HIP function begins by calling one that returns its table.
static void offer_hip_table(const char *name, const char *member) {
    const char *stub = function("libamdhip64.so", member);
    if (!stub) return;
    void *(*table)(void) = operand(stub, "\xe8");
    offer(name, table());
}

static void offer_hip_tables(void) {
    offer_hip_table("hip_compiler", "__hipRegisterFatBinary");
    offer_hip_table("hip", "hipGetLastError");
}

static pthread_once_t hip_offered = PTHREAD_ONCE_INIT;

// A program or library with kernels calls this as it is loaded, before any other HIP function.
void **__hipRegisterFatBinary(const void *binary) {
    pthread_once(&hip_offered, offer_hip_tables);
    void **(*real)(const void *) = function("libamdhip64.so", "__hipRegisterFatBinary");
    return real(binary);
}

static bool is_set(const char *variable) {
    const char *value = getenv(variable);
    return value && strcmp(value, "1") == 0;
}

static bool skip_on_load_tools;

static void offer_hsa_table(void) {
    pthread_once(&hip_offered, offer_hip_tables);
    if (is_set("HSA_TOOLS_DISABLE_REGISTER")) return;
    skip_on_load_tools =
        offer("hsa", hsa_root_table()) && !is_set("HSA_TOOLS_ROCPROFILER_V1_TOOLS");
}

// hsa_init ends by loading tools. It asks dladdr about each one's OnLoad, and skips the tool unless
// the answer names the tool's own file. The first such question is thus the moment to offer the
// table, and the answers decide whether tools run. Being a tool itself, the bridge is sure of one.
const uint32_t HSA_AMD_TOOL_PRIORITY = 0;

bool OnLoad(void) { return true; }

int dladdr(const void *address, Dl_info *info) {
    static pthread_once_t hsa_offered = PTHREAD_ONCE_INIT;
    Dl_info caller;
    int found = dladdr1(address, info, NULL, 0);
    if (found && info->dli_sname && strcmp(info->dli_sname, "OnLoad") == 0 &&
        dladdr1(__builtin_return_address(0), &caller, NULL, 0) &&
        strstr(caller.dli_fname, "libhsa-runtime64.so")) {
        pthread_once(&hsa_offered, offer_hsa_table);
        if (skip_on_load_tools) info->dli_fname = "";
    }
    return found;
}
