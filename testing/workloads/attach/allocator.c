// Stands in for an allocator that a program preloads.
#include <stddef.h>

void *__libc_calloc(size_t count, size_t size);

void *calloc(size_t count, size_t size) { return __libc_calloc(count, size); }
