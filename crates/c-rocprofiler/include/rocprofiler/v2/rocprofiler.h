/* Traces and whole-GPU counters of AMD's GPUs, for a program that profiles itself. This header is
 * wavetap's.
 *
 * Link with -lrocprofiler64v2: the library has to be there when HSA starts. It can't be used in one
 * source file with version 1. A function that is marked as not supported returns
 * ROCPROFILER_STATUS_ERROR_NOT_IMPLEMENTED. */

#ifndef WAVETAP_ROCPROFILER_V2_H
#define WAVETAP_ROCPROFILER_V2_H

#include <stddef.h>
#include <stdint.h>

#define ROCPROFILER_VERSION_MAJOR 9
#define ROCPROFILER_VERSION_MINOR 0

/* Tools put these on functions of their own. */
#define ROCPROFILER_API
#define ROCPROFILER_EXPORT __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* rocprofiler_error_str says what each means. The cause of a plain ERROR is on standard error. */
typedef enum {
    ROCPROFILER_STATUS_SUCCESS = 0,
    ROCPROFILER_STATUS_ERROR = -1,
    ROCPROFILER_STATUS_ERROR_ALREADY_INITIALIZED = -2,
    ROCPROFILER_STATUS_ERROR_NOT_INITIALIZED = -3,
    ROCPROFILER_STATUS_ERROR_SESSION_MISSING_BUFFER = -4,
    ROCPROFILER_STATUS_ERROR_TIMESTAMP_NOT_APPLICABLE = -5,
    ROCPROFILER_STATUS_ERROR_AGENT_NOT_FOUND = -6,
    ROCPROFILER_STATUS_ERROR_AGENT_INFORMATION_MISSING = -7,
    ROCPROFILER_STATUS_ERROR_QUEUE_NOT_FOUND = -8,
    ROCPROFILER_STATUS_ERROR_QUEUE_INFORMATION_MISSING = -9,
    ROCPROFILER_STATUS_ERROR_KERNEL_NOT_FOUND = -10,
    ROCPROFILER_STATUS_ERROR_KERNEL_INFORMATION_MISSING = -11,
    ROCPROFILER_STATUS_ERROR_COUNTER_NOT_FOUND = -12,
    ROCPROFILER_STATUS_ERROR_COUNTER_INFORMATION_MISSING = -13,
    ROCPROFILER_STATUS_ERROR_TRACER_API_DATA_NOT_FOUND = -14,
    ROCPROFILER_STATUS_ERROR_TRACER_API_DATA_INFORMATION_MISSING = -15,
    ROCPROFILER_STATUS_ERROR_INCORRECT_DOMAIN = -16,
    ROCPROFILER_STATUS_ERROR_SESSION_NOT_FOUND = -17,
    ROCPROFILER_STATUS_ERROR_CORRUPTED_SESSION_BUFFER = -18,
    ROCPROFILER_STATUS_ERROR_RECORD_CORRUPTED = -19,
    ROCPROFILER_STATUS_ERROR_INCORRECT_REPLAY_MODE = -20,
    ROCPROFILER_STATUS_ERROR_SESSION_MISSING_FILTER = -21,
    ROCPROFILER_STATUS_ERROR_INCORRECT_SIZE = -22,
    ROCPROFILER_STATUS_ERROR_INCORRECT_FLUSH_INTERVAL = -23,
    ROCPROFILER_STATUS_ERROR_SESSION_FILTER_DATA_MISMATCH = -24,
    ROCPROFILER_STATUS_ERROR_FILTER_DATA_CORRUPTED = -25,
    ROCPROFILER_STATUS_ERROR_CORRUPTED_LABEL_DATA = -26,
    ROCPROFILER_STATUS_ERROR_RANGE_STACK_IS_EMPTY = -27,
    ROCPROFILER_STATUS_ERROR_PASS_NOT_STARTED = -28,
    ROCPROFILER_STATUS_ERROR_HAS_ACTIVE_SESSION = -29,
    ROCPROFILER_STATUS_ERROR_SESSION_NOT_ACTIVE = -30,
    ROCPROFILER_STATUS_ERROR_FILTER_NOT_FOUND = -31,
    ROCPROFILER_STATUS_ERROR_BUFFER_NOT_FOUND = -32,
    ROCPROFILER_STATUS_ERROR_FILTER_NOT_SUPPORTED = -33,
    ROCPROFILER_STATUS_ERROR_INVALID_ARGUMENTS = -34,
    ROCPROFILER_STATUS_ERROR_INVALID_OPERATION_ID = -35,
    ROCPROFILER_STATUS_ERROR_INVALID_DOMAIN_ID = -36,
    ROCPROFILER_STATUS_ERROR_NOT_IMPLEMENTED = -37,
    ROCPROFILER_STATUS_ERROR_MISMATCHED_EXTERNAL_CORRELATION_ID = -38
} rocprofiler_status_t;

