// storm SINGLE GRAPHS
//
// Launches an empty kernel SINGLE times, and then a graph of 100 of them GRAPHS times. It waits for
// the GPU after every 1,000 kernels. Prints the host's nanoseconds for each kernel, as JSON.

#include "check.h"

__global__ void single() {}
__global__ void in_graph() {}

constexpr int NODES = 100, BETWEEN_WAITS = 1000;

template <typename Launch>
static double time_each(int launches, int kernels_each, cudaStream_t stream, Launch launch) {
    long start = now();
    for (int i = 1; i <= launches; i++) {
        launch();
        if (i % (BETWEEN_WAITS / kernels_each) == 0 || i == launches) CHECK(cudaStreamSynchronize(stream));
    }
    return launches ? double(now() - start) / launches / kernels_each : 0;
}

int main(int, char** argv) {
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < NODES; i++) in_graph<<<1, 1, 0, stream>>>();
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph, 0));

    double alone = time_each(std::atoi(argv[1]), 1, stream, [&] { single<<<1, 1, 0, stream>>>(); });
    double graphed = time_each(std::atoi(argv[2]), NODES, stream, [&] { CHECK(cudaGraphLaunch(executable, stream)); });
    std::printf(R"({"single": %.1f, "graph": %.1f})" "\n", alone, graphed);
}
