// backlog CALLS [stuck]
//
// Makes so many calls, and exits with its session active. The buffer's callback is slow: its first call
// lasts until the calls have stopped, or with "stuck", until all are made. An exit handler which that
// registers, as a static variable would, prints how many had been made by then, and how many came.

#include <rocprofiler/v2/rocprofiler.h>
#include <stdatomic.h>
#include <unistd.h>

#include "common.h"

static atomic_long made, piled_up, delivered;
static long calls;
static int is_stuck;

static void print(void) { printf("{\"piled_up\":%ld,\"delivered\":%ld}\n", piled_up, delivered); }

static void on_records(const rocprofiler_record_header_t* record, const rocprofiler_record_header_t* end,
                       rocprofiler_session_id_t session, rocprofiler_buffer_id_t buffer) {
    if (!delivered) {
        while (piled_up != made || (is_stuck && made < calls)) {
            piled_up = made;
            usleep(200000);
        }
        atexit(print);
    }
    for (; record < end; delivered++) OK(rocprofiler_next_record(record, &record, session, buffer));
}

int main(int argc, char** argv) {
    rocprofiler_tracer_activity_domain_t hip = ACTIVITY_DOMAIN_HIP_API;
    const char* wanted = "hipGetDevice";
    rocprofiler_filter_property_t only = {ROCPROFILER_FILTER_HIP_TRACER_API_FUNCTIONS, {&wanted}, 1};
    rocprofiler_session_id_t session;
    calls = atol(argv[1]);
    is_stuck = argc > 2;
    OK(rocprofiler_initialize());
    OK(rocprofiler_create_ready_session(ROCPROFILER_NONE_REPLAY_MODE, ROCPROFILER_API_TRACE,
                                        (rocprofiler_filter_data_t){&hip}, 1, 1 << 16, on_records, &session, only, NULL));
    OK(rocprofiler_start_session(session));
    for (; made < calls; made++) query();
}
