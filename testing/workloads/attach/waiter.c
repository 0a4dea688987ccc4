// waiter HOW: says "ready", waits in one way, and says "right" if the wait went as it should.
// Timed waits take a second, and the others last until standard input ends.
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <time.h>
#include <unistd.h>

#define IS(name) (strcmp(how, name) == 0)

static volatile sig_atomic_t handled;

static void say(const char *line) { assert(write(1, line, strlen(line)) > 0); }

static void read_to_end(void) {
    char byte;
    say("ready\n");
    assert(read(0, &byte, 1) == 0);
}

static void count(int signal) { handled += signal != 0; }
static void in_handler(int signal) { (void)signal, read_to_end(); }
static void *in_thread(void *unused) { return read_to_end(), say("right\n"), unused; }
static void *sleep_on(void *unused) { return pause(), unused; }
static void *nothing(void *unused) { return unused; }

static int in_loader(struct dl_phdr_info *object, size_t size, void *data) {
    (void)object, (void)size, (void)data;
    return read_to_end(), 1;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static int wait_a_second(const char *how) {
    if (IS("nanosleep")) return nanosleep(&(struct timespec){1, 0}, NULL) == 0;
    if (IS("poll")) return poll(NULL, 0, 1000) == 0;
    if (IS("select")) return select(0, NULL, NULL, NULL, &(struct timeval){1, 0}) == 0;
    assert(IS("semaphore"));
    sem_t never;
    struct timespec end;
    sem_init(&never, 0, 0);
    clock_gettime(CLOCK_REALTIME, &end), end.tv_sec++;
    return sem_timedwait(&never, &end) == -1 && errno == ETIMEDOUT;
}

int main(int words, char **arguments) {
    const char *how = words > 1 ? arguments[1] : "read";
    pthread_t thread;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    if (IS("read")) {
        read_to_end();
    } else if (IS("epoll")) {
        struct epoll_event event = {.events = EPOLLIN};
        int epoll = epoll_create1(0);
        epoll_ctl(epoll, EPOLL_CTL_ADD, 0, &event);
        say("ready\n");
        assert(epoll_wait(epoll, &event, 1, -1) == 1);
    } else if (IS("pending")) {
        sigset_t mask;
        sigemptyset(&mask), sigaddset(&mask, SIGUSR1), sigaddset(&mask, SIGUSR2);
        signal(SIGUSR1, count), signal(SIGUSR2, count);
        sigprocmask(SIG_BLOCK, &mask, NULL);
        raise(SIGUSR1), kill(getpid(), SIGUSR2);
        read_to_end();
        assert(handled == 0);
        sigprocmask(SIG_UNBLOCK, &mask, NULL);
        assert(handled == 2);
    } else if (IS("orphan")) {
        pthread_create(&thread, NULL, in_thread, NULL);
        pthread_exit(NULL);
    } else if (IS("threads")) {
        // Its own wait is the worse to interrupt, and their stacks lie end to end.
        for (int left = 4; left > 0; left--) pthread_create(&thread, NULL, sleep_on, NULL);
        read_to_end();
    } else if (IS("handler")) {
        signal(SIGUSR1, in_handler), raise(SIGUSR1);
    } else if (IS("loader")) {
        pthread_create(&thread, NULL, nothing, NULL), pthread_join(thread, NULL);
        dl_iterate_phdr(in_loader, NULL);
    } else if (IS("seccomp")) {
        struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        assert(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow}) == 0);
        read_to_end();
    } else if (IS("no-files")) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0});
        read_to_end();
    } else {
        double start = now();
        say("ready\n");
        assert(wait_a_second(how) && now() - start >= 0.999);
    }
    say("right\n");
}
