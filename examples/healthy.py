"""A training loop that keeps the GPU busy, and so has no findings."""

import torch
from torch.cuda import nvtx

layers = [torch.nn.Linear(4096, 4096, device="cuda", dtype=torch.bfloat16) for _ in range(3)]
model = torch.nn.Sequential(layers[0], torch.nn.GELU(), layers[1], torch.nn.GELU(), layers[2])
optimizer = torch.optim.AdamW(model.parameters(), fused=True)
batch = torch.randn(16384, 4096, device="cuda", dtype=torch.bfloat16)

for _ in range(20):
    with nvtx.range("step"):
        with nvtx.range("forward"):
            loss = torch.nn.functional.mse_loss(model(batch), batch)
        with nvtx.range("backward"):
            loss.backward()
        with nvtx.range("update"):
            optimizer.step()
            optimizer.zero_grad()
torch.cuda.synchronize()
