// Forks twice inside a range named "step": from the thread that pushed it, and from another, whose
// child can never pop it. Each child makes a mark, and the first makes another after its pop.

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../markers/roctx.h"

static void* fork_elsewhere(void* unused) {
    if (fork() == 0) roctxMarkA("other thread's child"), _exit(0);
    wait(NULL);
    return unused;
}

int main(void) {
    roctxRangePushA("step");
    if (fork() == 0) roctxMarkA("inside"), roctxRangePop(), roctxMarkA("outside"), _exit(0);
    wait(NULL);
    pthread_t thread;
    pthread_create(&thread, NULL, fork_elsewhere, NULL);
    pthread_join(thread, NULL);
    roctxRangePop();
}
