// A library whose destructor says "exiting", and waits until there is a file named "go". It aborts if
// its constructor is run again.
#include <assert.h>
#include <stdio.h>
#include <unistd.h>

__attribute__((constructor)) static void start(void) {
    static int runs;
    assert(++runs == 1);
}

__attribute__((destructor)) static void end(void) {
    puts("exiting"), fflush(stdout);
    while (access("go", F_OK) != 0) usleep(1000);
}
