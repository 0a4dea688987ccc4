// Forks 20 children that each register a string and a domain, while another thread does the same.

#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <sys/wait.h>

#include "life.h"

static void* register_for_good(void*) {
    for (;;) nvtxDomainRegisterStringA(nvtxDomainCreateA("busy"), "busy");
}

int main(void) {
    nvtxInitialize(NULL);
    pthread_t thread;
    pthread_create(&thread, NULL, register_for_good, NULL);
    for (int status, i = 0; i < 20; i++) {
        if (fork() == 0) {
            alarm(20);
            nvtxEventAttributes_t mark = {.version = NVTX_VERSION, .messageType = NVTX_MESSAGE_TYPE_REGISTERED};
            mark.message.registered = nvtxDomainRegisterStringA(NULL, "child");
            nvtxDomainMarkEx(nvtxDomainCreateA("children"), &mark);
            _exit(0);
        }
        assert(wait(&status) > 0 && status == 0);
    }
}
