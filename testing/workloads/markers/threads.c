// threads PAIRS THREADS
//
// Each thread pushes and pops so many ranges. Prints the mean CPU time and wall time of a pair.

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "../clock.h"
#include "roctx.h"

static long pairs;
static _Atomic long cpu, wall;

static void* emit(void* nothing) {
    long start = now();
    for (long i = 0; i < pairs; i++) roctxRangePushA("forward"), roctxRangePop();
    wall += now() - start;
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    cpu += used.tv_sec * 1000000000 + used.tv_nsec;
    return nothing;
}

int main(int, char** argv) {
    int count = atoi(argv[2]);
    pthread_t threads[count];
    pairs = atol(argv[1]);
    for (int i = 0; i < count; i++) pthread_create(&threads[i], NULL, emit, NULL);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
    printf("{\"cpu\": %.2f, \"wall\": %.2f}\n", 1.0 * cpu / count / pairs, 1.0 * wall / count / pairs);
}