typedef struct { uint64_t handle; } rocprofiler_session_id_t;
typedef struct { uint64_t handle; } rocprofiler_record_id_t;
typedef struct { uint64_t handle; } rocprofiler_agent_id_t; /* A node of the driver's topology. */
typedef struct { uint64_t handle; } rocprofiler_queue_id_t;
typedef struct { uint64_t handle; } rocprofiler_kernel_id_t;
typedef struct { uint64_t handle; } rocprofiler_counter_id_t;
typedef struct { uint64_t value; } rocprofiler_buffer_id_t;
typedef struct { uint64_t value; } rocprofiler_filter_id_t;
typedef struct { uint32_t value; } rocprofiler_thread_id_t;
typedef struct { uint64_t value; } rocprofiler_queue_index_t;
typedef struct { uint64_t value; } rocprofiler_correlation_id_t;
typedef struct { uint64_t value; } rocprofiler_tracer_activity_correlation_id_t;
typedef struct { uint32_t id; } rocprofiler_tracer_operation_id_t;
typedef struct { uint64_t id; } rocprofiler_tracer_external_id_t;
typedef struct { uint64_t value; } rocprofiler_timestamp_t; /* Nanoseconds of CLOCK_BOOTTIME. */

uint32_t rocprofiler_version_major(void);
uint32_t rocprofiler_version_minor(void);
const char* rocprofiler_error_str(rocprofiler_status_t status);
rocprofiler_status_t rocprofiler_get_timestamp(rocprofiler_timestamp_t* now);

/* This comes before sessions and queries. Finalizing destroys the sessions that are left. */
rocprofiler_status_t rocprofiler_initialize(void);
rocprofiler_status_t rocprofiler_finalize(void);

/* ---- Records ---- */

/* Only the first two are ever written. */
typedef enum {
    ROCPROFILER_PROFILER_RECORD = 0,
    ROCPROFILER_TRACER_RECORD = 1,
    ROCPROFILER_ATT_TRACER_RECORD = 2,
    ROCPROFILER_PC_SAMPLING_RECORD = 3,
    ROCPROFILER_SPM_RECORD = 4,
    ROCPROFILER_COUNTERS_SAMPLER_RECORD = 5
} rocprofiler_record_kind_t;

typedef struct {
    rocprofiler_record_kind_t kind;
    rocprofiler_record_id_t id;
} rocprofiler_record_header_t;

typedef struct {
    rocprofiler_timestamp_t begin, end;
} rocprofiler_record_header_timestamp_t;

/* The first two are in work-items, over all dimensions. */
typedef struct {
    uint64_t grid_size, workgroup_size, lds_size, scratch_size;
    uint64_t arch_vgpr_count, accum_vgpr_count, sgpr_count, wave_size, signal_handle;
} rocprofiler_kernel_properties_t;

typedef struct { double value; } rocprofiler_record_counter_value_t;
typedef struct { uint64_t value; } rocprofiler_record_counters_instances_count_t;

typedef struct {
    rocprofiler_counter_id_t counter_handler;
    rocprofiler_record_counter_value_t value;
} rocprofiler_record_counter_instance_t;

/* A kernel. It has no counters. Its correlation is that of the HIP call that launched it, if HIP's
 * calls or operations are traced. */
