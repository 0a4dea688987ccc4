"""For each line of input, trains a small transformer for ten steps, and prints the milliseconds that
one took. The host is the bottleneck, so all that a tool adds there shows."""

import sys
import time

import torch

STEPS = 10
layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 6).cuda()
optimizer = torch.optim.AdamW(model.parameters())
batch = torch.randn(8, 64, 256, device="cuda")
for _ in sys.stdin:
    start = time.perf_counter()
    for _step in range(STEPS):
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
    torch.cuda.synchronize()
    print((time.perf_counter() - start) * 1000 / STEPS, flush=True)
