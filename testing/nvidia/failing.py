"""failing.py HOW: a PyTorch program that meets an error of CUDA's, and exits with 1."""

import contextlib
import sys

import torch

how = sys.argv[1]
data = torch.zeros(32, device="cuda")


def work() -> None:
    for _ in range(300):
        data.add_(1)
    data[0].item()


work()
if how == "assert":
    data[torch.tensor([99], device="cuda")]
    work()
if how == "memory":
    torch.empty(1 << 42, dtype=torch.uint8, device="cuda")
with contextlib.suppress(torch.OutOfMemoryError):
    torch.empty(1 << 42, dtype=torch.uint8, device="cuda")
work()
sys.exit("This has nothing to do with the GPU.")
