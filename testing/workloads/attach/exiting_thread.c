// A library that starts a thread, which calls exit once there is a file named "exit".
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static void *run(void *unused) {
    while (access("exit", F_OK) != 0) usleep(1000);
    exit(0);
}

__attribute__((constructor)) static void start(void) {
    pthread_t thread;
    assert(pthread_create(&thread, NULL, run, NULL) == 0);
}
