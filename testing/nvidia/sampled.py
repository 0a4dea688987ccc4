"""A Triton kernel with a hot line, among PyTorch's own kernels, launched singly and in a graph."""

import torch
import triton  # type: ignore[import-not-found]
import triton.language as tl  # type: ignore[import-not-found]


def spin(values):  # type: ignore[no-untyped-def]
    x = tl.load(values + tl.arange(0, 128))
    for _ in range(20000):
        x = tl.sqrt(x + 1.5)  # The hot line.
    tl.store(values + tl.arange(0, 128), x)


def step() -> None:
    kernel[(64,)](torch.softmax(a @ a, 0))


kernel, a = triton.jit(spin), torch.randn(2048, 2048, device="cuda")
step()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    step()
for _ in range(3):
    graph.replay()
torch.cuda.synchronize()
