// What the workloads share that are about how processes live and end.
#pragma once

#include <assert.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../clock.h"

// The program's own counts: 64 words in the file "tally", which survive any ending.
static inline volatile long* open_tally(void) {
    int file = open("tally", O_RDWR | O_CREAT, 0600);
    assert(ftruncate(file, 64 * sizeof(long)) == 0);
    void* tally = mmap(NULL, 64 * sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return (volatile long*)tally;
}

// Gives each signal to `handler`, once.
static inline void handle_fatal_signals(void (*handler)(int)) {
    int signals[] = {SIGABRT, SIGSEGV, SIGTERM, SIGHUP};
    for (int i = 0; i < 4; i++) signal(signals[i], handler);
}

// Returns for "return".
static inline void end(const char* how) {
    if (!strcmp(how, "exit")) exit(3);
    if (!strcmp(how, "_exit")) _exit(4);
    if (!strcmp(how, "quick_exit")) quick_exit(5);
    if (!strcmp(how, "abort")) abort();
    if (!strcmp(how, "SIGSEGV")) *(volatile int*)8 = 0;
    if (!strcmp(how, "SIGTERM")) raise(SIGTERM);
    if (!strcmp(how, "SIGHUP")) raise(SIGHUP);
    if (!strcmp(how, "SIGKILL")) raise(SIGKILL);
    if (!strcmp(how, "exec")) execlp("true", "true", (char*)NULL);
    assert(!strcmp(how, "return"));
}
