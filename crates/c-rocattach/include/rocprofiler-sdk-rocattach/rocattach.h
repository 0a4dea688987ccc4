/* Attaching to running processes from a program. This header is wavetap's.
 *
 * What is recorded, and where its files go, is set by rocprofv3's variables in the caller's
 * environment, such as ROCPROF_KERNEL_TRACE=1. A failure's cause is printed on standard error. */

#ifndef WAVETAP_ROCATTACH_H
#define WAVETAP_ROCATTACH_H

#include <stdint.h>

#define ROCATTACH_VERSION_MAJOR 1
#define ROCATTACH_VERSION_MINOR 1
#define ROCATTACH_VERSION_PATCH 0

#ifdef __cplusplus
extern "C" {
#endif

/* rocattach_get_status_string says what each means. */
typedef enum rocattach_status_t {
    ROCATTACH_STATUS_SUCCESS = 0,
    ROCATTACH_STATUS_ERROR = 1,
    ROCATTACH_STATUS_ERROR_INVALID_ARGUMENT = 2,
    ROCATTACH_STATUS_ERROR_NOT_SUPPORTED = 3,
    ROCATTACH_STATUS_ERROR_PTRACE_ERROR = 4,
    ROCATTACH_STATUS_ERROR_PTRACE_OPERATION_NOT_PERMITTED = 5,
    ROCATTACH_STATUS_ERROR_PTRACE_PROCESS_NOT_FOUND = 6,
    ROCATTACH_STATUS_LAST
} rocattach_status_t;

typedef struct rocattach_version_triplet_t {
    uint32_t major, minor, patch;
} rocattach_version_triplet_t;

/* Records a process until it is detached from, or until it or the caller ends. */
rocattach_status_t rocattach_attach(int pid);

/* The files are complete when this returns. A pid of 0 detaches from everything. */
rocattach_status_t rocattach_detach(int pid);

/* As rocattach_attach, with the descendants that the process has now. It succeeds if any of them is
 * being recorded. */
rocattach_status_t rocattach_attach_tree(int pid);

/* Detaches from all that rocattach_attach_tree(pid) attached to. */
rocattach_status_t rocattach_detach_tree(int pid);

/* Any of the pointers may be null. */
rocattach_status_t rocattach_get_version(uint32_t* major, uint32_t* minor, uint32_t* patch);
rocattach_status_t rocattach_get_version_triplet(rocattach_version_triplet_t* version);

/* These give null for a number that is no status. */
const char* rocattach_get_status_name(rocattach_status_t status);
const char* rocattach_get_status_string(rocattach_status_t status);

#ifdef __cplusplus
}
#endif

#endif
