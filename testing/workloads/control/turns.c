// turns [WHO]
//
// In turn N, which a test gives it, makes the mark "WHO N". WHO is otherwise its MPI rank, or 0.
// With "forks", the mark is made by a new child.

#include <string.h>
#include <sys/wait.h>

#include "../markers/roctx.h"
#include "obedient.h"

int main(int argc, char** argv) {
    const char *rank = getenv("OMPI_COMM_WORLD_RANK"), *who = argc > 1 ? argv[1] : rank ? rank : "0";
    roctxMarkA("first");
    for (int turn = 1; await_turn(turn, who); turn++) {
        char name[64];
        snprintf(name, sizeof name, "%s %d", who, turn);
        if (strcmp(who, "forks")) {
            roctxMarkA(name);
        } else if (fork()) {
            wait(NULL);
        } else {
            roctxMarkA(name), _exit(0);
        }
    }
}
