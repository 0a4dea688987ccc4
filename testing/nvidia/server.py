"""A server shaped like vLLM: spawned workers that replay CUDA graphs, and do not stop on SIGTERM.

Each worker prints its pid, how many replays have finished, and the time. Once both have made
enough, the parent ends them as vLLM does: with SIGTERM, and then with SIGKILL.
"""

import multiprocessing
import os
import signal
import time
from multiprocessing.synchronize import Barrier

import torch

KERNELS = 50


def work(warm: Barrier) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    data = torch.ones(1 << 20, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(KERNELS):
            data.cos_()
    warm.wait()
    for replays in range(1, 1 << 30):
        graph.replay()
        torch.cuda.synchronize()
        line = f"{os.getpid()} {replays * KERNELS} {time.clock_gettime_ns(time.CLOCK_BOOTTIME)}\n"
        os.write(1, line.encode())


def main() -> None:
    context = multiprocessing.get_context("spawn")
    warm = context.Barrier(3)
    workers = [context.Process(target=work, args=(warm,)) for _ in range(2)]
    for worker in workers:
        worker.start()
    warm.wait()
    for end in (context.Process.terminate, context.Process.kill):
        time.sleep(1)
        for worker in workers:
            end(worker)
    for worker in workers:
        worker.join()


if __name__ == "__main__":
    main()
