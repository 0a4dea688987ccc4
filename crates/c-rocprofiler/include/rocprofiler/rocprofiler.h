/* Hardware counters of AMD's GPUs, for a program that profiles itself. This header is wavetap's.
 *
 * Link with -lrocprofiler64, or name that library in HSA_TOOLS_LIB: it has to be there when HSA
 * starts. After any failure, rocprofiler_error_string says why. A function that is marked as not
 * supported returns HSA_STATUS_ERROR. */

#ifndef WAVETAP_ROCPROFILER_H
#define WAVETAP_ROCPROFILER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <hsa/amd_hsa_kernel_code.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <hsa/hsa_ven_amd_aqlprofile.h>

#define ROCPROFILER_VERSION_MAJOR 8
#define ROCPROFILER_VERSION_MINOR 0

#ifdef __cplusplus
extern "C" {
#endif

uint32_t rocprofiler_version_major(void);
uint32_t rocprofiler_version_minor(void);

/* The cause of this thread's last failure. The text lasts until its next. */
hsa_status_t rocprofiler_error_string(const char** text);

/* ---- Features ---- */

/* Only metrics are supported. */
typedef enum {
    ROCPROFILER_FEATURE_KIND_METRIC = 0,
    ROCPROFILER_FEATURE_KIND_TRACE = 1,
    ROCPROFILER_FEATURE_KIND_SPM_MOD = 2,
    ROCPROFILER_FEATURE_KIND_PCSMP_MOD = 4
} rocprofiler_feature_kind_t;

/* A hardware counter comes as INT64, and a derived one as DOUBLE. */
typedef enum {
    ROCPROFILER_DATA_KIND_UNINIT = 0,
    ROCPROFILER_DATA_KIND_INT32 = 1,
    ROCPROFILER_DATA_KIND_INT64 = 2,
    ROCPROFILER_DATA_KIND_FLOAT = 3,
    ROCPROFILER_DATA_KIND_DOUBLE = 4,
    ROCPROFILER_DATA_KIND_BYTES = 5
} rocprofiler_data_kind_t;

typedef struct {
    rocprofiler_data_kind_t kind;
    union {
        uint32_t result_int32;
        uint64_t result_int64;
        float result_float;
        double result_double;
        struct {
            void* ptr;
            uint32_t size, instance_count;
            bool copy;
        } result_bytes;
    };
} rocprofiler_data_t;

typedef hsa_ven_amd_aqlprofile_parameter_t rocprofiler_parameter_t;

/* Set `kind` and `name`, such as "SQ_WAVES" or "TCC_HIT[3]". The value is written to `data`. */
typedef struct {
    rocprofiler_feature_kind_t kind;
    union {
        const char* name;
        struct {
            const char* block;
            uint32_t event;
        } counter;
    };
    const rocprofiler_parameter_t* parameters;
    uint32_t parameter_count;
    rocprofiler_data_t data;
} rocprofiler_feature_t;

/* ---- Contexts ---- */

typedef void rocprofiler_t;

/* Those of a context's features that the GPU can count at once. */
typedef struct {
    unsigned index;
    rocprofiler_feature_t** features;
    uint32_t feature_count;
    rocprofiler_t* context;
} rocprofiler_group_t;

typedef enum {
    /* Counts all that the GPU does. Without this, a context counts the kernels that it is given. */
    ROCPROFILER_MODE_STANDALONE = 1,
    /* With STANDALONE, makes the queue. The caller destroys that, after closing the context. */
    ROCPROFILER_MODE_CREATEQUEUE = 2,
    /* Fails if the features need more than one group. */
    ROCPROFILER_MODE_SINGLEGROUP = 4
} rocprofiler_mode_t;

/* Called on a thread of the library's when the context's kernel has ended. The result is ignored. */
typedef bool (*rocprofiler_handler_t)(rocprofiler_group_t group, void* arg);

/* The first two are for standalone mode, and the others for kernels. */
typedef struct {
    hsa_queue_t* queue;
    uint32_t queue_depth;
    rocprofiler_handler_t handler;
    void* handler_arg;
} rocprofiler_properties_t;

/* The features must last until the context is closed. With none, a kernel is only timed. */
hsa_status_t rocprofiler_open(hsa_agent_t agent, rocprofiler_feature_t* features, uint32_t count,
                              rocprofiler_t** context, uint32_t mode, rocprofiler_properties_t* properties);
hsa_status_t rocprofiler_close(rocprofiler_t* context);
hsa_status_t rocprofiler_get_agent(rocprofiler_t* context, hsa_agent_t* agent);
hsa_status_t rocprofiler_group_count(const rocprofiler_t* context, uint32_t* count);
hsa_status_t rocprofiler_get_group(rocprofiler_t* context, uint32_t index, rocprofiler_group_t* group);

/* In standalone mode. A GPU counts one group at a time, from 0. Reading does not disturb it, and
 * stopping reads too. */
hsa_status_t rocprofiler_start(rocprofiler_t* context, uint32_t group);
hsa_status_t rocprofiler_read(rocprofiler_t* context, uint32_t group);
hsa_status_t rocprofiler_stop(rocprofiler_t* context, uint32_t group);

/* A group that is running starts from 0 again. */
hsa_status_t rocprofiler_reset(rocprofiler_t* context, uint32_t group);

/* Writes a group's values to its features: those last read, or its kernel's, once that has ended. */
hsa_status_t rocprofiler_get_data(rocprofiler_t* context, uint32_t group);

/* Writes those of every group that has some. */
hsa_status_t rocprofiler_get_metrics(const rocprofiler_t* context);

hsa_status_t rocprofiler_group_start(rocprofiler_group_t* group);
hsa_status_t rocprofiler_group_read(rocprofiler_group_t* group);
hsa_status_t rocprofiler_group_stop(rocprofiler_group_t* group);
hsa_status_t rocprofiler_group_get_data(rocprofiler_group_t* group);

/* ---- Kernels ---- */

/* Nanoseconds of CLOCK_BOOTTIME. All but the first are 0 until the kernel has ended. */
typedef struct {
    uint64_t dispatch, begin, end, complete;
} rocprofiler_dispatch_record_t;

/* `packet` and `record` last until the context is closed or given another kernel. The name, which is
 * mangled, lasts for ever. `agent_index` is the GPU's node in the driver's topology. */
typedef struct {
    hsa_agent_t agent;
    uint32_t agent_index;
    const hsa_queue_t* queue;
    uint64_t queue_index;
    uint32_t queue_id;
    hsa_signal_t completion_signal;
    const hsa_kernel_dispatch_packet_t* packet;
    const char* kernel_name;
    uint64_t kernel_object;
    const amd_kernel_code_t* kernel_code;
    uint32_t thread_id;
    const rocprofiler_dispatch_record_t* record;
} rocprofiler_callback_data_t;

/* To have the kernel counted, fill in `group` with rocprofiler_get_group, and return success. */
typedef hsa_status_t (*rocprofiler_callback_t)(const rocprofiler_callback_data_t* kernel, void* data,
                                               rocprofiler_group_t* group);

/* Any may be null. */
typedef struct {
    rocprofiler_callback_t dispatch;
    hsa_status_t (*create)(hsa_queue_t* queue, void* data);
    hsa_status_t (*destroy)(hsa_queue_t* queue, void* data);
} rocprofiler_queue_callbacks_t;

/* Setting them starts them too. Stopping silences only `dispatch`. */
hsa_status_t rocprofiler_set_queue_callbacks(rocprofiler_queue_callbacks_t callbacks, void* data);
hsa_status_t rocprofiler_remove_queue_callbacks(void);
hsa_status_t rocprofiler_start_queue_callbacks(void);
hsa_status_t rocprofiler_stop_queue_callbacks(void);

/* ---- Pools of contexts for kernels ---- */

typedef void rocprofiler_pool_t;

typedef struct {
    rocprofiler_t* context;
    void* payload;
} rocprofiler_pool_entry_t;

/* As a context's handler. The entry then goes back to the pool. */
typedef bool (*rocprofiler_pool_handler_t)(const rocprofiler_pool_entry_t* entry, void* arg);

/* `num_entries` is ignored, since a pool grows as it has to. */
typedef struct {
    uint32_t num_entries, payload_bytes;
    rocprofiler_pool_handler_t handler;
    void* handler_arg;
} rocprofiler_pool_properties_t;

hsa_status_t rocprofiler_pool_open(hsa_agent_t agent, rocprofiler_feature_t* features, uint32_t count,
                                   rocprofiler_pool_t** pool, uint32_t mode,
                                   rocprofiler_pool_properties_t* properties);
hsa_status_t rocprofiler_pool_fetch(rocprofiler_pool_t* pool, rocprofiler_pool_entry_t* entry);

/* Both wait for the handlers of the kernels that have ended. */
hsa_status_t rocprofiler_pool_flush(rocprofiler_pool_t* pool);
hsa_status_t rocprofiler_pool_close(rocprofiler_pool_t* pool);

/* ---- Listing ---- */

/* There are no traces to list. */
typedef enum {
    ROCPROFILER_INFO_KIND_METRIC = 0,
    ROCPROFILER_INFO_KIND_METRIC_COUNT = 1,
    ROCPROFILER_INFO_KIND_TRACE = 2,
    ROCPROFILER_INFO_KIND_TRACE_COUNT = 3,
    ROCPROFILER_INFO_KIND_TRACE_PARAMETER = 4,
    ROCPROFILER_INFO_KIND_TRACE_PARAMETER_COUNT = 5
} rocprofiler_info_kind_t;

/* The texts last for ever. A hardware counter has no `expr`, and a derived one no `block_name`. */
typedef struct {
    uint32_t agent_index;
    rocprofiler_info_kind_t kind;
    union {
        struct {
            const char* name;
            uint32_t instances;
            const char *expr, *description, *block_name;
            uint32_t block_counters;
        } metric;
        struct {
            const char *name, *description;
            uint32_t parameter_count;
        } trace;
        struct {
            uint32_t code;
            const char *trace_name, *parameter_name, *description;
        } trace_parameter;
    };
} rocprofiler_info_data_t;

/* For METRIC_COUNT and TRACE_COUNT, with a pointer to a uint32_t. */
hsa_status_t rocprofiler_get_info(const hsa_agent_t* agent, rocprofiler_info_kind_t kind, void* count);

/* A null agent stands for all GPUs. The callback can end it with HSA_STATUS_INFO_BREAK. */
hsa_status_t rocprofiler_iterate_info(const hsa_agent_t* agent, rocprofiler_info_kind_t kind,
                                      hsa_status_t (*callback)(const rocprofiler_info_data_t info, void* data),
                                      void* data);

/* ---- Time ---- */

typedef enum {
    ROCPROFILER_TIME_ID_CLOCK_REALTIME = 0,
    ROCPROFILER_TIME_ID_CLOCK_REALTIME_COARSE = 1,
    ROCPROFILER_TIME_ID_CLOCK_MONOTONIC = 2,
    ROCPROFILER_TIME_ID_CLOCK_MONOTONIC_COARSE = 3,
    ROCPROFILER_TIME_ID_CLOCK_MONOTONIC_RAW = 4
} rocprofiler_time_id_t;

/* Converts a time of a dispatch record to that clock. Either pointer may be null. */
hsa_status_t rocprofiler_get_time(rocprofiler_time_id_t clock, uint64_t timestamp, uint64_t* value_ns,
                                  uint64_t* error_ns);

/* ---- Tools ----
 *
 * The library that ROCP_TOOL_LIB names is loaded as HSA starts. It exports OnLoadTool(void) or
 * OnLoadToolProp(rocprofiler_settings_t*), and may export OnUnloadTool(void). Changes that it makes
 * to the settings have no effect. */

typedef struct {
    uint32_t intercept_mode, code_obj_tracking, memcopy_tracking, trace_size, trace_local;
    uint64_t timeout;
    uint32_t timestamp_on, hsa_intercepting, k_concurrent, opt_mode, obj_dumping;
} rocprofiler_settings_t;

/* ---- Not supported. These are here so that programs that mention them still build. ---- */

typedef void rocprofiler_feature_set_t;
typedef hsa_ven_amd_aqlprofile_data_callback_t rocprofiler_trace_data_callback_t;

typedef union {
    rocprofiler_info_kind_t info_kind;
    struct {
        const char* trace_name;
    } trace_parameter;
} rocprofiler_info_query_t;

typedef enum {
    ROCPROFILER_HSA_CB_ID_ALLOCATE = 0,
    ROCPROFILER_HSA_CB_ID_DEVICE = 1,
    ROCPROFILER_HSA_CB_ID_MEMCOPY = 2,
    ROCPROFILER_HSA_CB_ID_SUBMIT = 3,
    ROCPROFILER_HSA_CB_ID_KSYMBOL = 4,
    ROCPROFILER_HSA_CB_ID_CODEOBJ = 5
} rocprofiler_hsa_cb_id_t;

typedef struct {
    union {
        struct {
            const void* ptr;
            size_t size;
            hsa_amd_segment_t segment;
            hsa_amd_memory_pool_global_flag_t global_flag;
            int is_code;
        } allocate;
        struct {
            hsa_device_type_t type;
            uint32_t id;
            hsa_agent_t agent;
            const void* ptr;
        } device;
        struct {
            const void *dst, *src;
            size_t size;
        } memcopy;
        struct {
            const void* packet;
            const char* kernel_name;
            hsa_queue_t* queue;
            uint32_t device_type, device_id;
        } submit;
        struct {
            uint64_t object;
            const char* name;
            uint32_t name_length;
            int unload;
        } ksymbol;
        struct {
            uint32_t storage_type;
            int storage_file;
            uint64_t memory_base, memory_size, load_base, load_size, load_delta;
            uint32_t uri_length;
            char* uri;
            int unload;
        } codeobj;
    };
} rocprofiler_hsa_callback_data_t;

typedef hsa_status_t (*rocprofiler_hsa_callback_fun_t)(rocprofiler_hsa_cb_id_t,
                                                       const rocprofiler_hsa_callback_data_t*, void*);

typedef struct {
    rocprofiler_hsa_callback_fun_t allocate, device, memcopy, submit, ksymbol, codeobj;
} rocprofiler_hsa_callbacks_t;

hsa_status_t rocprofiler_add_feature(const rocprofiler_feature_t*, rocprofiler_feature_set_t*);
hsa_status_t rocprofiler_features_set_open(hsa_agent_t, rocprofiler_feature_set_t*, rocprofiler_t**, uint32_t,
                                           rocprofiler_properties_t*);
hsa_status_t rocprofiler_iterate_trace_data(rocprofiler_t*, rocprofiler_trace_data_callback_t, void*);
hsa_status_t rocprofiler_query_info(const hsa_agent_t*, rocprofiler_info_query_t,
                                    hsa_status_t (*)(const rocprofiler_info_data_t, void*), void*);
hsa_status_t rocprofiler_queue_create_profiled(hsa_agent_t, uint32_t, hsa_queue_type32_t,
                                               void (*)(hsa_status_t, hsa_queue_t*, void*), void*, uint32_t,
                                               uint32_t, hsa_queue_t**);
hsa_status_t rocprofiler_pool_release(rocprofiler_pool_entry_t*);
hsa_status_t rocprofiler_pool_iterate(rocprofiler_pool_t*, hsa_status_t (*)(rocprofiler_pool_entry_t*, void*), void*);
hsa_status_t rocprofiler_set_hsa_callbacks(const rocprofiler_hsa_callbacks_t, void*);

#ifdef __cplusplus
}
#endif

#endif
