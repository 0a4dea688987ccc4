// The same run for HIP and CUDA, whose includer defines GPU(Name), PUSH and POP.
//
// Inside the range "setup" it captures a graph of two kernels, 101 and 102 wide, in the ranges
// "attention" and "mlp". Then come nine ranges named "step". Step N launches a kernel that is N
// wide, and the graph, and waits for neither. Between steps it launches one that is 50 wide. The
// profiler is started for steps 2 and 3.

int main() {
    GPU(Stream_t) stream;
    GPU(Graph_t) graph;
    GPU(GraphExec_t) executable;
    CHECK(GPU(StreamCreate)(&stream));
    PUSH("setup");
    CHECK(GPU(StreamBeginCapture)(stream, GPU(StreamCaptureModeGlobal)));
    PUSH("attention"), work<<<101, 1, 0, stream>>>(), POP();
    PUSH("mlp"), work<<<102, 1, 0, stream>>>(), POP();
    CHECK(GPU(StreamEndCapture)(stream, &graph));
    POP();
    CHECK(GPU(GraphInstantiateWithFlags)(&executable, graph, 0));
    for (int step = 1; step <= 9; step++) {
        if (step == 2) (void)GPU(ProfilerStart)();
        PUSH("step");
        work<<<step, 1, 0, stream>>>();
        CHECK(GPU(GraphLaunch)(executable, stream));
        POP();
        if (step == 3) (void)GPU(ProfilerStop)();
        work<<<50, 1, 0, stream>>>();
    }
    CHECK(GPU(StreamSynchronize)(stream));
}
