// load LIBRARY [ARGUMENT...]
//
// Runs a library's main function with the library opened as Python opens an extension, so that
// neither it nor the runtimes that it needs are in the global scope.

#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
    if (argc < 2) {
        fputs("usage: load LIBRARY [ARGUMENT...]\n", stderr);
        return 2;
    }
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    int (*run)(int, char **) = library ? dlsym(library, "main") : NULL;
    if (!run) {
        fprintf(stderr, "load: %s\n", dlerror());
        return 1;
    }
    return run(argc - 1, argv + 1);
}
