"""Checks the wheel on a real NVIDIA GPU. Needs a Python with PyTorch, pyarrow, pandas and pip.

Usage: python3 wheel.py WHEEL

It installs the wheel in a new virtual environment that also sees this Python's packages. The
functions below then run there, each in a process of its own.
"""

import ctypes
import os
import site
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

STEPS, PRODUCTS = 5, 3


def train() -> None:
    import torch
    import wavetap

    device = "cuda" if torch.cuda.is_available() else "cpu"
    weights = torch.randn(256, 256, device=device, requires_grad=True)

    @wavetap.range("step")
    def step() -> None:
        with wavetap.range("forward"):
            product = weights
            for _ in range(PRODUCTS):
                product = torch.tanh(product @ weights)
        product.sum().backward()

    step()
    with wavetap.recording():
        for _ in range(STEPS):
            step()
    step()
    weights.grad.cpu()

    @wavetap.range
    def whole_graph() -> object:
        with wavetap.range("inside"):
            return weights + 1

    torch.compile(whole_graph, backend="eager", fullgraph=True)()


def copy() -> None:
    """Uses the driver alone, and so brings no CUPTI."""
    cuda, context, memory = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
    assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert cuda.cuCtxSetCurrent(context) == cuda.cuMemAlloc_v2(ctypes.byref(memory), 4096) == 0
    assert cuda.cuMemcpyHtoD_v2(memory, bytes(4096), 4096) == cuda.cuCtxSynchronize() == 0


def record(program: str, *flags: str) -> str:
    command = [f"{sys.prefix}/bin/wavetap", "record", *flags]
    command += ["-o", f"{program}.wavetap", "--", sys.executable, __file__, program]
    subprocess.run(command, check=True, timeout=150, stdout=subprocess.DEVNULL)
    return f"{program}.wavetap"


def check_pytorch() -> None:
    import wavetap

    assert wavetap.__file__.startswith(sys.prefix), wavetap.__file__
    trace = wavetap.open(record("train", "--profiler-calls"))
    ranges, kernels = trace.to_pandas("ranges"), trace.to_pandas("kernels")
    assert list(ranges["name"]) == ["step", "forward"] * STEPS, ranges["name"]
    assert "<iframe" in trace.report()._repr_html_()
    counted = sum(row["count"] for row in trace.summary()["kernels"])
    assert len(kernels) == counted > 0, f"{len(kernels)} kernels, and {counted} in the summary"
    assert trace.info()["missing"] == []
    assert kernels["call_id"].isin(trace.to_pandas("calls")["call_id"]).all()

    forward = kernels[kernels["range_id"].isin(ranges[ranges["name"] == "forward"]["range_id"])]
    tanhs = forward["name"].str.contains("tanh").sum()
    assert tanhs == STEPS * PRODUCTS, forward["name"].value_counts()
    (analysed,) = (it for it in trace.analyze()["ranges"] if it["path"] == ["step", "forward"])
    assert analysed["kernel_count"] == len(forward), analysed
    print(f"ok pytorch: {len(kernels)} kernels, of which {len(forward)} are in forward")


def check_extra() -> None:
    """The machine's CUPTI wheel is put where the extra installs it, since there is no network."""
    import wavetap

    found = (path for folder in sys.path for path in Path(folder).glob("nvidia/*/lib/libcupti.so*"))
    Path(site.getsitepackages()[0], "nvidia").symlink_to(next(found).parents[2])
    trace = wavetap.open(record("copy"))
    (process,) = trace.info()["processes"]
    assert sys.prefix in process["runtimes"][0], process["runtimes"]
    assert [row["bytes"] for row in trace.summary()["copies"]] == [4096]
    print(f"ok extra: {process['runtimes'][0]}")


def main(wheel: Path) -> None:
    os.environ.pop("PYTHONPATH", None)
    with tempfile.TemporaryDirectory() as folder:
        venv.create(f"{folder}/venv", symlinks=True)
        python = f"{folder}/venv/bin/python"
        install = ["-m", "pip", "--python", python, "install", "--quiet", "--no-deps", str(wheel)]
        subprocess.run([sys.executable, *install], check=True)
        (packages,) = Path(folder).glob("venv/lib/python*/site-packages")
        (packages / "machine.pth").write_text("\n".join(sys.path[1:]))
        statuses = [
            subprocess.call([python, __file__, check.__name__], cwd=folder)
            for check in (check_pytorch, check_extra)
        ]
    sys.exit(any(statuses))


if __name__ == "__main__":
    if sys.argv[1].endswith(".whl"):
        main(Path(sys.argv[1]).resolve())
    else:
        globals()[sys.argv[1]]()
