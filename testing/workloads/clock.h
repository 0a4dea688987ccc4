#pragma once

#include <time.h>

// Nanoseconds of the clock that traces use.
static inline long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_BOOTTIME, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}
