// device NAME...
//
// Lists counters and counts a whole GPU through version 2, and prints what it finds as JSON.

#include <rocprofiler/v2/rocprofiler.h>

#include "common.h"

static int print(rocprofiler_counter_info_t counter, const char* gpu, uint32_t index) {
    return printf("{\"listed\":\"%s\",\"facts\":[\"%s\",%u,\"%s\",%u,%u]}\n", counter.name, gpu, index,
                  counter.block_name ? counter.block_name : "", counter.instances_count, counter.block_counters);
}

int main(int argc, const char** argv) {
    launch(1, 1000);
    finish();
    OK(rocprofiler_initialize());
    OK(rocprofiler_iterate_counters(print));
    rocprofiler_session_id_t session;
    OK(rocprofiler_device_profiling_session_create(argv + 1, argc - 1, &session, 0, 1));
    OK(rocprofiler_device_profiling_session_start(session));
    for (int width = 3; width <= 4; width++) {
        launch(1, width);
        finish();
        rocprofiler_device_profile_metric_t metrics[argc];
        OK(rocprofiler_device_profiling_session_poll(session, metrics));
        printf("{\"step\":\"poll %d\",\"values\":[", width);
        for (int i = 0; i < argc - 1; i++) {
            TRUE(!strcmp(metrics[i].metric_name, argv[i + 1]));
            printf("%s%.17e", i ? "," : "", metrics[i].value.value);
        }
        puts("]}");
    }
    OK(rocprofiler_device_profiling_session_stop(session));
    OK(rocprofiler_device_profiling_session_destroy(session));
}
