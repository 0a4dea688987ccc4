"""What recording costs, beside the floor and other profilers.

The machine's speed drifts by more than the differences. So one program for each way stays running,
and they take short turns on the same cores, in a new order each round.
"""

import json
import os
import random
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO

from control import built, kernels
from support import HERE, TIMEOUT, WAVETAP, WORK, Trace, check, rows

ALONE = ["launch_costs", "step_costs"]
ROUNDS = int(os.getenv("ROUNDS", "31"))
# Its figures don't go through the profiler's own streams, which that may buffer or print to.
THROUGH_PIPES = 'exec "$@" <"$0.in" >"$0.out"'

Ways = dict[str, list[list[object]]]
Rounds = dict[str, list[dict[str, float]]]


@contextmanager
def started(name: str, tool: list[object], program: list[object]) -> Iterator[tuple[TextIO, Path]]:
    pipes = [WORK / f"{name}.{end}" for end in ("in", "out")]
    for pipe in pipes:
        os.mkfifo(pipe)
    words = ["timeout", "-k5", TIMEOUT, *tool, "sh", "-c", THROUGH_PIPES, name, *program]
    with (
        subprocess.Popen(list(map(str, words)), cwd=WORK, stdout=subprocess.DEVNULL),
        open(os.open(pipes[0], os.O_RDWR), "w") as orders,
    ):
        yield orders, pipes[1]


def take_turns(title: str, ways: Ways, program: list[object], count: int = ROUNDS) -> Rounds:
    """A way may have several programs, since two processes differ too. It gets their mean."""
    with ExitStack() as stack:
        runs = [
            (way, *stack.enter_context(started(f"{title}-{way}-{copy}", tool, program)))
            for way, tools in ways.items()
            for copy, tool in enumerate(tools)
        ]
        players = [(way, orders, stack.enter_context(path.open())) for way, orders, path in runs]

        def turn(player: tuple[str, TextIO, TextIO]) -> Any:
            print(file=player[1], flush=True)
            return json.loads(player[2].readline())

        with ThreadPoolExecutor(len(players)) as pool:
            list(pool.map(turn, players))
        rounds: Rounds = {way: [] for way in ways}
        for _ in range(count):
            random.shuffle(players)
            answers = [(player[0], turn(player)) for player in players]
            for way, figures in rounds.items():
                own = [answer for whose, answer in answers if whose == way]
                figures.append({key: statistics.mean(it[key] for it in own) for key in own[0]})
    return rounds


def compared(rounds: Rounds, figure: str, base: str) -> str:
    """Of each way's ratios to the base: the median, its quartiles, and the ratio of the sums."""
    yardsticks = [each[figure] for each in rounds[base]]
    report = f"\n  {figure}, of {base}'s {statistics.median(yardsticks) / 1e3:.2f} µs:"
    for way in (way for way in rounds if way != base):
        times = [each[figure] for each in rounds[way]]
        ratios = (ours / theirs for ours, theirs in zip(times, yardsticks, strict=True))
        low, middle, high = statistics.quantiles(ratios)
        whole = sum(times) / sum(yardsticks)
        report += f"\n    {way}: {middle:.3f} ({low:.3f} to {high:.3f}), {whole:.3f} in all"
    return report


def recording(name: str, copies: int, *flags: str) -> list[list[object]]:
    command = [WAVETAP, "record", "-q", *flags, "-o"]
    return [[*command, f"{name}-{copy}.wavetap"] for copy in range(copies)]


def size(name: str) -> str:
    trace = Trace(name)
    assert trace.json("info")["missing"] == []
    stored = sum(file.stat().st_size for file in (WORK / trace.name).iterdir())
    return f"{stored / kernels(trace):.1f} bytes for each of {kernels(trace)} kernels"


def rivals(title: str) -> Ways:
    """Nsight Compute has a copy of Nsight Systems, which is enough to record with."""
    ways: Ways = {"no tool": [[], []]}
    ways["floor"] = [["env", f"CUDA_INJECTION64_PATH={WORK}/floor.so"]] * 2
    inside = Path("/opt/nvidia").glob("nsight-compute/*/host/target-linux-x64/nsys")
    if nsys := shutil.which("nsys") or next(inside, None):
        flags = ["-tcuda,nvtx", "-snone", "--cpuctxsw=none", "--cuda-graph-trace=node"]
        ways["nsys"] = [[nsys, "profile", *flags, "-o", title]]
    return ways


@check
def launch_costs() -> str:
    ways = rivals("launch") | {"wavetap": recording("launch", 2)}
    rounds = take_turns("launch", ways, ["taskset", "-c", "2-3", built("rate")])
    assert kernels(Trace("launch-0")) == 15_000 * (ROUNDS + 1)
    report = size("launch-0")
    return report + "".join(compared(rounds, kind, "floor") for kind in ("single", "graph"))


@check
def step_costs() -> str:
    """Few of the light mode's windows fall in its turns. So it also runs with a hundred times as
    many, in which it records twenty times as much."""
    ways = rivals("step")
    ways |= {
        "torch.profiler": [["env", "PROFILE=kernels"]],
        "torch.profiler with all": [["env", "PROFILE=all"]],
        "wavetap": recording("step", 2),
        "--python": recording("python", 1, "--python"),
        "light's floor": [[*ways["floor"][0], "FLOOR_GRAPHS_ONLY=1"]] * 2,
        "light": recording("light", 2, "--light"),
        "dense": recording("dense", 1, "--light", "--window=20ms", "--every=100ms"),
    }
    rounds = take_turns("step", ways, [sys.executable, HERE / "step.py"])
    graphs = "SELECT count(*) FROM kernels WHERE name LIKE '(graph %'"
    memory = {
        way: (all[-1]["kB"] - rounds["no tool"][-1]["kB"]) // 1024 for way, all in rounds.items()
    }
    loops = ("launch-bound", "GPU-bound", "graph replay")
    report = f"{size('step-0')}; with --python, {size('python-0')}; added MB: {memory}"
    report += "".join(compared(rounds, loop, "no tool") for loop in loops)
    for name in ("light-0", "dense-0"):
        found = rows(Trace(name).whole(), graphs)
        assert found == [(5 + 10 * (ROUNDS + 1),)], f"{report}\n{name} has {found} graphs"
    single = "FROM kernels WHERE name NOT LIKE '(graph %'"
    joined = f"SELECT avg(stack_id IN (SELECT stack_id FROM regions)) {single}"
    assert rows(Trace("dense-0").whole(), joined)[0][0] > 0.99, report
    return report
