// A library whose constructor says "ready", and then takes its time. It aborts if a thread is started
// meanwhile. The program's own "ready" comes later, and is its second line.
#include <assert.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

// The folder of a process's threads has two links more than it has threads.
static int count_threads(void) {
    struct stat folder;
    assert(stat("/proc/self/task", &folder) == 0);
    return folder.st_nlink - 2;
}

__attribute__((constructor)) static void start(void) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    puts("ready"), fflush(stdout);
    for (int nap = 0; nap < 1000; nap++) usleep(200), assert(count_threads() == 1);
}
