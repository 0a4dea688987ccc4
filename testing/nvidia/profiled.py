"""A PyTorch program that runs torch.profiler when it is told to. It answers each line with JSON.

"start" and "stop" are the profiler's, and the latter answers with how many kernels that saw. "work"
launches 100 kernels, half of them in a graph. After "run" it goes on with that until the next line.
"""

import json
import select
import sys

import torch
from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile

data = torch.zeros(32, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    for _ in range(50):
        data.sub_(1)


def work() -> None:
    for _ in range(50):
        data.add_(1)
    graph.replay()
    torch.cuda.synchronize()


while line := sys.stdin.readline().strip():
    seen = None
    if line == "start":
        profiler = profile(activities=[ProfilerActivity.CUDA])
        profiler.start()
    elif line == "stop":
        profiler.stop()
        seen = sum(event.device_type == DeviceType.CUDA for event in profiler.events())
    elif line == "work":
        work()
    print(json.dumps(seen), flush=True)
    while line == "run" and not select.select([sys.stdin], [], [], 0)[0]:
        work()
assert data[0].item() == 0
