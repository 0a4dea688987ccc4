// query CALLS
//
// Prints what a call of hipGetDevice costs.

#include "../markers/cost.h"
#include "check.h"

int main(int, char** argv) {
    int device;
    PRINT_COST(std::atol(argv[1]), CHECK(hipGetDevice(&device)));
}
