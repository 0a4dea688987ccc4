// Another OMPT tool, which only says that it was asked.

#include <stdio.h>

void* ompt_start_tool(void) { return puts("asked"), NULL; }
