// Lets a test say when a program acts, through files in its folder.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// Says that the turn before is over by making "done-TURN-WHO", and waits for "go-TURN". Gives 0 if
// "end" comes first, or a minute passes.
static inline int await_turn(int turn, const char* who) {
    char name[64];
    snprintf(name, sizeof name, "done-%d-%s", turn - 1, who);
    fclose(fopen(name, "w"));
    snprintf(name, sizeof name, "go-%d", turn);
    for (int waits = 0; waits < 30000 && access("end", F_OK); waits++, usleep(2000)) {
        if (!access(name, F_OK)) return 1;
    }
    return 0;
}