typedef struct {
    rocprofiler_record_header_t header;
    rocprofiler_kernel_id_t kernel_id;
    rocprofiler_agent_id_t gpu_id;
    rocprofiler_queue_id_t queue_id;
    rocprofiler_record_header_timestamp_t timestamps;
    const rocprofiler_record_counter_instance_t* counters;
    rocprofiler_record_counters_instances_count_t counters_count;
    uint32_t xcc_index;
    rocprofiler_kernel_properties_t kernel_properties;
    rocprofiler_thread_id_t thread_id;
    rocprofiler_queue_index_t queue_idx;
    rocprofiler_correlation_id_t correlation_id;
} rocprofiler_record_profiler_t;

/* KFD_API, EXT_API and HSA_EVT can't be traced. */
typedef enum {
    ACTIVITY_DOMAIN_HSA_API = 0,
    ACTIVITY_DOMAIN_HSA_OPS = 1, /* Copies. */
    ACTIVITY_DOMAIN_HIP_OPS = 2, /* Kernels and copies. */
    ACTIVITY_DOMAIN_HIP_API = 3,
    ACTIVITY_DOMAIN_KFD_API = 4,
    ACTIVITY_DOMAIN_EXT_API = 5,
    ACTIVITY_DOMAIN_ROCTX = 6,
    ACTIVITY_DOMAIN_HSA_EVT = 7,
    ACTIVITY_DOMAIN_NUMBER
} rocprofiler_tracer_activity_domain_t;

/* A record in a buffer has no phase. */
typedef enum {
    ROCPROFILER_PHASE_NONE = 0,
    ROCPROFILER_PHASE_ENTER = 1,
    ROCPROFILER_PHASE_EXIT = 2
} rocprofiler_api_tracing_phase_t;

/* A call's arguments, during a rocprofiler_sync_callback_t. It is null elsewhere, and for HSA. */
typedef struct {
    union {
        const struct hip_api_data_s* hip;
        const struct hsa_api_data_s* hsa;
        const struct roctx_api_data_s* roctx;
    };
} rocprofiler_tracer_api_data_t;

/* A call or an operation. `name` is a kernel's mangled name, a marker's message, or null.
 * `external_id` is that of a ROCTx range. */
typedef struct {
    rocprofiler_record_header_t header;
    rocprofiler_tracer_external_id_t external_id;
    rocprofiler_tracer_activity_domain_t domain;
    rocprofiler_tracer_operation_id_t operation_id;
    rocprofiler_tracer_api_data_t api_data;
    rocprofiler_tracer_activity_correlation_id_t correlation_id;
    rocprofiler_record_header_timestamp_t timestamps;
    rocprofiler_agent_id_t agent_id;
    rocprofiler_queue_id_t queue_id;
    rocprofiler_thread_id_t thread_id;
    rocprofiler_api_tracing_phase_t phase;
    const char* name;
} rocprofiler_record_tracer_t;

/* ---- Queries. Each gives a text that lasts for ever, or its length. ---- */

typedef enum { ROCPROFILER_CPU_AGENT = 0, ROCPROFILER_GPU_AGENT = 1 } rocprofiler_agent_type_t;

/* Such as "gfx942", and "GPU" or "CPU". */
typedef enum { ROCPROFILER_AGENT_NAME = 0, ROCPROFILER_AGENT_TYPE = 1 } rocprofiler_agent_info_kind_t;

/* In packets, in decimal. */
typedef enum { ROCPROFILER_QUEUE_SIZE = 0 } rocprofiler_queue_info_kind_t;

/* Mangled. */
typedef enum { ROCPROFILER_KERNEL_NAME = 0 } rocprofiler_kernel_info_kind_t;

rocprofiler_status_t rocprofiler_query_agent_info(rocprofiler_agent_info_kind_t, rocprofiler_agent_id_t, const char**);
rocprofiler_status_t rocprofiler_query_agent_info_size(rocprofiler_agent_info_kind_t, rocprofiler_agent_id_t, size_t*);
rocprofiler_status_t rocprofiler_query_queue_info(rocprofiler_queue_info_kind_t, rocprofiler_queue_id_t, const char**);
rocprofiler_status_t rocprofiler_query_queue_info_size(rocprofiler_queue_info_kind_t, rocprofiler_queue_id_t, size_t*);
rocprofiler_status_t rocprofiler_query_kernel_info(rocprofiler_kernel_info_kind_t, rocprofiler_kernel_id_t,
                                                   const char**);
