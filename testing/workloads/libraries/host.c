// host MODE FIRST SECOND: opens libraries, with lazy binding, in ways that a wrapper might upset.
//
// unload  Uses and unloads two plugins in turn.
// deep    Makes a library global, and uses a plugin that prefers its own.
// race    Uses a plugin from its constructor, while another thread makes the same first call.
// fork    Forks while another thread is in a library's collectives.

#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef const char* Which(void);

static int is_race;
static pthread_t thread;

static void* ask(void* which) { return (void*)((Which*)which)(); }

void in_constructor(Which* which) {
    if (!is_race) return;
    pthread_create(&thread, NULL, ask, which);
    usleep(100000);
    which();
}

static void use(const char* path, int mode) {
    void* plugin = dlopen(path, RTLD_LAZY | mode);
    puts(ask(dlsym(plugin, "which")));
    assert(!dlerror());
    if (is_race) pthread_join(thread, NULL);
    dlclose(plugin);
    puts("closed");
}

static void* world;
static int (*all_gather)(void*, void*, size_t, int, void*, void*);
static int (*init_all)(void**, int, int*);

static void* gather(void* unused) {
    for (;;) all_gather(NULL, NULL, 1, 0, world, unused);
}

static void fork_often(void* library) {
    // Collectives are numbered even then, and the children need no rings.
    ((int (*)(long))dlsym(RTLD_DEFAULT, "roctxProfilerPause"))(0);
    all_gather = dlsym(library, "ncclAllGather"), init_all = dlsym(library, "ncclCommInitAll");
    init_all(&world, 1, NULL);
    pthread_create(&thread, NULL, gather, NULL);
    for (int i = 0, status; i < 100; i++) {
        if (fork() == 0) alarm(30), _exit(init_all(&world, 1, NULL));
        assert(wait(&status) > 0 && status == 0);
    }
    _exit(0);
}

int main(int argc, char** argv) {
    alarm(60);
    is_race = !strcmp(argv[1], "race");
    if (!strcmp(argv[1], "unload")) use(argv[2], 0);
    if (!strcmp(argv[1], "deep")) dlopen(argv[2], RTLD_NOW | RTLD_GLOBAL);
    if (!strcmp(argv[1], "fork")) fork_often(dlopen(argv[2], RTLD_NOW));
    use(argv[argc - 1], strcmp(argv[1], "deep") ? 0 : RTLD_DEEPBIND);
}
