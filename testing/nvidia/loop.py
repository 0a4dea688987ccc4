"""A PyTorch loop to attach to. Each step launches 50 kernels singly, and replays a graph of 50.

It obeys lines on its standard input, and answers each with a line of JSON: the median nanoseconds
of a kernel in each half of a short run of steps. After "idle" it then waits for the next line, and
otherwise it steps on meanwhile. Every step checks its result.
"""

import json
import random
import select
import statistics
import sys
import time

import torch

KERNELS = 50
GRAPHS = 100


def main() -> None:
    data = torch.zeros(32, device="cuda")
    graphs = [torch.cuda.CUDAGraph() for _ in range(GRAPHS)]
    for graph in graphs:
        with torch.cuda.graph(graph):
            for _ in range(KERNELS):
                data.sub_(1)
    dice = random.Random(1)

    def step() -> tuple[int, int]:
        # As in a server, some graphs run all the time, and some hardly ever.
        graph = graphs[int(GRAPHS * dice.random() ** 8)]
        start = time.perf_counter_ns()
        for _ in range(KERNELS):
            data.add_(1)
        torch.cuda.synchronize()
        middle = time.perf_counter_ns()
        graph.replay()
        torch.cuda.synchronize()
        end = time.perf_counter_ns()
        assert data[0].item() == 0
        return middle - start, end - middle

    while line := sys.stdin.readline():
        halves = zip(*(step() for _ in range(60)), strict=True)
        single, graphed = (statistics.median(times) / KERNELS for times in halves)
        print(json.dumps({"single": single, "graph": graphed}), flush=True)
        while line != "idle\n" and not select.select([sys.stdin], [], [], 0)[0]:
            step()


if __name__ == "__main__":
    main()
