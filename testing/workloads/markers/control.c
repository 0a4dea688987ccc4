// Uses the functions that only librocprofiler-sdk-roctx has. What is named "seen" is to be recorded,
// and what is named "hidden" is not.

#define _GNU_SOURCE
#include <assert.h>
#include <pthread.h>
#include <unistd.h>

#include "roctx.h"

static void* mark(void* name) {
    roctxMarkA(name);
    return NULL;
}

static void mark_on_another_thread(const char* name) {
    pthread_t thread;
    pthread_create(&thread, NULL, mark, (void*)name);
    pthread_join(thread, NULL);
}

int main(void) {
    uint64_t tid;
    assert(roctxGetThreadId(&tid) == 0 && tid == (uint64_t)gettid());
    assert(roctxGetThreadId(NULL) != 0);
    assert(roctxNameOsThread("the main thread") == 0);
    assert(roctxNameHipStream("the default stream", NULL) == 0);
    assert(roctxNameHipDevice("no such GPU", 0) == 0);
    assert(roctxNameHsaAgent("no such agent", NULL) == 0);

    roctxRangePushA("seen across a pause");
    assert(roctxProfilerPause(0) == 0);
    assert(roctxRangePop() == 0);
    assert(roctxRangePushA("hidden across a resume") == 0);
    mark_on_another_thread("hidden everywhere");
    assert(roctxProfilerResume(0) == 0);
    roctxMarkA("seen after a resume");
    assert(roctxRangePop() == 0);

    roctxProfilerPause(tid);
    roctxMarkA("hidden on one thread");
    mark_on_another_thread("seen on the others");
    roctxProfilerResume(tid);
    roctxMarkA("seen at last");
}
