// Makes a range of each name on its standard input, where a zero ends each.

#include "../markers/roctx.h"
#include "life.h"

int main(void) {
    char* name = NULL;
    for (size_t room; getdelim(&name, &room, 0, stdin) > 0;) roctxRangePushA(name), roctxRangePop();
}
