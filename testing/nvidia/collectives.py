"""One rank's collectives: through torch.distributed, and then through ctypes as vLLM has them."""

import ctypes
import tempfile
from pathlib import Path

import torch
import torch.distributed as dist


class UniqueId(ctypes.Structure):
    _fields_ = (("internal", ctypes.c_byte * 128),)


def through_torch(gpu: torch.device, folder: str) -> None:
    store = f"file://{folder}/store"
    dist.init_process_group("nccl", init_method=store, rank=0, world_size=1, device_id=gpu)
    # With one rank, only an average takes a kernel.
    dist.all_reduce(torch.ones(1000, device=gpu), op=dist.ReduceOp.AVG)
    part = torch.ones(300, dtype=torch.bfloat16, device=gpu)
    dist.all_gather_into_tensor(torch.empty_like(part), part)
    dist.broadcast(torch.ones(7, dtype=torch.int64, device=gpu), src=0)
    dist.all_reduce(torch.ones(11, device=gpu), group=dist.new_group([0]))
    torch.cuda.synchronize()
    dist.destroy_process_group()


def through_ctypes(gpu: torch.device) -> None:
    mapped = {word for word in Path("/proc/self/maps").read_text().split() if "/libnccl.so" in word}
    assert len(mapped) == 1, f"PyTorch has loaded these copies of NCCL: {mapped}"
    nccl, unique, world = ctypes.CDLL(mapped.pop()), UniqueId(), ctypes.c_void_p()
    given, result = torch.ones(13, device=gpu), torch.zeros(13, device=gpu)
    buffers = [ctypes.c_void_p(tensor.data_ptr()) for tensor in (given, result)]
    float32, add = 7, 0
    assert nccl.ncclGetUniqueId(ctypes.byref(unique)) == 0
    assert nccl.ncclCommInitRank(ctypes.byref(world), 1, unique, 0) == 0
    assert nccl.ncclAllReduce(*buffers, ctypes.c_size_t(13), float32, add, world, None) == 0
    torch.cuda.synchronize()
    assert result.sum().item() == 13 and nccl.ncclCommDestroy(world) == 0


if __name__ == "__main__":
    device = torch.device("cuda", 0)
    torch.cuda.set_device(device)
    with tempfile.TemporaryDirectory() as temporary:
        through_torch(device, temporary)
    through_ctypes(device)
