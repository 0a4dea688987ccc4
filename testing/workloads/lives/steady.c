// steady
//
// Inside the range "serving", makes a mark each millisecond, until SIGUSR1 or for 20 seconds. Then it
// makes two million ranges as fast as it can. The tally has: the markers begun, its pid, how many
// other signals it got, and whether it has finished.

#include "../markers/roctx.h"
#include "life.h"

enum { MARKERS, PID, SIGNALS, FINISHED };
static volatile long* tally;
static volatile sig_atomic_t is_told;

static void on_signal(int number) { number == SIGUSR1 ? is_told = 1 : tally[SIGNALS]++; }

int main(void) {
    tally = open_tally();
    signal(SIGUSR1, on_signal), signal(SIGINT, on_signal), signal(SIGTERM, on_signal);
    signal(SIGRTMIN, on_signal);
    roctxRangePushA("serving");
    tally[PID] = getpid();
    for (tally[MARKERS]++; !is_told && tally[MARKERS] < 20000; tally[MARKERS]++) {
        roctxMarkA("tick");
        usleep(1000);
    }
    for (int i = 0; i < 2000000; i++, tally[MARKERS]++) roctxRangePushA("burst"), roctxRangePop();
    roctxRangePop();
    tally[FINISHED] = 1;
}
