"""Uploads each batch from ordinary host memory, which the driver must first copy to its own.

With --mended, the batch is in pinned memory, and the host does not wait for the copy.
"""

import sys

import torch
from torch.cuda import nvtx

mended = "--mended" in sys.argv
model = torch.nn.Linear(4096, 32768, device="cuda", dtype=torch.bfloat16).requires_grad_(False)
batch = torch.ones(4096, 4096, dtype=torch.bfloat16, pin_memory=mended)

for _ in range(30):
    with nvtx.range("step"):
        with nvtx.range("upload"):
            inputs = batch.to("cuda", non_blocking=mended)
        model(inputs)
torch.cuda.synchronize()
