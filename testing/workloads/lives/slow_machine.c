// Preloaded, it widens the moments in which a signal is awkward, as a busy machine would. A thread
// lives on for a while after its work, and so does a new hidden file or folder before its maker
// hears of it.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define NEXT(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

struct start {
    void *(*work)(void *);
    void *argument;
};

static void *run_and_linger(void *given) {
    struct start start = *(struct start *)given;
    free(given);
    void *result = start.work(start.argument);
    usleep(300000);
    return result;
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*work)(void *), void *argument) {
    struct start *start = malloc(sizeof *start);
    *start = (struct start){work, argument};
    return NEXT(pthread_create)(thread, attributes, run_and_linger, start);
}

static int after_making(const char *path, int result) {
    if (result >= 0 && strncmp(basename(path), ".wavetap-", 9) == 0) usleep(100000);
    return result;
}

int mkdir(const char *path, mode_t mode) { return after_making(path, NEXT(mkdir)(path, mode)); }

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int file = NEXT(open64)(path, flags, va_arg(rest, mode_t));
    va_end(rest);
    return flags & O_CREAT ? after_making(path, file) : file;
}
