// A tool that only says how it was reached, for the bridge's own tests. It can always be reached
// through OnLoad, and with TAKES_TABLES through rocprofiler-register too.

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

const uint32_t HSA_AMD_TOOL_PRIORITY = 1;

bool OnLoad(void) {
    fputs("tool: OnLoad\n", stderr);
    return true;
}

#ifdef TAKES_TABLES
void *rocprofiler_configure(void) { return NULL; }

int rocprofiler_set_api_table(const char *name) {
    fprintf(stderr, "tool: %s\n", name);
    return 0;
}
#endif
