// busy launch|replay|rebuild|load
//
// Launches a kernel, replays a graph, makes that graph anew, or loads a module, without rest. It
// answers each line of its standard input once it has done that again.

#include <atomic>
#include <string>
#include <thread>

#include "check.h"

__global__ void empty() {}

const char* MODULE = ".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry loaded() { ret; }\n";

void load_and_launch(cudaStream_t stream) {
    cudaLibrary_t library;
    cudaKernel_t kernel;
    CHECK(cudaLibraryLoadData(&library, MODULE, nullptr, nullptr, 0, nullptr, nullptr, 0));
    CHECK(cudaLibraryGetKernel(&kernel, library, "loaded"));
    CHECK(cudaLaunchKernel(static_cast<void*>(kernel), 1, 1, nullptr, 0, stream));
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaLibraryUnload(library));
}

int main(int, char** words) {
    std::string work = words[1];
    std::atomic<long> rounds = 0;
    std::atomic<bool> is_over = false;
    std::thread answers([&] {
        for (char line[8]; std::fgets(line, sizeof line, stdin); std::fflush(stdout)) {
            for (long before = rounds; rounds < before + 2;) std::this_thread::yield();
            std::printf("%ld\n", rounds.load());
        }
        is_over = true;
    });
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamCreate(&stream));
    auto build = [&] {
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        for (int i = 0; i < 100; i++) empty<<<1, 1, 0, stream>>>();
        CHECK(cudaStreamEndCapture(stream, &graph));
        CHECK(cudaGraphInstantiate(&executable, graph, 0));
    };
    for (build(); !is_over; rounds++) {
        if (work == "replay") {
            CHECK(cudaGraphLaunch(executable, stream));
            if (rounds % 5 == 0) CHECK(cudaStreamSynchronize(stream));
        } else if (work == "load") {
            load_and_launch(stream);
        } else {
            empty<<<1, 1, 0, stream>>>();
        }
        if (work == "rebuild") {
            CHECK(cudaGraphExecDestroy(executable));
            CHECK(cudaGraphDestroy(graph));
            build();
        }
    }
    CHECK(cudaDeviceSynchronize());
    answers.join();
}
