// full_ring NAMES
//
// Stops its parent, the recorder, and fills its ring inside the range "outer". It then names so many
// devices, names its thread, and lets the recorder go on.

#include "../markers/roctx.h"
#include "life.h"

int main(int, char** argv) {
    roctxRangePushA("outer");
    kill(getppid(), SIGSTOP);
    for (int i = 0; i < 200000; i++) roctxMarkA("filler");
    roctxRangePop();
    for (int i = 0; i < atoi(argv[1]); i++) roctxNameHipDevice("a device", i);
    roctxNameOsThread("named when full");
    kill(getppid(), SIGCONT);
}
