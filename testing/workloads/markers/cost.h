// Times a piece of work against its yardstick, two calls of clock_gettime.
#pragma once

#include <stdio.h>
#include <time.h>

static inline long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_BOOTTIME, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

// Prints the nanoseconds that each takes, as JSON. The work runs without a break, by the wall
// clock, so that waiting for the recorder counts.
#define PRINT_COST(count, work)                                            \
    do {                                                                   \
        enum { READINGS = 2000000 };                                       \
        work;                                                              \
        long start = now();                                                \
        for (long i = 0; i < READINGS; i++) now(), now();                  \
        long middle = now();                                               \
        for (long i = 0, all = (count); i < all; i++) { work; }            \
        long end = now();                                                  \
        printf("{\"clock\": %.2f, \"work\": %.2f}\n",                      \
               (double)(middle - start) / READINGS, (double)(end - middle) / (count)); \
    } while (0)
