// In turn N, which a test gives it, launches a kernel that is N wide, and waits for it.

#include "../hip/check.h"
#include "obedient.h"

__global__ void empty() {}

int main() {
    CHECK(hipDeviceSynchronize());
    for (int turn = 1; await_turn(turn, "0"); turn++) {
        empty<<<turn, 1>>>();
        CHECK(hipDeviceSynchronize());
    }
}
