// A tool for ROCP_TOOL_LIB, which opens a context for each kernel, and prints its times as JSON.

#include <rocprofiler/rocprofiler.h>

#include "common.h"

static bool on_end(rocprofiler_group_t group, void* kept) {
    rocprofiler_callback_data_t* data = kept;
    const rocprofiler_dispatch_record_t* times = data->record;
    TRUE(times->dispatch < times->end && times->end < times->complete && data->kernel_code);
    printf("{\"kernel\":\"%s\",\"facts\":[%u,%u,%lu,%lu]}\n", data->kernel_name, data->agent_index,
           data->packet->grid_size_x, times->begin, times->end);
    OK(rocprofiler_close(group.context));
    free(kept);
    return false;
}

static hsa_status_t on_dispatch(const rocprofiler_callback_data_t* data, void* unused, rocprofiler_group_t* group) {
    (void)unused;
    rocprofiler_t* context;
    rocprofiler_properties_t properties = {.handler = on_end};
    properties.handler_arg = memcpy(malloc(sizeof *data), data, sizeof *data);
    OK(rocprofiler_open(data->agent, NULL, 0, &context, 0, &properties));
    return rocprofiler_get_group(context, 0, group);
}

static hsa_status_t on_queue(hsa_queue_t* queue, void* unused) {
    (void)unused;
    printf("{\"queue\":%u}\n", queue->size);
    return HSA_STATUS_SUCCESS;
}

void OnLoadToolProp(rocprofiler_settings_t* settings) {
    settings->timestamp_on = 1;
    OK(rocprofiler_set_queue_callbacks((rocprofiler_queue_callbacks_t){on_dispatch, on_queue, NULL}, NULL));
}

void OnUnloadTool(void) {
    OK(rocprofiler_remove_queue_callbacks());
    puts("{\"unloaded\":true}");
}
