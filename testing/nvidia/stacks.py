"""Checks of `record --python`. `stacks_cost` needs the GPU to itself."""

import json
import os
import statistics
import subprocess
import sys
from contextlib import ExitStack

from support import HERE, WAVETAP, WORK, Trace, check, launched, run

ALONE = ("stacks_cost",)
SCRIPT = HERE / "lines.py"


def line(tag: str) -> str:
    """How the frame ends that is at the script's line with this comment."""
    lines = SCRIPT.read_text().splitlines()
    (number,) = [at for at, text in enumerate(lines, 1) if text.endswith(f"# {tag}")]
    return f"({SCRIPT}:{number})"


def folded(trace: Trace) -> list[tuple[list[str], int]]:
    lines = [text.rsplit(" ", 1) for text in run(WAVETAP, "flame", trace.name).splitlines()]
    return [(stack.split(";"), int(nanos)) for stack, nanos in lines]


def assert_has(stacks: list[tuple[list[str], int]], *parts: str) -> None:
    """Some stack has frames with these parts, in this order."""

    def has(stack: list[str]) -> bool:
        frames = iter(stack)
        return all(any(part in frame for frame in frames) for part in parts)

    near = [stack for stack, _ in stacks if any(parts[-1] in frame for frame in stack)]
    assert any(has(stack) for stack, _ in stacks), (parts, near[:3])


@check
def stacks() -> str:
    trace = Trace.record("python", "--python", sys.executable, SCRIPT)
    found = folded(trace)
    assert_has(found, "step", line("eager"), line("product"), "aten::matmul", "aten::mm")
    assert_has(found, line("eager"), line("product"), "MmBackward0", "aten::mm")
    assert_has(found, line("eager"), line("view"), "SelectBackward0")
    assert_has(found, line("eager"), line("custom"), "TwiceBackward", line("own backward"))
    assert_has(found, line("eager"), line("update"), "aten::_foreach")
    assert_has(found, line("upload"), "aten::copy_", "host to device")
    assert_has(found, line("replay"), line("capture"), line("product"), "aten::mm")
    assert_has(found, line("replay"), line("capture"), line("product"), "MmBackward0")
    assert_has(found, line("compiled"), "triton_")
    total = sum(nanos for _, nanos in found)
    known = sum(nanos for stack, nanos in found if any(str(SCRIPT) in frame for frame in stack))
    assert known > 0.95 * total, (known, total)

    analysis = trace.json("analyze")
    idle = analysis["processes"][0]["gpus"][0]["idle"]["by_activity"]
    assert any(line("load") in str(share["name"]) for share in idle), idle
    assert [each["path"] for each in analysis["ranges"]] == [["step"]], analysis["ranges"]
    kernels = len(launched(trace.whole(), "r.name"))
    return f"{kernels} kernels in {len(found)} stacks; {known / total:.1%} of GPU time has a line"


@check
def stacks_of_a_graph_captured_in_a_pause() -> str:
    flags = ["--python", "--profiler-calls"]
    found = folded(Trace.record("python-paused", *flags, sys.executable, SCRIPT))
    assert_has(found, line("replay"), line("capture"), line("product"))
    assert not any(line("eager") in frame for stack, _ in found for frame in stack)
    return f"{len(found)} stacks"


@check
def stacks_cost() -> str:
    """The programs stay alive and take turns, since the machine's speed drifts."""
    record = [WAVETAP, "record", "--strict", "-qo"]
    ways = {
        "no tool": [],
        "record": [*record, "a.wavetap"],
        "--python": [*record, "b.wavetap", "--python"],
    }
    program = [sys.executable, HERE / "turns.py"]
    times: dict[str, list[float]] = {way: [] for way in ways}
    with ExitStack() as stack:
        pipe = subprocess.PIPE
        jobs = [
            stack.enter_context(
                subprocess.Popen([*map(str, way + program)], cwd=WORK, stdin=pipe, stdout=pipe)
            )
            for way in ways.values()
        ]
        for turn in range(-3, int(os.getenv("ROUNDS", "21"))):
            for way, job in zip(ways, jobs, strict=True):
                assert job.stdin and job.stdout
                os.write(job.stdin.fileno(), b"\n")
                milliseconds = json.loads(job.stdout.readline())
                times[way] += [milliseconds] * (turn >= 0)
    assert [job.returncode for job in jobs] == [0, 0, 0]
    ratios = [ours / plain for ours, plain in zip(times["--python"], times["record"], strict=True)]
    low, middle, high = statistics.quantiles(ratios)
    medians = ", ".join(f"{way} {statistics.median(each):.2f}" for way, each in times.items())
    (process,) = Trace("b").json("info")["processes"]
    kernels, calls = (process["counts"][kind]["kept"] for kind in ("kernels", "calls"))
    sizes = [sum(file.stat().st_size for file in (WORK / f"{it}.wavetap").iterdir()) for it in "ab"]
    return (
        f"{medians} ms a step; --python / record {middle:.3f} (quartiles {low:.3f}, {high:.3f}); "
        f"{kernels} kernels, each with {calls / kernels:.0f} calls and "
        f"{sizes[1] / kernels:.0f} bytes, or {sizes[0] / kernels:.0f} without"
    )
