"""model.py SCENE LAUNCHER ALLOCATOR

A real PyTorch for CPUs, whose matrix products launch a kernel each on the simulated GPU.
"""

import asyncio
import ctypes
import json
import sys
import threading
import warnings

scene = sys.argv[1]
gpu, allocator = map(ctypes.CDLL, sys.argv[2:4])
warnings.simplefilter("ignore")

# The allocator has to be loaded first, as a GPU's would be.
import torch
from torch import nn
from torch.profiler import record_function
from torch.utils.checkpoint import checkpoint

MIB = 1 << 20


def product(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    gpu.launch(1)
    return torch.ones(left.shape[0], right.shape[1], dtype=left.dtype)


replaced = torch.library.Library("aten", "IMPL")
replaced.impl("mm", product, "CPU")


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.mlp = nn.Sequential(nn.Linear(16, 32, False), nn.GELU(), nn.Linear(32, 16, False))
        self.register_module("absent", None)

    def forward(self, data: torch.Tensor) -> torch.Tensor:
        return self.mlp(data).tanh()


class Model(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList([Block(), Block()])

    def forward(self, data: torch.Tensor) -> torch.Tensor:
        return checkpoint(self.layers[1], self.layers[0](data), use_reentrant=False)


def train() -> None:
    model = Model().bfloat16()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.0)
    optimizer.register_step_post_hook(lambda *_: gpu.launch(2))
    for _ in range(5):
        with record_function("my_forward"):
            loss = model(torch.ones(8, 16, dtype=torch.bfloat16)).sum()
        loss.backward()
        optimizer.step()


def labels() -> None:
    async def task(name: str, seconds: float) -> None:
        with record_function(name):
            await asyncio.sleep(seconds)

    async def both() -> None:
        await asyncio.gather(task("first", 0.01), task("second", 0.05))

    with record_function("outer"):
        asyncio.run(both())
    handed_on = record_function("handed on").__enter__()
    other = threading.Thread(target=handed_on.__exit__, args=[None] * 3)
    other.start()
    other.join()


def shapes() -> None:
    """Prints what PyTorch's own profiler says of each operator that has inputs."""
    image, heads = torch.ones(2, 3, 9, 9), torch.ones(2, 4, 5, 8, dtype=torch.bfloat16)
    with torch.profiler.profile(record_shapes=True) as profile, record_function("compared"):
        torch.conv2d(image, torch.ones(4, 3, 3, 3), stride=2, padding=(1, 0))
        nn.functional.scaled_dot_product_attention(heads, heads, heads, is_causal=True)
        torch.ones(1, 2, 1, 2, 1, 2, 3, dtype=torch.int64).sum((0, -1))
        torch.cat([image.double(), image.double()]).to(torch.float8_e4m3fn)
    profile.export_chrome_trace("theirs.json")
    # These have no sizes to ask for.
    torch.nested.nested_tensor([torch.ones(2), torch.ones(3)]).relu()
    torch.eye(3).to_sparse().abs()
    compiled = torch.compile(lambda it: it.sin() * 2, dynamic=True, backend="aot_eager")
    print(json.dumps(compiled(torch.zeros(5, 6)).sum().item()))


def models() -> None:
    """Each is freed before the next is made, and so they take each other's addresses."""
    for depth in range(1, 40):
        model = nn.Sequential(*(nn.Identity() for _ in range(depth)), nn.Linear(4, depth, False))
        model(torch.ones(2, 4))
        del model


def leak() -> None:
    allocator.allocate(900 * MIB)  # weights
    for _ in range(20):
        with record_function("step"):
            allocator.allocate(100 * MIB)  # kept
            scratch = allocator.allocate(300 * MIB)  # scratch
            gpu.launch(1)
            if not scratch:
                sys.exit("out of memory")
            allocator.release(scratch)
            gpu.drain()


gpu.drain()
globals()[scene]()
gpu.drain()
