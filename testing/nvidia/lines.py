"""Trains eagerly, in a CUDA graph and compiled. stacks.py finds its lines by their comments."""

import time
from typing import Any

import torch


class Twice(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(_: Any, x: torch.Tensor) -> torch.Tensor:
        return x * 2

    @staticmethod
    def backward(_: Any, gradient: torch.Tensor) -> torch.Tensor:
        return gradient * 2  # own backward


weight = torch.randn(1024, 1024, device="cuda", requires_grad=True)
layer = torch.nn.TransformerEncoderLayer(1024, 8, batch_first=True).cuda()
optimizer = torch.optim.SGD([weight, *layer.parameters()], lr=1e-6)
batch = torch.zeros(2, 512, 1024, device="cuda")


def load_batch() -> torch.Tensor:
    time.sleep(0.03)  # load
    return torch.ones(batch.shape)


def step() -> None:
    optimizer.zero_grad()
    hidden = layer(batch)
    first = hidden[0]  # view
    product = first @ weight  # product
    loss = Twice.apply(product).square().mean()  # custom
    loss.backward()
    optimizer.step()  # update


def main() -> None:
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(20):
            with torch.cuda.nvtx.range("step"):
                batch.copy_(load_batch())  # upload
                step()  # eager
    torch.cuda.profiler.start()
    torch.cuda.profiler.stop()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()  # capture
    torch.cuda.profiler.start()
    for _ in range(5):
        graph.replay()  # replay
    torch.compile(lambda x: x.sin() + 1)(batch)  # compiled
    torch.cuda.synchronize()


main()