rocprofiler_status_t rocprofiler_query_kernel_info_size(rocprofiler_kernel_info_kind_t, rocprofiler_kernel_id_t,
                                                        size_t*);

/* From an operation's number to its name, and back. */
rocprofiler_status_t rocprofiler_query_tracer_operation_name(rocprofiler_tracer_activity_domain_t domain,
                                                             rocprofiler_tracer_operation_id_t id, const char** name);
rocprofiler_status_t rocprofiler_tracer_operation_id(rocprofiler_tracer_activity_domain_t domain, const char* name,
                                                     rocprofiler_tracer_operation_id_t* id);

/* ---- Sessions. Add a buffer and a filter, join them, and start. One is active at a time. ---- */

typedef enum { ROCPROFILER_NONE_REPLAY_MODE = -1 } rocprofiler_replay_mode_t;

rocprofiler_status_t rocprofiler_create_session(rocprofiler_replay_mode_t mode, rocprofiler_session_id_t* session);
rocprofiler_status_t rocprofiler_start_session(rocprofiler_session_id_t session);

/* Waits for the session's kernels and copies. It can be started again. */
rocprofiler_status_t rocprofiler_terminate_session(rocprofiler_session_id_t session);

/* Terminates it if need be, and flushes its buffers. */
rocprofiler_status_t rocprofiler_destroy_session(rocprofiler_session_id_t session);

/* ---- Buffers ---- */

/* Called on a thread of the library's when a buffer is full, and on the caller's when it is flushed.
 * Step from `begin` to `end` with rocprofiler_next_record. The records last until it returns. */
typedef void (*rocprofiler_buffer_callback_t)(const rocprofiler_record_header_t* begin,
                                              const rocprofiler_record_header_t* end,
                                              rocprofiler_session_id_t session, rocprofiler_buffer_id_t buffer);

/* In milliseconds. */
typedef enum { ROCPROFILER_BUFFER_PROPERTY_KIND_INTERVAL_FLUSH = 0 } rocprofiler_buffer_property_kind_t;

typedef struct {
    rocprofiler_buffer_property_kind_t kind;
    uint64_t value;
} rocprofiler_buffer_property_t;

/* Every record takes the bytes of a rocprofiler_record_profiler_t. */
rocprofiler_status_t rocprofiler_create_buffer(rocprofiler_session_id_t session, rocprofiler_buffer_callback_t callback,
                                               size_t bytes, rocprofiler_buffer_id_t* buffer);
rocprofiler_status_t rocprofiler_set_buffer_properties(rocprofiler_session_id_t session, rocprofiler_buffer_id_t buffer,
                                                       rocprofiler_buffer_property_t* properties, uint32_t count);
rocprofiler_status_t rocprofiler_next_record(const rocprofiler_record_header_t* record,
                                             const rocprofiler_record_header_t** next,
                                             rocprofiler_session_id_t session, rocprofiler_buffer_id_t buffer);

/* Both give the callback all that has ended. */
rocprofiler_status_t rocprofiler_flush_data(rocprofiler_session_id_t session, rocprofiler_buffer_id_t buffer);
rocprofiler_status_t rocprofiler_destroy_buffer(rocprofiler_session_id_t session, rocprofiler_buffer_id_t buffer);

/* ---- Filters. Those of an active session can't be changed. ---- */

/* Only DISPATCH_TIMESTAMPS_COLLECTION and API_TRACE are supported. */
typedef enum {
    ROCPROFILER_DISPATCH_TIMESTAMPS_COLLECTION = 1,
    ROCPROFILER_COUNTERS_COLLECTION = 2,
    ROCPROFILER_PC_SAMPLING_COLLECTION = 3,
    ROCPROFILER_ATT_TRACE_COLLECTION = 4,
    ROCPROFILER_SPM_COLLECTION = 5,
    ROCPROFILER_API_TRACE = 6,
    ROCPROFILER_COUNTERS_SAMPLER = 7
} rocprofiler_filter_kind_t;

