// attacher [PID]: checks librocprofiler-sdk-rocattach, and with a PID records that process twice.
#include <assert.h>
#include <rocprofiler-sdk-rocattach/rocattach.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define GIVES(call, status) assert((call) == ROCATTACH_STATUS_##status)

static void check_names(void) {
    uint32_t major = 0;
    rocattach_version_triplet_t version;
    GIVES(rocattach_get_version(&major, NULL, NULL), SUCCESS);
    GIVES(rocattach_get_version_triplet(&version), SUCCESS);
    assert(major == ROCATTACH_VERSION_MAJOR && version.minor == ROCATTACH_VERSION_MINOR);
    const char *name = rocattach_get_status_name(ROCATTACH_STATUS_ERROR_PTRACE_PROCESS_NOT_FOUND);
    assert(strcmp(name, "ROCATTACH_STATUS_ERROR_PTRACE_PROCESS_NOT_FOUND") == 0);
    assert(rocattach_get_status_string(ROCATTACH_STATUS_ERROR));
    assert(!rocattach_get_status_name(ROCATTACH_STATUS_LAST));
}

static void record_twice(int pid) {
    setenv("ROCPROF_OUTPUT_FILE_NAME", "one", 1);
    GIVES(rocattach_attach(pid), SUCCESS);
    GIVES(rocattach_attach(pid), ERROR_INVALID_ARGUMENT);
    GIVES(rocattach_detach_tree(pid), ERROR_INVALID_ARGUMENT);
    usleep(300000);
    GIVES(rocattach_detach(0), SUCCESS);
    assert(access("one_results.db", R_OK) == 0);

    setenv("ROCPROF_OUTPUT_FILE_NAME", "tree", 1);
    GIVES(rocattach_attach_tree(pid), SUCCESS);
    usleep(300000);
    GIVES(rocattach_detach_tree(pid), SUCCESS);
    assert(access("tree_results.db", R_OK) == 0);
}

int main(int count, char **arguments) {
    check_names();
    setenv("ROCPROF_MARKER_API_TRACE", "1", 1);
    GIVES(rocattach_attach(-1), ERROR_INVALID_ARGUMENT);
    GIVES(rocattach_attach(1 << 23), ERROR_PTRACE_PROCESS_NOT_FOUND);
    GIVES(rocattach_detach(getpid()), ERROR_INVALID_ARGUMENT);
    if (count > 1) record_twice(atoi(arguments[1]));
    setenv("ROCPROF_ATTACH_TOOL_LIBRARY", "/opt/libtheirs.so", 1);
    GIVES(rocattach_attach(getpid()), ERROR_NOT_SUPPORTED);
}
