// slots HIP_LIBRARY < NAMES
//
// Takes HIP's dispatch table as a profiler does, and finds the slot that each exported function
// goes through. Prints the slot and the name of each that the library has.

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static uintptr_t* table;
static int was_hit;

static long hit(void) { return was_hit = 1; }
static long miss(void) { return 0; }

void* rocprofiler_configure(void) { return NULL; }

int rocprofiler_set_api_table(const char* name, uint64_t, uint64_t, void** tables, uint64_t) {
    if (strcmp(name, "hip") == 0) table = tables[0];
    return 0;
}

int main(int, char** argv) {
    void* hip = dlopen(argv[1], RTLD_NOW);
    int count;
    ((int (*)(int*))dlsym(hip, "hipGetDeviceCount"))(&count);

    size_t slots = table[0] / sizeof *table - 1;
    for (size_t slot = 0; slot < slots; slot++) table[1 + slot] = (uintptr_t)miss;
    char name[200], room_for_a_result[256];
    while (scanf("%199s%*[^\n]", name) == 1) {
        long (*function)(void*) = dlsym(hip, name);
        for (size_t slot = 0; function && slot < slots; slot++) {
            table[1 + slot] = (uintptr_t)hit;
            was_hit = 0;
            function(room_for_a_result);
            if (was_hit) printf("%zu %s\n", slot, name);
            table[1 + slot] = (uintptr_t)miss;
        }
    }
}