/* Only the first two are supported. */
typedef enum {
    ROCPROFILER_FILTER_HSA_TRACER_API_FUNCTIONS = 1,
    ROCPROFILER_FILTER_HIP_TRACER_API_FUNCTIONS = 2,
    ROCPROFILER_FILTER_GPU_NAME = 3,
    ROCPROFILER_FILTER_RANGE = 4,
    ROCPROFILER_FILTER_KERNEL_NAMES = 5,
    ROCPROFILER_FILTER_DISPATCH_IDS = 6
} rocprofiler_filter_property_kind_t;

typedef const char* rocprofiler_hip_function_name_t;
typedef const char* rocprofiler_hsa_function_name_t;

/* Keeps only the calls of the functions that it names. With a count of 0 it keeps everything. */
typedef struct {
    rocprofiler_filter_property_kind_t kind;
    union {
        const char** name_regex;
        rocprofiler_hip_function_name_t* hip_functions_names;
        rocprofiler_hsa_function_name_t* hsa_functions_names;
        uint32_t range[2];
        struct { uint64_t start, end; }* dispatch_ids;
    };
    uint64_t data_count;
} rocprofiler_filter_property_t;

typedef enum {
    ROCPROFILER_COUNTERS_SAMPLER_PCIE_COUNTERS = 0,
    ROCPROFILER_COUNTERS_SAMPLER_XGMI_COUNTERS = 1
} rocprofiler_counters_sampler_counter_type_t;

typedef struct {
    char* name;
    rocprofiler_counters_sampler_counter_type_t type;
} rocprofiler_counters_sampler_counter_input_t;

typedef struct {
    rocprofiler_counters_sampler_counter_input_t* counters;
    int counters_num;
    uint32_t sampling_rate, sampling_duration, initial_delay;
    int gpu_agent_index;
} rocprofiler_counters_sampler_parameters_t;

/* API_TRACE takes `trace_apis`. The others are for kinds of filter that are not supported. */
typedef union {
    rocprofiler_tracer_activity_domain_t* trace_apis;
    const char** counters_names;
    struct rocprofiler_att_parameter_s* att_parameters;
    struct rocprofiler_spm_parameter_s* spm_parameters;
    rocprofiler_counters_sampler_parameters_t counters_sampler_parameters;
} rocprofiler_filter_data_t;

/* Called on the calling thread as each call begins and ends, in place of a record in the buffer.
 * Calls that callbacks make are not traced. */
typedef void (*rocprofiler_sync_callback_t)(rocprofiler_record_tracer_t record, rocprofiler_session_id_t session);

rocprofiler_status_t rocprofiler_create_filter(rocprofiler_session_id_t session, rocprofiler_filter_kind_t kind,
                                               rocprofiler_filter_data_t data, uint64_t count,
                                               rocprofiler_filter_id_t* filter, rocprofiler_filter_property_t property);
rocprofiler_status_t rocprofiler_set_filter_buffer(rocprofiler_session_id_t session, rocprofiler_filter_id_t filter,
                                                   rocprofiler_buffer_id_t buffer);
rocprofiler_status_t rocprofiler_set_api_trace_sync_callback(rocprofiler_session_id_t session,
                                                             rocprofiler_filter_id_t filter,
                                                             rocprofiler_sync_callback_t callback);
rocprofiler_status_t rocprofiler_destroy_filter(rocprofiler_session_id_t session, rocprofiler_filter_id_t filter);

/* A session with one filter and its buffer. `on_call` may be null. */
rocprofiler_status_t rocprofiler_create_ready_session(rocprofiler_replay_mode_t mode, rocprofiler_filter_kind_t kind,
                                                      rocprofiler_filter_data_t data, uint64_t count, size_t bytes,
                                                      rocprofiler_buffer_callback_t on_records,
                                                      rocprofiler_session_id_t* session,
                                                      rocprofiler_filter_property_t property,
                                                      rocprofiler_sync_callback_t on_call);

/* ---- Counters of whole GPUs. These need HSA to have started. ---- */

/* The texts last for ever. A hardware counter has no expression, and a derived one no block. */
typedef struct {
    const char *name, *description, *expression;
    uint32_t instances_count;
    const char* block_name;
    uint32_t block_counters;
} rocprofiler_counter_info_t;

/* The result is ignored. */
typedef int (*rocprofiler_counters_info_callback_t)(rocprofiler_counter_info_t counter, const char* gpu_name,
                                                    uint32_t gpu_index);

