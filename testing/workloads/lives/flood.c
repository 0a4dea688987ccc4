// flood RANGES [unique]
//
// Makes ranges as fast as it can, with one name or a new one each. Prints the peak memory of itself
// and of its parent, in kilobytes, and the time, as JSON.

#include "../markers/roctx.h"
#include "life.h"

static long peak_kilobytes(int pid) {
    char line[256];
    long peak = 0;
    snprintf(line, sizeof line, "/proc/%d/status", pid);
    for (FILE* status = fopen(line, "r"); fgets(line, sizeof line, status);) sscanf(line, "VmHWM: %ld", &peak);
    return peak;
}

int main(int argc, char** argv) {
    char name[32] = "step";
    for (long i = 0, count = atol(argv[1]); i < count; i++) {
        if (argc > 2) snprintf(name, sizeof name, "request %ld", i);
        roctxRangePushA(name);
        roctxRangePop();
    }
    printf("{\"program\": %ld, \"recorder\": %ld, \"end\": %ld}\n", peak_kilobytes(getpid()), peak_kilobytes(getppid()), now());
}
