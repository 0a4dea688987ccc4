"""Holds `analyze` and `diff` to the programs in examples/, each of which has one known fault.

With CAPTURES=FOLDER, the captures are kept there. Those in crates/cli/tests/h100 were taken so.
"""

import fcntl
import functools
import os
import shutil
import subprocess
import sys
from typing import Any

from support import CHECKS, HERE, TIMEOUT, WAVETAP, WORK, Trace, check, completed, run

EXAMPLES = HERE.parents[1] / "examples"
# Each check's program, and the fault that must come first.
CASES = {
    "launch_bound": ("launch_bound.py", "launch_bound"),
    "blocking_sync": ("blocking_sync.py", "blocking_sync"),
    "pageable_copies": ("pageable_copies.py", "pageable_copies"),
    "allocation_in_loop": ("allocation_in_loop.cu", "allocation_in_loop"),
    "small_grids": ("small_grids.cu", "small_grids"),
    "host_stall": ("host_stall.py", "data_loader"),
    "straggler": ("straggler.py", "straggler"),
    "train": ("transformer.py train", "launch_bound"),
    "generate": ("transformer.py generate", "compilation"),
}
VERSIONS = {"": "", "-mended": " --mended", "-again": " --mended"}
RUNS = {"healthy": "healthy.py"} | {
    name + version: program + flag
    for name, (program, _) in CASES.items()
    for version, flag in VERSIONS.items()
}
ALONE = [*CASES, "healthy", "captured_ranges"]


class Waiting:
    """A recording of a Python program, which starts up now and uses the GPU only in its turn."""

    def __init__(self, name: str, script: str, *flags: str) -> None:
        self.gate = (WORK / f"{name}.gate").open("w")
        fcntl.flock(self.gate, fcntl.LOCK_EX)
        record = ["timeout", "-k5", TIMEOUT, WAVETAP, "record", "-qo", f"{name}.wavetap"]
        program = [sys.executable, HERE / "in_turn.py", self.gate.name, EXAMPLES / script, *flags]
        self.process = subprocess.Popen(
            [*map(str, record + program)],
            cwd=WORK,
            env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def await_start(self) -> None:
        assert self.process.stdout
        self.process.stdout.readline()

    def run(self) -> subprocess.CompletedProcess[str]:
        self.gate.close()
        output, errors = self.process.communicate()
        return subprocess.CompletedProcess(self.process.args, self.process.wait(), output, errors)


@functools.cache
def built(source: str) -> str:
    program = f"./{source.removesuffix('.cu')}"
    run("nvcc", "-O2", "-arch=native", EXAMPLES / source, "-o", program)
    return program


@functools.cache
def record_all() -> dict[str, subprocess.CompletedProcess[str]]:
    python = {name: Waiting(name, *words.split()) for name, words in RUNS.items() if ".py" in words}
    sources = {name: words.split() for name, words in RUNS.items() if name not in python}
    cuda = {name: [built(source), *flags] for name, (source, *flags) in sources.items()}
    for waiting in python.values():
        waiting.await_start()
    done = {name: waiting.run() for name, waiting in python.items()}
    for name, command in cuda.items():
        done[name] = completed(WAVETAP, "record", "-qo", f"{name}.wavetap", *command, may_fail=True)
    if folder := os.getenv("CAPTURES"):
        for capture in (Trace(name).name for name in RUNS):
            shutil.copytree(WORK / capture, f"{folder}/{capture}")
    return done


def analysis(name: str) -> Any:
    done = record_all()[name]
    assert done.returncode == 0, f"{name}: {done.stderr[-2000:]}"
    found = Trace(name).json("analyze")
    assert found["missing"] == [], found["missing"]
    return found


def faults(name: str) -> list[str]:
    """Dense products take even a healthy GPU to its limit of power."""
    return [it["fault"] for it in analysis(name)["findings"] if it["fault"] != "throttling"]


def diff(before: str, after: str, status: int) -> str:
    traces = Trace(before).name, Trace(after).name
    done = completed(WAVETAP, "diff", *traces, "--fail-above=5%", may_fail=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def check_case(name: str) -> str:
    fault, faulty, mended = CASES[name][1], faults(name), faults(f"{name}-mended")
    assert faulty[:1] == [fault] and fault not in mended, (faulty, mended)
    diff(f"{name}-mended", f"{name}-again", 0)
    steps = diff(f"{name}-mended", name, 1).splitlines()[0]
    outputs = {record_all()[name + version].stdout.strip() for version in VERSIONS} - {""}
    return f"{faulty}, and mended {mended}. {steps} {outputs or ''}"


CHECKS.update({name: functools.partial(check_case, name) for name in CASES})


def kernels_by_range(name: str) -> dict[str, int]:
    return {" > ".join(each["path"]): each["kernel_count"] for each in analysis(name)["ranges"]}


@check
def healthy() -> str:
    assert faults("healthy") == [], analysis("healthy")["findings"]
    kernels = kernels_by_range("healthy")
    assert kernels["step > backward"] > kernels["step > forward"], kernels
    return f"no findings; kernels by range: {kernels}"


@check
def captured_ranges() -> str:
    """A replayed graph has the ranges that the same code has when it is run."""
    direct, replayed = kernels_by_range("launch_bound"), kernels_by_range("launch_bound-mended")
    assert direct == replayed and direct["step > gate"] == 12 * 20 * 3, (direct, replayed)
    kernels = kernels_by_range("train-mended")
    parts = [kernels[f"step > {part}"] for part in ("forward", "backward", "update")]
    assert parts[1] > parts[0], kernels
    return f"{replayed}; the transformer's forward, backward and update have {parts}"
