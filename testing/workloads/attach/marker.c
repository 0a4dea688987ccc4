// marker [UID]: says "ready", and makes ROCTx ranges until its input ends. At a line of
// input it forks; the child prints its pid, and does the same. At a "_" it forks with no
// handlers, and at an "x" it becomes cat. With UID, it first becomes that user.
#define _GNU_SOURCE
#include <assert.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../markers/roctx.h"

int main(int count, char **arguments) {
    if (count > 1) assert(setuid(atoi(arguments[1])) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0);
    pid_t child = -1;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    puts("ready"), fflush(stdout);
    for (char byte;;) {
        roctxRangePushA(child == 0 ? "child" : "parent");
        int has_input = poll(&(struct pollfd){0, POLLIN, 0}, 1, 2);
        roctxRangePop();
        if (has_input && read(0, &byte, 1) == 0) break;
        if (has_input && byte == 'x') execlp("cat", "cat", NULL);
        if (has_input && (child = byte == '_' ? _Fork() : fork()) == 0) {
            prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
            printf("%d\n", getpid()), fflush(stdout);
        }
    }
    int status = 0;
    if (child > 0) waitpid(child, &status, 0);
    if (child != 0 && status == 0) puts("right");
}
