// Starts HIP, and then gives the number of each socket to its standard input, which it never reads.
// The simulated driver's streams of events are sockets.

#include <sys/stat.h>
#include <unistd.h>

#include "check.h"

int main() {
    CHECK(hipInit(0));
    struct stat file;
    for (int number = 3; number < 256; number++) {
        if (fstat(number, &file) == 0 && S_ISSOCK(file.st_mode)) dup2(0, number);
    }
}
