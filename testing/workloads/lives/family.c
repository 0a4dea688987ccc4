// family HOW
//
// Makes threads or processes in the way named. They mark "child".

#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "../markers/roctx.h"
#include "life.h"

static char* again[] = {"/proc/self/exe", "child", NULL};

static void wait_for(pid_t child) {
    int status;
    assert(waitpid(child, &status, 0) == child && status == 0);
}

static void in_threads(int count, void* (*body)(void*)) {
    pthread_t threads[count];
    for (int i = 0; i < count; i++) assert(pthread_create(&threads[i], NULL, body, NULL) == 0);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
}

// Forks inside a range, which the child pops too, while the other threads record.
static void* fork_under_load(void*) {
    for (int i = 0; i < 10; i++) {
        for (int j = 0; j < 1000; j++) roctxMarkA("load");
        roctxRangePushA("forking");
        pid_t child = fork();
        assert(roctxRangePop() == 0);
        if (child == 0) roctxMarkA("child"), _exit(0);
        wait_for(child);
    }
    return NULL;
}

// Makes a child by a call that runs no fork handlers. Both then make ranges at once.
static void fork_without_handlers(const char* how) {
    pid_t child = strcmp(how, "clone") ? _Fork() : syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    for (int i = 0; i < 1000; i++) roctxRangePushA(child ? "load" : "child"), roctxRangePop();
    if (child == 0) assert(roctxRangePop() == 0), _exit(0);
    wait_for(child);
}

static void mark_at_exit(void*) { roctxMarkA("destructor"); }

static void* only_leave(void*) {
    static pthread_key_t key;
    if (!key) pthread_key_create(&key, mark_at_exit);
    pthread_setspecific(key, &key);
    return NULL;
}

static void* mark_and_leave(void*) {
    roctxMarkA("child");
    return only_leave(NULL);
}

static void* mark_while_cancelled(void*) {
    pthread_cancel(pthread_self());
    roctxMarkA("child");
    pause();
    abort();
}

// Can open no file for the first three of its ten marks.
static void* mark_with_no_files(void*) {
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    for (int i = 0; i < 10; i++) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){i < 3 ? 0 : usual.rlim_cur, usual.rlim_max});
        errno = 0;
        roctxMarkA("child");
        assert(errno == 0);
    }
    return NULL;
}

static void print_rings(void) {
    FILE* maps = fopen("/proc/self/maps", "r");
    int rings = 0;
    for (char line[4096]; fgets(line, sizeof line, maps);) rings += !!strstr(line, "memfd:wavetap");
    printf("%d\n", rings);
}

static int has_destructor;

__attribute__((destructor)) static void at_unload(void) {
    if (has_destructor) roctxMarkA("destructor");
}

int main(int argc, char** argv) {
    const char* how = argv[1];
    pid_t child;
    if (!strcmp(how, "child")) return roctxMarkA("child"), 0;
    if (!strcmp(how, "reap_first")) {
        // The child is the first to record, and stays until its parent has too.
        int ready[2];
        assert(pipe(ready) == 0);
        if (fork() == 0) roctxMarkA("child"), close(ready[1]), usleep(300000), _exit(0);
        close(ready[1]);
        assert(read(ready[0], &child, 1) == 0);
    }
    roctxRangePushA("parent");
    if (!strcmp(how, "reap") && fork() == 0) roctxMarkA("child"), _exit(0);
    if (!strncmp(how, "reap", 4)) {
        while (wait(NULL) > 0) continue;
        assert(errno == ECHILD && waitpid(-1, NULL, WNOHANG) == -1);
    }
    if (!strcmp(how, "fork")) in_threads(8, fork_under_load);
    if (!strcmp(how, "_Fork") || !strcmp(how, "clone")) fork_without_handlers(how);
    if (!strcmp(how, "vfork")) {
        if ((child = vfork()) == 0) execv(again[0], again), _exit(1);
        wait_for(child);
    }
    if (!strcmp(how, "posix_spawn")) posix_spawn(&child, again[0], NULL, NULL, again, environ), wait_for(child);
    if (!strcmp(how, "exec")) {
        execv("/nowhere", again);
        roctxMarkA("still here");
        setenv("RANK", "9", 1);
        execle(again[0], again[0], "child", "2", "3", "4", "5", "6", "7", NULL, environ);
    }
    if (!strcmp(how, "fail")) assert(execl("/nowhere", "a", NULL) == -1 && errno == ENOENT), raise(SIGKILL);
    if (!strcmp(how, "late") && fork() == 0) closefrom(0), usleep(1000 * atoi(argv[2])), roctxMarkA("child"), _exit(0);
    if (!strcmp(how, "cancel")) in_threads(1, mark_while_cancelled);
    if (!strcmp(how, "no_files")) in_threads(1, mark_with_no_files);
    if (!strcmp(how, "destructors")) {
        for (int i = 0; i < 200; i++) in_threads(1, only_leave);
        print_rings();
    }
    if (!strcmp(how, "close")) {
        if ((child = fork()) == 0) roctxMarkA("before"), closefrom(0), in_threads(1, mark_and_leave), _exit(0);
        wait_for(child);
    }
    if (!strcmp(how, "killed")) {
        if ((child = fork()) == 0) roctxMarkA("child"), usleep(100000), raise(SIGKILL);
        usleep(500000);
        waitpid(child, NULL, 0);
    }
    if (!strcmp(how, "outlive") && argc > 2) {
        int ready[2];
        assert(pipe(ready) == 0);
        if (fork() == 0) roctxMarkA("before"), closefrom(0), sleep(atoi(argv[2])), roctxMarkA("child"), _exit(0);
        close(ready[1]);
        assert(read(ready[0], &child, 1) == 0);
    }
    if (!strcmp(how, "linger") && fork() == 0) {
        roctxMarkA("before"), closefrom(0);
        for (int i = 0; i < 6000 && access("end", F_OK); i++) usleep(10000);
        in_threads(1, mark_and_leave), _exit(0);
    }
    if (!strcmp(how, "threads")) {
        has_destructor = 1;
        in_threads(1, mark_and_leave);
        for (int i = 0; i < 1000; i++) in_threads(4, mark_and_leave);
        print_rings();
    }
    roctxRangePop();
}
