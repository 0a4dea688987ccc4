"""Reads each batch from slow storage, on the thread that should be feeding the GPU.

With --mended, the loader's workers read ahead.
"""

import sys
import time

import torch
from torch.cuda import nvtx
from torch.utils.data import DataLoader


class Storage:
    def __getitem__(self, index: int) -> torch.Tensor:
        time.sleep(0.01)
        return torch.arange(index, index + 16384)


STEPS = 40
workers = 4 if "--mended" in sys.argv else 0
loader = DataLoader(Storage(), None, sampler=range(STEPS), num_workers=workers, pin_memory=True)
batches = iter(loader)
layers = [torch.nn.Linear(8192, 8192, device="cuda", dtype=torch.bfloat16) for _ in range(2)]
table = torch.nn.Embedding(32768, 8192, device="cuda", dtype=torch.bfloat16)
model = torch.nn.Sequential(table, *layers).requires_grad_(False)

for _ in range(STEPS):
    with nvtx.range("step"):
        with nvtx.range("load"):
            tokens = next(batches)
        with nvtx.range("forward"):
            model(tokens.cuda(non_blocking=True))
torch.cuda.synchronize()
