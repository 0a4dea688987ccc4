"""launches.py SCENE LAUNCHER [TORCH]

Launches from many kinds of place. For each kernel that is to be checked, it prints its number of
workgroups and the stack that Python itself gives, as JSON.
"""

from __future__ import annotations

import asyncio
import atexit
import ctypes
import itertools
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from types import FrameType

scene, library = sys.argv[1:3]
# The first lets go of the GIL during a call, as PyTorch does.
gpu, gpu_with_gil = ctypes.CDLL(library), ctypes.PyDLL(library)
numbers = itertools.count(int(os.getenv("FIRST_NUMBER", "2")))


def stack(frame: FrameType | None) -> list[str]:
    names = []
    while frame:
        code = frame.f_code
        function = getattr(code, "co_qualname", code.co_name)
        file = code.co_filename.removeprefix(f"{os.path.dirname(os.__file__)}/")
        names.append(f"{function} ({file}:{frame.f_lineno})")
        frame = frame.f_back
    return names[::-1]


def expect(names: list[str]) -> int:
    number = next(numbers)
    os.write(1, f"{json.dumps([number, names])}\n".encode())
    return number


def here(*below: str) -> int:
    return expect([*stack(sys._getframe(1)), *below])


def in_threads(*bodies: Callable[[], object]) -> None:
    threads = [threading.Thread(target=body) for body in bodies]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


class Layer:
    def __init__(self) -> None:
        gpu.launch(here())

    def forward(self) -> None:
        gpu.launch(here())
        gpu_with_gil.launch(here())


def batches() -> Iterator[None]:
    for _ in range(2):
        gpu.launch(here())
        yield


async def serve() -> None:
    await asyncio.sleep(0)
    gpu.launch(here())


def descend(depth: int) -> None:
    if depth:
        descend(depth - 1)
    else:
        gpu.launch(expect(["(outer frames)", *stack(sys._getframe())[-128:]]))


def places() -> None:
    # Often enough for the interpreter to specialise the calls.
    for _ in range(80):
        Layer().forward()
    for _ in batches():
        sorted([1], key=lambda _: int(gpu.launch(here())))
    asyncio.run(serve())
    descend(500)
    in_threads(*[lambda: [Layer() for _ in range(20)]] * 4)
    for name in [*(f"cell{n}.py" for n in range(9)), "é.py", "模型.py", "🚀.py"] * 2:
        exec(compile("\n" * (next(numbers) % 3) + "gpu.launch(here())", name, "exec"))  # noqa: S102


def children() -> None:
    """A child can use HIP only if its parent had not."""
    if os.fork() == 0:
        Layer()
        return
    os.wait()
    command = [sys.executable, __file__, "threads", library]
    subprocess.run(command, env=os.environ | {"FIRST_NUMBER": "20"}, check=True)
    next(numbers)
    Layer()
    threads()
    gpu.drain()
    if os.fork() == 0:
        atexit._run_exitfuncs()
        os._exit(0)
    assert os.wait()[1] == 0
    Layer()


def threads() -> None:
    in_threads(Layer)


def finalising() -> None:
    """Daemon threads are still launching from deep stacks when the interpreter frees them."""

    def spin(depth: int) -> None:
        while depth == 0:
            gpu.drain()
        spin(depth - 1)

    atexit.register(Layer)
    Layer()
    for _ in range(3):
        threading.Thread(target=spin, args=(300,), daemon=True).start()
    time.sleep(0.05)


def graph() -> None:
    gpu.launch(1)
    gpu.begin_capture()
    Layer().forward()
    gpu.end_capture()
    gpu.replay()


def load_batch() -> None:
    threading.Event().wait(0.06)


def idle() -> None:
    for _ in range(12):
        load_batch()
        gpu.launch(1)
        gpu.drain()


def operators() -> None:
    """As PyTorch runs them: the backward pass on a thread of its own, and in reverse."""
    gpu.launch(1)
    torch, made = ctypes.CDLL(sys.argv[3]), []
    gpu.launch(here())
    for name in ("mm", "relu"):
        torch.forward(name.encode(), gpu.launch, expect([*(names := stack(sys._getframe())), name]))
        made.append(names)
    torch.forward(b"add", gpu.launch, expect([*(names := stack(sys._getframe())), "add"]))
    torch.backward(2, b"AddBackward0", gpu.launch, expect([*names, "AddBackward0"]))
    torch.backward(0, b"MmBackward0", gpu.launch, expect([*made[0], "MmBackward0"]))
    torch.backward(-1, b"AccumulateGrad", gpu.launch, expect(["AccumulateGrad"]))


globals()[scene]()
gpu.drain()
