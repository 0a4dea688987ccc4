// load LIBRARY: opens it in MODE, without adding to the global scope, and calls its `main`.

#include <dlfcn.h>

int main(int argc, char** argv) {
    int (*run)(void) = dlsym(dlopen(argv[argc - 1], MODE | RTLD_LOCAL), "main");
    return run();
}
