"""How time and memory grow with the number of ranks. `testing/benchmark scale` runs it."""

import argparse
import contextlib
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

from tests.ranks import address_of, generate, scheduler, worker

COMMANDS = ["summary", "analyze", "convert -f parquet"]
HEADER = """\
Milliseconds are for each rank. The coordinator is the command, and with Dask its Python too.

workers  command              ranks  wall ms   CPU ms: coordinator  scheduler  workers   peak MB: command  Python"""


def cpu_seconds(processes: list[psutil.Process]) -> float:
    return float(sum(sum(process.cpu_times()[:2]) for process in processes))


def peak_megabytes(pid: int) -> float:
    """`ru_maxrss` would start at this process's own, since it outlasts an `exec`."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return max([int(line.split()[1]) / 1024 for line in lines if line.startswith("VmHWM")] + [0])


def measure(words: list[str], ranks: int, workers: list[psutil.Process]) -> str:
    here = [psutil.Process()]
    start, mine = time.monotonic(), time.thread_time()
    before, peaks = [cpu_seconds(here), cpu_seconds(workers)], [0.0, 0.0]
    command = psutil.Popen(["wavetap", *words], stdout=subprocess.DEVNULL)
    while not (ended := os.wait4(command.pid, os.WNOHANG))[0]:
        with contextlib.suppress(OSError):
            children = Path(f"/proc/{command.pid}/task/{command.pid}/children").read_text().split()
            for at, pid in enumerate([command.pid, *map(int, children)]):
                peaks[at] = max(peaks[at], peak_megabytes(pid))
        time.sleep(0.002)
    assert ended[1] == 0, words
    scheduling = cpu_seconds(here) - before[0] - (time.thread_time() - mine) if workers else 0
    seconds = [time.monotonic() - start, sum(ended[2][:2]), scheduling]
    wall, *cpu = (1000 * one / ranks for one in [*seconds, cpu_seconds(workers) - before[1]])
    return f"{wall:9.1f}{cpu[0]:22.1f}{cpu[1]:11.1f}{cpu[2]:9.1f}{peaks[0]:19.0f}{peaks[1]:8.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ranks", type=int, nargs="*", default=[16, 160, 1600])
    parser.add_argument("--steps", type=int, default=100, help="each has 47 events")
    arguments = parser.parse_args()
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        client = stack.enter_context(scheduler())
        started = [stack.enter_context(worker(client, folder)) for _ in os.sched_getaffinity(0)]
        dask = [psutil.Process(process.pid) for process, _ in started]
        jobs = {n: generate(folder / f"{n}.wavetap", n, arguments.steps) for n in arguments.ranks}
        os.chdir(folder)
        print(HEADER)
        for name, workers in [("threads", []), ("Dask", dask)]:
            flags = [f"--scheduler={address_of(client)}"] if workers else []
            for line in COMMANDS:
                for ranks, job in jobs.items():
                    command, *rest = line.split()
                    figures = measure([command, str(job), *rest, *flags], ranks, workers)
                    print(f"{name:9}{line:20}{ranks:6}{figures}", flush=True)
                    shutil.rmtree(f"{ranks}_results.parquet", ignore_errors=True)


if __name__ == "__main__":
    main()
