// The library that tests load. It answers with how often it has been called, and the message.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int calls;

size_t greet(char *buffer, size_t length, size_t capacity) {
    char *message = strndup(buffer, length);
    int written = snprintf(buffer, capacity, "%d %s", __sync_add_and_fetch(&calls, 1), message);
    free(message);
    return written;
}
