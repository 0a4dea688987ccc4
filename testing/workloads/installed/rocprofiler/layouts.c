// The sizes and offsets that programs built with AMD's headers rely on, for either version.

#include <rocprofiler.h>

#define SIZE(type, bytes) _Static_assert(sizeof(rocprofiler_##type##_t) == bytes, #type);
#define AT(type, member, offset) _Static_assert(offsetof(rocprofiler_##type##_t, member) == offset, #member);

#if ROCPROFILER_VERSION_MAJOR == 8
SIZE(data, 32) AT(data, result_int64, 8) AT(data, result_bytes.copy, 24)
SIZE(feature, 72) AT(feature, name, 8) AT(feature, parameters, 24) AT(feature, data, 40)
SIZE(group, 32) AT(group, features, 8) AT(group, feature_count, 16) AT(group, context, 24)
SIZE(properties, 32) AT(properties, queue_depth, 8) AT(properties, handler, 16) AT(properties, handler_arg, 24)
SIZE(info_data, 56) AT(info_data, kind, 4) AT(info_data, metric.name, 8) AT(info_data, metric.instances, 16)
AT(info_data, metric.expr, 24) AT(info_data, metric.description, 32) AT(info_data, metric.block_name, 40)
SIZE(dispatch_record, 32) AT(dispatch_record, begin, 8) AT(dispatch_record, end, 16)
SIZE(callback_data, 96) AT(callback_data, queue, 16) AT(callback_data, queue_id, 32) AT(callback_data, packet, 48)
AT(callback_data, kernel_name, 56) AT(callback_data, kernel_code, 72) AT(callback_data, record, 88)
SIZE(queue_callbacks, 24) AT(queue_callbacks, create, 8) AT(queue_callbacks, destroy, 16)
SIZE(pool_entry, 16) AT(pool_entry, payload, 8)
SIZE(pool_properties, 24) AT(pool_properties, payload_bytes, 4) AT(pool_properties, handler, 8)
SIZE(settings, 56) AT(settings, timeout, 24) AT(settings, timestamp_on, 32)
SIZE(info_query, 8) SIZE(hsa_callbacks, 48) SIZE(hsa_callback_data, 72)
#else
SIZE(record_header, 16) AT(record_header, id, 8)
SIZE(kernel_properties, 72) AT(kernel_properties, lds_size, 16) AT(kernel_properties, wave_size, 56)
SIZE(record_profiler, 176) AT(record_profiler, kernel_id, 16) AT(record_profiler, timestamps, 40)
AT(record_profiler, counters, 56) AT(record_profiler, kernel_properties, 80) AT(record_profiler, thread_id, 152)
AT(record_profiler, correlation_id, 168)
SIZE(record_tracer, 96) AT(record_tracer, domain, 24) AT(record_tracer, operation_id, 28)
AT(record_tracer, api_data, 32) AT(record_tracer, timestamps, 48) AT(record_tracer, thread_id, 80)
AT(record_tracer, phase, 84) AT(record_tracer, name, 88)
SIZE(filter_data, 32) SIZE(filter_property, 24) AT(filter_property, data_count, 16)
SIZE(buffer_property, 16) AT(buffer_property, value, 8)
SIZE(counter_info, 48) AT(counter_info, expression, 16) AT(counter_info, block_name, 32)
SIZE(device_profile_metric, 72) AT(device_profile_metric, value, 64)
SIZE(record_pc_sample, 56) SIZE(record_counters_sampler, 40) SIZE(codeobj_symbols, 24)
#endif
