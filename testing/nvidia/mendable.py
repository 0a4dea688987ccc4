"""Loops that each have one fault, and the mend that `analyze` advises for it.

Usage: [MENDED=1] mendable.py CASE...

For each line of its standard input it runs a little of each, under a label of the case's name and
the turn's number, and prints the nanoseconds of a step as JSON.
"""

import json
import os
import queue
import sys
import threading
import time
from collections.abc import Callable

import torch
from torch import nn
from torch.nn import functional
from torch.profiler import record_function

Step = Callable[[], object]
CASES: dict[str, Callable[[bool], Step]] = {}
STEPS = 16


def case(function: Callable[[bool], Step]) -> Callable[[bool], Step]:
    CASES[function.__name__] = function
    return function


def random(*shape: int, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
    return torch.randn(*shape, device="cuda", dtype=dtype)


def training(model: nn.Module, data: torch.Tensor, **options: bool) -> Step:
    kind = torch.optim.AdamW if options else torch.optim.SGD
    optimizer = kind(model.parameters(), lr=1e-6, **options)

    def step() -> None:
        model(data).sum().backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def graphed(step: Step) -> Step:
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    with torch.cuda.graph(graph):
        step()
    # The step keeps the graph's tensors alive.
    return lambda: (graph.replay(), step)


def layers(width: int, count: int) -> nn.Module:
    linear = [nn.Linear(width, width, bias=False) for _ in range(count)]
    return nn.Sequential(*linear).to("cuda", torch.bfloat16)


def streaming(count: int) -> nn.Module:
    """Under products that never rest, a GPU lowers its clock, which would eat into a gain."""
    return nn.Sequential(*(nn.ReLU() for _ in range(count)))


@case
def transformer_in_a_graph(mended: bool) -> Step:
    layer = nn.TransformerEncoderLayer(512, 8, 2048, dropout=0.0, batch_first=True)
    model = nn.TransformerEncoder(layer, 6).to("cuda", torch.bfloat16)
    step = training(model, random(16, 256, 512))
    return graphed(step) if mended else step


@case
def resnet_in_a_graph(mended: bool) -> Step:
    import torchvision

    model = torchvision.models.resnet50().to("cuda", torch.bfloat16)
    layout = torch.channels_last
    data = random(32, 3, 224, 224).contiguous(memory_format=layout)
    step = training(model.to(memory_format=layout), data)
    return graphed(step) if mended else step


@case
def no_waiting(mended: bool) -> Step:
    model, data = layers(4096, 2).requires_grad_(False), random(2048, 4096)
    return lambda: [model(data).sum() if mended else model(data).sum().item() for _ in range(8)]


@case
def loading_ahead(mended: bool) -> Step:
    model, data = streaming(14), random(16384, 16384)
    batches: queue.Queue[None] = queue.Queue(2)

    def load() -> None:
        while True:
            time.sleep(0.004)
            batches.put(None)

    if mended:
        threading.Thread(target=load, daemon=True).start()
    fetch: Step = batches.get if mended else lambda: time.sleep(0.004)
    return lambda: (fetch(), model(data).sum().item())


@case
def pinned_memory(mended: bool) -> Step:
    model = layers(8192, 2).requires_grad_(False)
    batch = torch.ones(4096, 8192, dtype=torch.bfloat16, pin_memory=mended)
    stream = torch.cuda.Stream() if mended else torch.cuda.current_stream()

    def step() -> None:
        with torch.cuda.stream(stream):
            data = batch.to("cuda", non_blocking=mended)
        torch.cuda.current_stream().wait_stream(stream)
        data.record_stream(torch.cuda.current_stream())
        model(data)

    return step


@case
def kept_memory(mended: bool) -> Step:
    model, data = streaming(8), random(16384, 16384)
    return lambda: (model(data).sum(), mended or torch.cuda.empty_cache())


@case
def tf32(mended: bool) -> Step:
    step = training(layers(4096, 4).float(), random(4096, 4096, dtype=torch.float32))
    return lambda: (torch.set_float32_matmul_precision("high" if mended else "highest"), step())


@case
def padded_vocabulary(mended: bool) -> Step:
    head = nn.Linear(2048, 50304 if mended else 50257, bias=False)
    model = nn.Sequential(layers(2048, 4), head.to("cuda", torch.bfloat16))
    return training(model, random(8192, 2048))


class Gated(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.up, self.gate, self.down = (nn.Linear(2048, 2048, bias=False) for _ in range(3))
        self.scale = nn.Parameter(torch.ones(2048))

    def forward(self, data: torch.Tensor) -> torch.Tensor:
        normal = data * torch.rsqrt(data.pow(2).mean(-1, keepdim=True) + 1e-6) * self.scale
        gate, up = self.gate(normal), self.up(normal)
        return data + self.down(0.5 * gate * (1 + torch.tanh(0.8 * (gate + 0.04 * gate**3))) * up)


@case
def fused_by_compiling(mended: bool) -> Step:
    model = nn.Sequential(Gated(), Gated()).to("cuda", torch.bfloat16)
    return training(torch.compile(model) if mended else model, random(32768, 2048))


class Attention(nn.Module):  # type: ignore[misc]
    def __init__(self, is_fused: bool) -> None:
        super().__init__()
        self.inputs, self.is_fused = nn.Linear(2048, 3 * 2048, bias=False), is_fused

    def forward(self, data: torch.Tensor) -> torch.Tensor:
        query, key, value = self.inputs(data).view(8, -1, 3, 16, 128).permute(2, 0, 3, 1, 4)
        if self.is_fused:
            return functional.scaled_dot_product_attention(query, key, value)
        return (query @ key.transpose(-1, -2) / 128**0.5).softmax(-1) @ value


@case
def fused_attention(mended: bool) -> Step:
    model = nn.Sequential(layers(2048, 8), Attention(mended)).to("cuda", torch.bfloat16)
    return training(model, random(8, 2048, 2048))


@case
def fused_optimizer(mended: bool) -> Step:
    options = {"fused": True} if mended else {"foreach": True}
    return training(layers(8192, 6), random(2048, 8192), **options)


@case
def channels_last(mended: bool) -> Step:
    layout = torch.channels_last if mended else torch.contiguous_format
    model = nn.Sequential(*(nn.Conv2d(128, 128, 3, padding=1, bias=False) for _ in range(6)))
    data = random(128, 128, 56, 56).contiguous(memory_format=layout)
    return training(model.to("cuda", torch.bfloat16, memory_format=layout), data)


@case
def no_leak(mended: bool) -> Step:
    model, data, kept = layers(4096, 4), random(8192, 4096), []
    return lambda: kept.append(model(data).sum().detach() if mended else model(data).sum())  # leak


def nanoseconds(step: Step, label: str) -> float:
    for _ in range(3):
        step()
    torch.cuda.synchronize()
    with record_function(label):
        start = time.perf_counter_ns()
        for _ in range(STEPS):
            with record_function("step"):
                step()
        torch.cuda.synchronize()
        return (time.perf_counter_ns() - start) / STEPS


loops = {name: CASES[name]("MENDED" in os.environ) for name in sys.argv[1:]}
for turn, _ in enumerate(sys.stdin):
    figures = {name: nanoseconds(step, f"{name} {turn}") for name, step in loops.items()}
    print(json.dumps(figures), flush=True)
    # Not before, since many of these start at once.
    for thread in os.listdir("/proc/self/task") if turn == 0 else []:
        os.sched_setaffinity(int(thread), {2, 3, 4})
