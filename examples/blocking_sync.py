"""An evaluation loop that reads its score after each batch, and so keeps draining the GPU.

With --mended, the scores are added up on the GPU, and read once.
"""

import sys

import torch
from torch.cuda import nvtx

torch.manual_seed(0)
model = torch.nn.Linear(4096, 4096, device="cuda", dtype=torch.bfloat16).requires_grad_(False)
batch = torch.randn(4096, 4096, device="cuda", dtype=torch.bfloat16)

total = 0.0
for _ in range(100):
    with nvtx.range("step"):
        score = model(batch).mean(dtype=torch.float32)
        with nvtx.range("log"):
            total += score if "--mended" in sys.argv else score.item()
print(f"score {float(total):.3f}")
