// Launches as PyTorch's backward() does: once itself, and then from a thread that it waits for.

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <future>
#include <thread>

#include "check.h"

__global__ void gradient() {}

int main() {
    reinterpret_cast<int (*)(const char*)>(dlsym(RTLD_DEFAULT, "roctxRangePushA"))("backward");
    gradient<<<1, 1>>>();
    std::promise<void> done;
    std::thread([&] {
        pthread_setname_np(pthread_self(), "pt_autograd_0");
        for (int i = 0; i < 3; i++) gradient<<<1, 1>>>();
        done.set_value();
        for (;;) pause();
    }).detach();
    done.get_future().wait();
    reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "roctxRangePop"))();
    CHECK(hipDeviceSynchronize());
}