rocprofiler_status_t rocprofiler_iterate_counters(rocprofiler_counters_info_callback_t callback);

typedef struct { double value; } rocprofiler_counter_value_t;

typedef struct {
    char metric_name[64];
    rocprofiler_counter_value_t value;
} rocprofiler_device_profile_metric_t;

/* The counters must fit in one pass. GPUs count from 0, in HSA's order. `cpu` is ignored. */
rocprofiler_status_t rocprofiler_device_profiling_session_create(const char** counters, uint64_t count,
                                                                 rocprofiler_session_id_t* session, int cpu, int gpu);
rocprofiler_status_t rocprofiler_device_profiling_session_start(rocprofiler_session_id_t session);

/* Writes one metric for each counter, with what has been counted since the start. */
rocprofiler_status_t rocprofiler_device_profiling_session_poll(rocprofiler_session_id_t session,
                                                               rocprofiler_device_profile_metric_t* metrics);
rocprofiler_status_t rocprofiler_device_profiling_session_stop(rocprofiler_session_id_t session);
rocprofiler_status_t rocprofiler_device_profiling_session_destroy(rocprofiler_session_id_t session);

/* ---- Not supported. These are here so that programs that mention them still build. ---- */

typedef enum {
    ROCPROFILER_COUNTER_NAME = 0,
    ROCPROFILER_COUNTER_BLOCK_ID = 2,
    ROCPROFILER_COUNTER_HIERARCHY_LEVEL = 3
} rocprofiler_counter_info_kind_t;

typedef struct { uint64_t value; } rocprofiler_kernel_dispatch_id_t;

typedef struct {
    rocprofiler_kernel_dispatch_id_t dispatch_id;
    union {
        rocprofiler_timestamp_t timestamp;
        uint64_t cycle;
    };
    uint64_t pc;
    uint32_t se;
    rocprofiler_agent_id_t gpu_id;
} rocprofiler_pc_sample_t;

typedef struct {
    rocprofiler_record_header_t header;
    rocprofiler_pc_sample_t pc_sample;
} rocprofiler_record_pc_sample_t;

typedef struct {
    rocprofiler_counters_sampler_counter_type_t type;
    rocprofiler_record_counter_value_t value;
} rocprofiler_counters_sampler_counter_output_t;

typedef struct {
    rocprofiler_record_header_t header;
    rocprofiler_agent_id_t gpu_id;
    rocprofiler_counters_sampler_counter_output_t* counters;
    uint32_t num_counters;
} rocprofiler_record_counters_sampler_t;

typedef enum {
    ROCPROFILER_CAPTURE_SYMBOLS_ONLY = 0,
    ROCPROFILER_CAPTURE_COPY_MEMORY = 1,
    ROCPROFILER_CAPTURE_COPY_FILE_AND_MEMORY = 2
} rocprofiler_codeobj_capture_mode_t;

typedef struct {
    const struct rocprofiler_intercepted_codeobj_s* symbols;
    uint64_t count, userdata;
} rocprofiler_codeobj_symbols_t;

rocprofiler_status_t rocprofiler_query_counter_info(rocprofiler_session_id_t, rocprofiler_counter_info_kind_t,
                                                    rocprofiler_counter_id_t, const char**);
rocprofiler_status_t rocprofiler_query_counter_info_size(rocprofiler_session_id_t, rocprofiler_counter_info_kind_t,
                                                         rocprofiler_counter_id_t, size_t*);
rocprofiler_status_t rocprofiler_codeobj_capture_create(rocprofiler_record_id_t*, rocprofiler_codeobj_capture_mode_t,
                                                        uint64_t);
rocprofiler_status_t rocprofiler_codeobj_capture_get(rocprofiler_record_id_t, rocprofiler_codeobj_symbols_t*);
rocprofiler_status_t rocprofiler_codeobj_capture_start(rocprofiler_record_id_t);
rocprofiler_status_t rocprofiler_codeobj_capture_stop(rocprofiler_record_id_t);
rocprofiler_status_t rocprofiler_codeobj_capture_free(rocprofiler_record_id_t);

#ifdef __cplusplus
}
#endif

#endif
