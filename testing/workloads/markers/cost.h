// Times a piece of work against its yardstick, two calls of clock_gettime.
#pragma once

#include <stdio.h>

#include "../clock.h"

// Prints the nanoseconds that each takes, as JSON. They take turns, since a shared machine's speed
// drifts. A turn of work is long enough to fill a ring many times, and is timed by the wall clock,
// so that waiting for the recorder counts.
#define PRINT_COST(count, work)                                                  \
    do {                                                                         \
        enum { READINGS = 100000, WORKS = 500000 };                              \
        long turns = (count) / WORKS, reading = 0, working = 0;                  \
        work;                                                                    \
        for (long round = 0; round < turns; round++) {                           \
            long start = now();                                                  \
            for (long i = 0; i < READINGS; i++) now(), now();                    \
            long middle = now();                                                 \
            for (long i = 0; i < WORKS; i++) work;                               \
            working += now() - middle;                                           \
            reading += middle - start;                                           \
        }                                                                        \
        printf("{\"clock\": %.2f, \"work\": %.2f}\n", 1.0 * reading / turns / READINGS, \
               1.0 * working / turns / WORKS);                                   \
    } while (0)
