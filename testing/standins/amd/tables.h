// Finds the tables of a runtime that does not offer them.

#pragma once

#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *require(void *found, const char *what) {
    if (!found) {
        fprintf(stderr, "stand-in: cannot find %s\n", what);
        abort();
    }
    return found;
}

static int match_library(struct dl_phdr_info *info, size_t size, void *name) {
    (void)size;
    if (!strstr(info->dlpi_name, *(const char **)name)) return 0;
    *(const char **)name = info->dlpi_name;
    return 1;
}

// A function of a loaded library, which need not be in the global scope. Null if it is not loaded.
static void *function(const char *library, const char *name) {
    if (!dl_iterate_phdr(match_library, &library)) return NULL;
    return require(dlsym(dlopen(library, RTLD_LAZY | RTLD_NOLOAD), name), name);
}

// The address named, relative to its end, by the first instruction in `stub` that has `opcode`.
static void *operand(const char *stub, const char *opcode) {
    const char *found = require(memmem(stub, 32, opcode, strlen(opcode)), "a runtime's table");
    int32_t distance;
    memcpy(&distance, found + strlen(opcode), sizeof distance);
    return (char *)found + strlen(opcode) + sizeof distance + distance;
}

// An exported HSA function begins by loading the core table's address. The root table lies just
// before that table, and its third word points to it.
static void **hsa_root_table(void) {
    void **core = *(void ***)operand(function("libhsa-runtime64.so", "hsa_init"), "\x48\x8b\x05");
    void **third = require(memmem(core - 16, 16 * sizeof core, &core, sizeof core), "HSA's table");
    return third - 2;
}
