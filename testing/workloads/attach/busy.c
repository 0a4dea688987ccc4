// busy PLUGIN: 32 threads that never sleep, from the first byte of input to its end. They allocate,
// load PLUGIN, take signals and keep values in registers, and abort if a result is wrong.
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { THREADS = 32 };

static const char *plugin;
static atomic_int done;
static atomic_long sent, handled;
static pthread_barrier_t started;

#define EACH_16 ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
#define EACH_32 ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
#define EACH_GENERAL ".irp r,rax,rdx,rbx,r8,r9,r10,r11,r12,r13,r14,r15\n"

// Loads registers from `in`, spins with the carry and direction flags set and a value in the red
// zone, and stores them all to `out`.
#define HOLD(name, each, move, vector)                                                             \
    void name(const void *in, void *out);                                                          \
    __asm__(".text\n" #name ": push %rbx; push %r12; push %r13; push %r14; push %r15\n"            \
            each move " 128+64*\\n(%rdi), %" vector "\\n\n.endr\n"                                 \
            ".set at, 0\n" EACH_GENERAL "mov at(%rdi), %\\r\n.set at, at+8\n.endr\n"               \
            "mov 96(%rdi), %rcx; mov %rcx, -128(%rsp)\n"                                           \
            "mov $20000, %ecx; stc; std\n1: dec %ecx; jnz 1b\n"                                    \
            "jc 2f; ud2\n2: mov -128(%rsp), %rcx; mov %rcx, 96(%rsi)\n"                            \
            "pushf; pop %rcx; cld; bt $10, %ecx; jc 3f; ud2\n3:\n"                                 \
            ".set at, 0\n" EACH_GENERAL "mov %\\r, at(%rsi)\n.set at, at+8\n.endr\n"               \
            each move " %" vector "\\n, 128+64*\\n(%rsi)\n.endr\n"                                 \
            "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; ret\n")

HOLD(hold_avx, EACH_16, "vmovdqu", "ymm");
HOLD(hold_avx512, EACH_32, "vmovdqu64", "zmm");

static void keep_registers(unsigned *seed) {
    uint32_t in[(128 + 64 * 32) / 4], out[sizeof in / 4];
    for (size_t at = 0; at < sizeof in / 4; at++) in[at] = out[at] = *seed = *seed * 69069 + 1;
    int mark = errno = *seed % 100;
    (__builtin_cpu_supports("avx512f") ? hold_avx512 : hold_avx)(in, out);
    assert(*(volatile int *)&errno == mark && memcmp(in, out, sizeof in) == 0);
}

static void allocate(unsigned *seed) {
    unsigned char *blocks[64];
    for (int at = 0; at < 64; at++) *(blocks[at] = malloc(1 + rand_r(seed) % 1900)) = at;
    for (int at = 0; at < 64; at++) assert(*blocks[at] == at), free(blocks[at]);
}

// It runs with a lock of the loader held.
static int visit(struct dl_phdr_info *object, size_t size, void *seed) {
    (void)object, (void)size;
    return keep_registers(seed), 1;
}

static void load(unsigned *seed) {
    void *library = dlopen(plugin, RTLD_NOW);
    assert(library && ((int (*)(int))dlsym(library, "triple"))(14) == 42);
    dlclose(library);
    dl_iterate_phdr(visit, seed);
}

// It may have interrupted the allocator.
static void handle(int signal) {
    unsigned seed = signal;
    int before = errno;
    keep_registers(&seed);
    errno = before;
    handled++;
}

static void *work(void *argument) {
    unsigned seed = (uintptr_t)argument;
    sigset_t mask;
    pthread_barrier_wait(&started);
    for (long round = 0; !done; round++) {
        keep_registers(&seed);
        allocate(&seed);
        if (round % 64 == 0) load(&seed);
        if (round % 64 == 1 && sigqueue(getpid(), SIGRTMIN, (union sigval){0}) == 0) sent++;
        pthread_sigmask(SIG_BLOCK, NULL, &mask);
        assert(sigisemptyset(&mask));
        // An attach waits for several turns on a processor, so most threads keep theirs short.
        if ((uintptr_t)argument >= 4) sched_yield();
        char byte;
        if (argument == 0 && read(0, &byte, 1) == 0) done = 1;
    }
    return NULL;
}

int main(int count, char **arguments) {
    assert(count == 2);
    plugin = arguments[1];
    // So that the test is not starved by them.
    assert(nice(10) != -1);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    signal(SIGRTMIN, handle);
    fcntl(0, F_SETFL, O_NONBLOCK);
    pthread_t threads[THREADS];
    pthread_barrier_init(&started, NULL, THREADS);
    for (uintptr_t at = 1; at < THREADS; at++) pthread_create(&threads[at], NULL, work, (void *)at);
    puts("ready"), fflush(stdout);
    // The test counts descriptors first, while none is open for the plugin.
    while (read(0, &(char){0}, 1) < 0) usleep(1000);
    work(0);
    for (int at = 1; at < THREADS; at++) pthread_join(threads[at], NULL);
    assert(sent > 0 && sent == handled);
    puts("right");
}
