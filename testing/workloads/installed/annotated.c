// Calls all of ROCTx through the installed headers, and checks each result. It is C++ too.

#include <assert.h>
#include <pthread.h>
#include <rocprofiler-sdk-roctx/roctx.h>
#include <roctracer/roctx.h>
#include <sys/syscall.h>
#include <unistd.h>

static void* elsewhere(void* range) {
    roctx_thread_id_t tid;
    assert(roctxGetThreadId(&tid) == 0 && (long)tid == syscall(SYS_gettid) && (long)tid != getpid());
    assert(roctxRangePop() == -1);
    assert(roctxRangePush("thread") == 0 && roctxRangePop() == 0);
    roctxRangeStop(*(roctx_range_id_t*)range);
    return NULL;
}

int main(void) {
    assert(roctx_version_major() == ROCTX_VERSION_MAJOR && roctx_version_minor() == ROCTX_VERSION_MINOR);
    assert(roctxRangePop() == -1 && roctxRangePop() == -1);
    assert(roctxRangePush("outer") == 0 && roctxRangePush("inner") == 1);
    roctxMark("mark");
    roctx_range_id_t first = roctxRangeStart("first"), second = roctxRangeStart("second");
    assert(first == 1 && second == 2);
    roctxRangeStop(second);

    pthread_t thread;
    assert(pthread_create(&thread, NULL, elsewhere, &first) == 0 && pthread_join(thread, NULL) == 0);
    assert(roctxRangePop() == 1 && roctxRangePop() == 0 && roctxRangePop() == -1);

    assert(roctxNameOsThread("main") == 0 && roctxNameHipDevice("gpu", 0) == 0);
    assert(roctxNameHsaAgent("agent", NULL) == 0 && roctxNameHipStream("stream", NULL) == 0);
    assert(roctxGetThreadId(NULL) != 0);

    assert(roctxProfilerPause(0) == 0);
    roctxMark(NULL);
    assert(roctxRangePush(NULL) == 0 && roctxRangePop() == 0);
    assert(roctxProfilerResume(0) == 0);
}
