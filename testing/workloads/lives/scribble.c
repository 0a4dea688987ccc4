// scribble SEED
//
// Has the bug of writing random bytes over its ring, header and all, between its ranges.

#include "../markers/roctx.h"
#include "life.h"

int main(int, char** argv) {
    roctxMarkA("before"), roctxRangePushA("during"), roctxRangePop();
    usleep(100000);
    char line[4096], *start = NULL, *end = NULL;
    for (FILE* maps = fopen("/proc/self/maps", "r"); fgets(line, sizeof line, maps);) {
        if (strstr(line, "memfd:wavetap")) sscanf(line, "%p-%p", &start, &end);
    }
    srand(atoi(argv[1]));
    for (int i = 0; i < 200000; i++) {
        roctxRangePushA("during"), roctxRangePop();
        if (i % 10 == 0) start[rand() % (i % 1000 ? end - start : 512)] = rand();
    }
}
