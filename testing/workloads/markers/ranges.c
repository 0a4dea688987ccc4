// Uses the five functions that both ROCTx libraries have, and checks what they give. Prints the
// times, by CLOCK_BOOTTIME, just outside and just inside each edge of the range "timed".

#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "../clock.h"
#include "roctx.h"

static void* stop_elsewhere(void* id) {
    assert(roctxRangePushA("worker") == 0);
    roctxRangeStop(*(uint64_t*)id);
    assert(roctxRangePop() == 0);
    assert(roctxRangePushA("left open") == 0);
    return NULL;
}

int main(void) {
    assert(roctxRangePop() == -1);
    assert(roctxRangePushA("outer") == 0);
    uint64_t id = roctxRangeStartA("handed over");
    assert(id == 1);

    // One buffer holds each name in turn.
    char name[16];
    for (int i = 0; i < 3; i++) {
        snprintf(name, sizeof name, "inner %d", i);
        assert(roctxRangePushA(name) == 1);
        roctxMarkA("mark");
        assert(roctxRangePop() == 1);
    }

    pthread_t thread;
    pthread_create(&thread, NULL, stop_elsewhere, &id);
    pthread_join(thread, NULL);
    assert(roctxRangePop() == 0);

    long times[4];
    times[0] = now();
    roctxRangePushA("timed");
    times[1] = now();
    usleep(50000);
    times[2] = now();
    roctxRangePop();
    times[3] = now();
    printf("[%ld, %ld, %ld, %ld]\n", times[0], times[1], times[2], times[3]);
}
