// Pushes, pops, pauses and resumes at random, hundreds of ranges deep. Prints the number of each range
// that began outside a pause, which is its name, as it ends.

#include <stdio.h>
#include <stdlib.h>

#include "roctx.h"

enum { DEEPEST = 300, STEPS = 6000 };

int main(void) {
    int open[DEEPEST], depth = 0, is_paused = 0;
    srand(1);
    for (int step = 1; step <= STEPS || depth > 0; step++) {
        if (rand() % 40 == 0) (is_paused = !is_paused) ? roctxProfilerPause(0) : roctxProfilerResume(0);
        int is_rising = step <= STEPS && step / 500 % 2 == 0;
        if (depth < DEEPEST && rand() % 10 < (is_rising ? 8 : 2)) {
            char name[16];
            snprintf(name, sizeof name, "%d", step);
            roctxRangePushA(name);
            open[depth++] = is_paused ? 0 : step;
        } else if (depth > 0) {
            roctxRangePop();
            if (open[--depth]) printf("%d\n", open[depth]);
        }
    }
}
