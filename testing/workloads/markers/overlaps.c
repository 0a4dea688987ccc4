// overlaps RANGES
//
// Starts so many ranges, and then stops them in the same order, so that none lies inside another.

#include <stdlib.h>

#include "roctx.h"

int main(int, char** argv) {
    int count = atoi(argv[1]);
    uint64_t ids[count];
    for (int i = 0; i < count; i++) ids[i] = roctxRangeStartA("request");
    for (int i = 0; i < count; i++) roctxRangeStop(ids[i]);
}
