// A preloaded library that has HSA answer, with success, times that can't be true.
//
// Of every four kernels or copies that it is asked about, one has zeroes, one is reversed, one is
// an hour in the future, and one is left alone.

#include "tables.h"

#include <hsa/hsa_ext_amd.h>
#include <stdatomic.h>

static __typeof__(hsa_amd_profiling_get_dispatch_time) *real_dispatch_time;
static __typeof__(hsa_amd_profiling_get_async_copy_time) *real_copy_time;

static void spoil(atomic_int *asked, uint64_t *start, uint64_t *end) {
    const uint64_t HOUR = 3600000000000, true_start = *start;
    switch ((*asked)++ % 4) {
        case 0: *start = *end = 0; break;
        case 1: *start = *end, *end = true_start; break;
        case 2: *start += HOUR, *end += HOUR; break;
    }
}

static hsa_status_t dispatch_time(hsa_agent_t agent, hsa_signal_t signal,
                                  hsa_amd_profiling_dispatch_time_t *time) {
    static atomic_int asked;
    hsa_status_t status = real_dispatch_time(agent, signal, time);
    spoil(&asked, &time->start, &time->end);
    return status;
}

static hsa_status_t copy_time(hsa_signal_t signal, hsa_amd_profiling_async_copy_time_t *time) {
    static atomic_int asked;
    hsa_status_t status = real_copy_time(signal, time);
    spoil(&asked, &time->start, &time->end);
    return status;
}

enum { AMD = 3, DISPATCH_TIME = 2 + 4, COPY_TIME = 2 + 5 };

hsa_status_t hsa_init(void) {
    if (!real_dispatch_time) {
        void **amd = hsa_root_table()[AMD];
        real_dispatch_time = amd[DISPATCH_TIME];
        real_copy_time = amd[COPY_TIME];
        amd[DISPATCH_TIME] = dispatch_time;
        amd[COPY_TIME] = copy_time;
    }
    __typeof__(hsa_init) *real = function("libhsa-runtime64.so", "hsa_init");
    return real();
}
