// server COUNT MICROSECONDS [ENDING]
//
// Inside the pushed range "serving" and the started one "session", has COUNT ranges named "request
// N", and sleeps in each. Each third is inside a started range named "batch".
// The tally has how many have ended.

#include "../lives/life.h"
#include "../markers/roctx.h"

int main(int argc, char** argv) {
    volatile long* tally = open_tally();
    roctxRangePushA("over at once"), roctxRangePop();
    roctxRangePushA("serving");
    uint64_t session = roctxRangeStartA("session");
    for (long count = atol(argv[1]), nap = atol(argv[2]); *tally < count; ++*tally) {
        char name[32];
        snprintf(name, sizeof name, "request %ld", *tally);
        uint64_t batch = *tally % 3 ? 0 : roctxRangeStartA("batch");
        roctxRangePushA(name);
        if (nap) usleep(nap);
        roctxRangePop();
        if (batch) roctxRangeStop(batch);
    }
    end(argc > 3 ? argv[3] : "return");
    roctxRangeStop(session), roctxRangePop();
}
