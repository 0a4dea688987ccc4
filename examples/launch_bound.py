"""A recurrent cell of tiny kernels, which the GPU runs faster than Python can launch them.

With --mended, each step is captured once as a CUDA graph, and then replayed.
"""

import sys

import torch
from torch.cuda import nvtx

weight = torch.randn(1024, 1024, device="cuda", dtype=torch.bfloat16) / 32
state = torch.randn(1024, 1024, device="cuda", dtype=torch.bfloat16)


def unroll() -> None:
    for _ in range(20):
        with nvtx.range("project"):
            update = state @ weight
        with nvtx.range("gate"):
            state.lerp_(update.tanh(), update.sigmoid())


step = unroll
step()  # Libraries load their kernels on first use, which a capture does not allow.
if "--mended" in sys.argv:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        unroll()
    step = graph.replay

for _ in range(12):
    with nvtx.range("step"):
        step()
torch.cuda.synchronize()
