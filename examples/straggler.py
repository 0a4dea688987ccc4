"""A job of three ranks, of which the last pads its batches to four times their length.

With --mended, no rank pads.

NCCL refuses ranks that share a GPU. With too few GPUs this uses Gloo, which works on the CPU.
"""

import os
import sys
import tempfile

import torch
import torch.distributed as dist
from torch.cuda import nvtx

ROWS = [4096, 4096, 4096 if "--mended" in sys.argv else 16384]


def work(rank: int, store: str) -> None:
    os.environ.update(RANK=str(rank), WORLD_SIZE=str(len(ROWS)))
    gpus = torch.cuda.device_count()
    torch.cuda.set_device(rank % gpus)
    backend = "nccl" if gpus >= len(ROWS) else "gloo"
    dist.init_process_group(backend, store, rank=rank, world_size=len(ROWS))
    model = torch.nn.Linear(8192, 8192, device="cuda", dtype=torch.bfloat16).requires_grad_(False)
    batch = torch.randn(ROWS[rank], 8192, device="cuda", dtype=torch.bfloat16)

    for _ in range(100):
        with nvtx.range("step"):
            score = model(model(model(batch))).sum(dtype=torch.float32)
            with nvtx.range("reduce"):
                dist.all_reduce(score)
    torch.cuda.synchronize()
    dist.destroy_process_group()


with tempfile.TemporaryDirectory() as folder:
    arguments = (f"file://{folder}/store",)
    torch.multiprocessing.start_processes(work, arguments, len(ROWS), start_method="fork")
