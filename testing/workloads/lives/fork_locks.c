// fork_locks ranges|sections
//
// Forks again and again while another thread starts and stops ranges, or Kokkos's sections. Each child
// does the same once. It fails if one of them hangs.

#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>

#include "../markers/roctx.h"
#include "life.h"

enum { OPEN = 20000, FORKS = 100 };
static void (*create)(const char*, uint32_t*), (*destroy)(uint32_t);

static void work(void) {
    uint32_t section;
    if (create) {
        create("section", &section), destroy(section);
    } else {
        roctxRangeStop(roctxRangeStartA("chosen"));
    }
}

static void* keep_working(void*) {
    for (;; usleep(1))
        for (int i = 0; i < 50; i++) work();
}

int main(int, char** argv) {
    if (!strcmp(argv[1], "sections")) {
        void* tool = dlopen(getenv("KOKKOS_TOOLS_LIBS"), RTLD_NOW);
        create = dlsym(tool, "kokkosp_create_profile_section");
        destroy = dlsym(tool, "kokkosp_destroy_profile_section");
        assert(create && destroy);
    }
    // With many open, each stop holds its lock for longer.
    for (int i = 0; i < OPEN && !create; i++) roctxRangeStartA("chosen");
    pthread_t thread;
    pthread_create(&thread, NULL, keep_working, NULL);
    for (int i = 0, status; i < FORKS; i++) {
        if (fork() == 0) alarm(20), work(), _exit(0);
        assert(wait(&status) > 0 && status == 0);
    }
}
