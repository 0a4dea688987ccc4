// ending HOW [handlers]
//
// Three threads push and pop ranges named "THREAD NUMBER" without pause, and count each in the tally
// once it is popped. In the midst of that, inside the range "open", the main thread ends the process.
// With "handlers", it has a signal handler and exit hooks, each of which leaves a mark.

#include <pthread.h>

#include "../markers/roctx.h"
#include "life.h"

enum { THREADS = 3, AT_LEAST = 20000 };
static volatile long* tally;

static void* emit(void* argument) {
    long thread = (long)argument;
    for (char name[32];; tally[thread]++) {
        snprintf(name, sizeof name, "%ld %ld", thread, tally[thread]);
        roctxRangePushA(name);
        roctxRangePop();
        if (tally[thread] > 2 * AT_LEAST) usleep(10);
    }
}

static void hook(void) { roctxMarkA("goodbye"); }

static void handler(int number) {
    hook();
    signal(number, SIG_DFL);
    raise(number);
}

int main(int argc, char** argv) {
    tally = open_tally();
    if (argc > 2) handle_fatal_signals(handler), atexit(hook), at_quick_exit(hook);
    pthread_t thread;
    for (long i = 0; i < THREADS; i++) pthread_create(&thread, NULL, emit, (void*)i);
    for (int i = 0; i < THREADS; i++)
        while (tally[i] < AT_LEAST) usleep(100);
    roctxRangePushA("open");
    end(argv[1]);
}
