// Has three ranges named "step", each with a mark of its number, and then forks a child that does
// the same.

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../markers/roctx.h"

static void steps(const char* who) {
    for (int step = 1; step <= 3; step++) {
        char name[32];
        snprintf(name, sizeof name, "%s %d", who, step);
        roctxRangePushA("step"), roctxMarkA(name), roctxRangePop();
    }
}

int main(void) {
    steps("parent");
    if (fork() == 0) steps("child");
    wait(NULL);
}
