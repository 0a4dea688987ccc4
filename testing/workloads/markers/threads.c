// threads PAIRS THREADS [NAME_BYTES]
//
// Each thread pushes and pops so many ranges. When all are done, one makes a mark with a name of that
// length, if a length is given. Prints the mean CPU time and wall time of a pair, and the kilobytes of
// the process's peak memory and of its shared memory.

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../clock.h"
#include "roctx.h"

static long pairs;
static char* long_name;
static _Atomic long cpu, wall;
static pthread_barrier_t all;

static void* emit(void* nothing) {
    pthread_barrier_wait(&all);
    long start = now();
    for (long i = 0; i < pairs; i++) roctxRangePushA("forward"), roctxRangePop();
    wall += now() - start;
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    cpu += used.tv_sec * 1000000000 + used.tv_nsec;
    if (pthread_barrier_wait(&all) && long_name) roctxMarkA(long_name);
    return nothing;
}

static long kilobytes(const char* format) {
    char line[256];
    long found = 0;
    for (FILE* status = fopen("/proc/self/status", "r"); fgets(line, sizeof line, status);) sscanf(line, format, &found);
    return found;
}

int main(int argc, char** argv) {
    int count = atoi(argv[2]);
    pthread_t threads[count];
    pairs = atol(argv[1]);
    if (argc > 3) long_name = memset(calloc(atol(argv[3]) + 1, 1), 'x', atol(argv[3]));
    pthread_barrier_init(&all, NULL, count);
    for (int i = 0; i < count; i++) pthread_create(&threads[i], NULL, emit, NULL);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
    printf("{\"cpu\": %.2f, \"wall\": %.2f, \"peak\": %ld, \"shared\": %ld}\n", 1.0 * cpu / count / pairs,
           1.0 * wall / count / pairs, kilobytes("VmHWM: %ld"), kilobytes("RssShmem: %ld"));
}
