"""Checks of `record --python`."""

import sys

from support import HERE, WAVETAP, Trace, check, launched, run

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
    paths = [each["path"] for each in analysis["ranges"]]
    assert ["step"] in paths and any("Optimizer.step#" in path[-1] for path in paths), paths
    kernels = len(launched(trace.whole(), "r.name"))
    return f"{kernels} kernels in {len(found)} stacks; {known / total:.1%} of GPU time has a line"


@check
def stacks_of_a_graph_captured_in_a_pause() -> str:
    flags = ["--python", "--profiler-calls"]
    found = folded(Trace.record("python-paused", *flags, sys.executable, SCRIPT))
    assert_has(found, line("replay"), line("capture"), line("product"))
    assert not any(line("eager") in frame for stack, _ in found for frame in stack)
    return f"{len(found)} stacks"
