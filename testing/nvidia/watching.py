"""What `wavetap watch` costs, and what it catches on a GPU.

Two processes that should be alike differ by more than 1%. So one process takes all the turns, and in
every other one its watch is stopped, and the watch's perf events are switched off. The labels that
the program writes, two in a step, are in both. A watch that is continued first does all that fell due
while it was stopped, so a turn lasts for many of its samples.
"""

import ctypes
import fcntl
import json
import math
import os
import random
import signal
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from costs import cpu_share, started, tool_processes
from support import HERE, TIMEOUT, WAVETAP, WORK, check, completed

ALONE = ["watch_costs", "watch_catches"]
LEAST_PAIRS = 25
WIDEST = 0.008
TURN_SECONDS = 0.25
PIDFD_GETFD = 438
PERF_ENABLE, PERF_DISABLE = 0x2400, 0x2401


@contextmanager
def stopped(watch: int) -> Iterator[int]:
    """The kernel would go on interrupting the program for its perf events. Gives their number."""
    with ExitStack() as stack:
        os.kill(watch, signal.SIGSTOP)
        stack.callback(os.kill, watch, signal.SIGCONT)
        while Path(f"/proc/{watch}/stat").read_text().rsplit(") ", 1)[1][0] != "T":
            pass
        stack.callback(os.close, process := os.pidfd_open(watch))
        links = Path(f"/proc/{watch}/fd").iterdir()
        events = [int(link.name) for link in links if "[perf_event]" in os.readlink(link)]
        for event in events:
            copy = ctypes.CDLL(None).syscall(PIDFD_GETFD, process, event, 0)
            stack.callback(os.close, copy)
            fcntl.ioctl(copy, PERF_DISABLE)
            stack.callback(fcntl.ioctl, copy, PERF_ENABLE)
        yield len(events)


def bounds(ratios: list[float]) -> tuple[float, float]:
    """The ranks on both sides of the median that hold it with 95% confidence."""
    ordered, reach = sorted(ratios), math.ceil(0.98 * math.sqrt(len(ratios)))
    return ordered[len(ratios) // 2 - reach], ordered[len(ratios) // 2 + reach]


def is_settled(ratios: list[float]) -> bool:
    """It goes by the interval's width alone, so that stopping favours no result."""
    if len(ratios) < LEAST_PAIRS:
        return False
    low, high = bounds(ratios)
    return high - low < WIDEST


def cost_of(name: str, *program: object) -> str:
    tool: list[object] = [WAVETAP, "watch", "-d", name, "--hang", "1h"]
    words, deadline = [sys.executable, *program], time.monotonic() + TIMEOUT - 10
    with started(name, tool, words) as (orders, path), path.open() as answers:

        def step() -> Any:
            print(file=orders, flush=True)
            return json.loads(answers.readline())

        loop, pid = next(iter(figures := step())), figures["pid"]
        watch = int(Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].split()[1])

        def turn() -> float:
            times, end = [], time.monotonic() + TURN_SECONDS
            while time.monotonic() < end:
                times.append(step()[loop])
            return statistics.fmean(times)

        def time_of(is_watched: bool) -> float:
            # Both kinds of turn follow the same pause.
            with stopped(watch):
                if not is_watched:
                    return turn()
            return turn()

        share = cpu_share(tool_processes(name, pid), turn, 6)
        ratios: list[float] = []
        while not is_settled(ratios) and time.monotonic() < deadline:
            times = {way: time_of(way) for way in random.sample([True, False], 2)}
            ratios.append(times[True] / times[False])
        with stopped(watch) as events:
            memory = Path(f"/proc/{watch}/status").read_text().split("VmHWM:")[1].split()[0]
    low, high = bounds(ratios)
    interval = f"{statistics.median(ratios):.4f} ({low:.4f} to {high:.4f}, {len(ratios)} pairs)"
    costs = f"{share:.1%} of a core, {int(memory) >> 10} MB and {events} perf events"
    return f"\n  {loop}: {interval}; {costs}"


@check
def watch_costs() -> str:
    report = cost_of("watched-small", HERE / "step.py", "launch-bound")
    report += cost_of("watched-large", HERE / "step.py", "GPU-bound")
    return report + cost_of("watched-decode", HERE / "real_step.py", "decode")


@check
def watch_catches() -> str:
    """The program has neither ranges nor an optimizer, so only the GPU's idleness shows its stall."""
    program = HERE / "stalling.py"
    done = completed(WAVETAP, "watch", "-d", "caught", sys.executable, program, may_fail=False)
    lines = [line for line in done.stderr.splitlines() if "slow-" in line]
    assert len(lines) == 1 and "fetch_from_afar" in lines[0], done.stderr
    assert [path.name for path in (WORK / "caught").iterdir()] == ["slow-1.wavetap"]
    return lines[0]
