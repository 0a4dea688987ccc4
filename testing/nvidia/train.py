"""A small transformer's training loop, which knows nothing of wavetap.

With --profile, it runs under torch.profiler from before its first kernel, and prints how many
kernels that saw. With --profile-late it does the same from the middle of the run.
"""

import argparse
import contextlib
import os

import torch
from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile
from torch.utils.data import DataLoader, TensorDataset

parser = argparse.ArgumentParser()
for flag in ("--compile", "--profile", "--profile-late"):
    parser.add_argument(flag, action="store_true")
parser.add_argument("--workers", type=int, default=0)
options = parser.parse_args()


def train(steps: int) -> None:
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
    layers = torch.nn.TransformerEncoder(layer, 1 if options.compile else 6).cuda()
    model = torch.compile(layers) if options.compile else layers
    optimizer = torch.optim.AdamW(layers.parameters())
    data = TensorDataset(torch.randn(8 * steps, 64, 256))
    for (batch,) in DataLoader(data, batch_size=8, num_workers=options.workers):
        with torch.cuda.nvtx.range("step"):
            loss = model(batch.cuda()).square().mean()
            optimizer.zero_grad()
            loss.backward()
            if torch.distributed.is_initialized():
                torch.distributed.all_reduce(loss.detach().cpu())
            optimizer.step()
    torch.cuda.synchronize()


def main() -> None:
    if "RANK" in os.environ:
        torch.distributed.init_process_group("gloo")
    if options.profile_late:
        train(5)
    wanted = options.profile or options.profile_late
    with (
        profile(activities=[ProfilerActivity.CUDA]) if wanted else contextlib.nullcontext() as seen
    ):
        train(20)
    if seen:
        on_gpu = [event.name for event in seen.events() if event.device_type == DeviceType.CUDA]
        print(sum(not name.startswith(("Memcpy", "Memset")) for name in on_gpu))


if __name__ == "__main__":
    main()
