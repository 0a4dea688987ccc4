"""The cost of every reading command on every kind of input. `testing/benchmark reading` runs it."""

import argparse
import gzip
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.ranks import generate
from tests.support import ROOT

PYTORCH = ROOT.parent / "shared/corpus/pytorch/mi300x-ddp-resnet/resnet_act_checkpoint.json.gz"
# Each has 47 events. This many make about as many events as the PyTorch trace has.
STEPS = 1200
WINDOW = 'start="50%", end="51%"'
SQL = "SELECT name, sum(duration) FROM kernels GROUP BY 1"
YARDSTICK = (
    "SELECT * FROM rocpd_region; SELECT * FROM rocpd_kernel_dispatch; SELECT * FROM rocpd_event"
)

# Each command's arguments after its input, and the same as a call in Python.
COMMANDS = {
    "info": ([], "trace.info()"),
    "summary": ([], "trace.summary()"),
    "analyze": ([], "trace.analyze()"),
    "analyze 1%": (["--start=50%", "--end=51%"], f"trace.analyze({WINDOW})"),
    "flame": (["--json"], "trace.flame()"),
    "report": (["-o", "out.html"], "trace.report()"),
    "diff": (["INPUT"], "wavetap.diff(trace, trace)"),
    "query": ([SQL], f"trace.query({SQL!r})"),
} | {
    f"convert {to}": (["-d", "out", "-f", to], f"trace.convert({to!r}, directory='out')")
    for to in ["csv", "json", "pftrace", "otf2", "rocpd", "parquet"]
}

IN_PYTHON = """
import shutil, sys, time, wavetap
def timed(code):
    start = time.monotonic()
    exec(code, globals())
    print(time.monotonic() - start)
    shutil.rmtree("out", ignore_errors=True)
for code in [f"trace = wavetap.open({sys.argv[1]!r})", *sys.argv[2:]]:
    timed(code)
"""


def cost(*words: str) -> tuple[float, float]:
    """Seconds by the wall clock, and peak megabytes."""
    start = time.monotonic()
    timed = ["/usr/bin/time", "--format=%M", *words]
    done = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False)
    seconds = time.monotonic() - start
    assert done.returncode == 0, done.stderr
    shutil.rmtree("out", ignore_errors=True)
    return seconds, int(done.stderr.split()[-1]) / 1024


def write_pytorch(path: Path, times: int) -> None:
    """A real trace of 17 MB, repeated end to end."""
    trace = json.loads(gzip.decompress(PYTORCH.read_bytes()))
    events = trace.pop("traceEvents")
    trace.pop("distributedInfo")
    timed = [event for event in events if event["ph"] != "M"]
    length = max(it["ts"] + it.get("dur", 0) for it in timed) - min(it["ts"] for it in timed)
    with path.open("w") as out:
        names = json.dumps(trace | {"traceEvents": [it for it in events if it["ph"] == "M"]})
        out.write(names.removesuffix("]}"))
        for repeat in range(times):
            for event in timed:
                copy = event | {"ts": round(event["ts"] + repeat * (length + 100), 3)}
                if "correlation" in (args := event.get("args", {})):
                    copy["args"] = args | {"correlation": args["correlation"] + repeat * 10**7}
                out.write(",\n  " + json.dumps(copy, separators=(",  ", ":  ")))
        out.write("]}")


def make_inputs(times: int) -> dict[str, str]:
    """The PyTorch trace, that in each other format, and the capture of a made-up job."""
    write_pytorch(Path(f"{times}.json"), times)
    inputs = {"capture": str(generate(Path(f"{times}.wavetap"), 1, STEPS * times))}
    inputs["PyTorch"] = f"{times}.json"
    for name in ["rocpd", "parquet", "csv", "json"]:
        inputs[name] = f"{name}{times}"
        cost("wavetap", "convert", f"{times}.json", "-f", name, "-d", inputs[name], "-o", "run")
    return inputs


def print_matrix(small: dict[str, str], large: dict[str, str]) -> None:
    print("Seconds. Python's calls are on a trace that is open, which `open` pays for.")
    print(f"{'':26}command  ten times     MB |  Python  ten times")
    for kind, usual in small.items():
        calls = [call for _, call in COMMANDS.values()]
        python = [
            subprocess.check_output([sys.executable, "-Wignore", "-c", IN_PYTHON, path, *calls])
            for path in (usual, large[kind])
        ]
        in_python = zip(*(map(float, printed.split()) for printed in python))
        for name, (call, tenfold_call) in zip(["open", *COMMANDS], in_python):
            cells = " " * 25
            if name != "open":
                (seconds, _), (tenfold, megabytes) = (
                    cost("wavetap", name.split()[0], path, *arguments_of(name, path))
                    for path in (usual, large[kind])
                )
                cells = f"{seconds:7.3f}{tenfold:11.3f}{megabytes:7.0f}"
            print(f"{kind:9}{name:17}{cells} |{call:8.3f}{tenfold_call:11.3f}", flush=True)


def arguments_of(command: str, path: str) -> list[str]:
    return [path if word == "INPUT" else word for word in COMMANDS[command][0]]


def print_ratios(large: dict[str, str], rounds: int) -> None:
    capture = str(generate(Path("large.wavetap"), 1, 100 * STEPS))
    cost("wavetap", "convert", str(large["capture"]), "-f", "rocpd", "-d", "db", "-o", "run")
    analyze = ["wavetap", "analyze", capture]
    one_core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    load = [sys.executable, "-c", f"import json; json.load(open({large['PyTorch']!r}))"]
    pairs = {
        "1% of a large capture, against all of it": (analyze + COMMANDS["analyze 1%"][0], analyze),
        "analyze of it on all cores, against one": (analyze, one_core + analyze),
        "analyze of PyTorch's, against json.load": (["wavetap", "analyze", large["PyTorch"]], load),
    }
    for name, database in [("a job's", "db"), ("PyTorch's", large["rocpd"])]:
        database += "/run_results.db"
        pairs[f"{name} rocpd to CSV, against sqlite3"] = (
            ["wavetap", "rocpd", "convert", "-i", database, "-f", "csv", "-d", "out"],
            ["sqlite3", "-csv", database, YARDSTICK],
        )
    print(f"Medians of {rounds} rounds, in each of which the two take turns.")
    for title, (work, yardstick) in pairs.items():
        runs = [(*cost(*work), cost(*yardstick)[0]) for _ in range(rounds)]
        seconds, megabytes, base = map(statistics.median, zip(*runs))
        ratios = sorted(run[0] / run[2] for run in runs)
        spread = f"{statistics.median(ratios):.3f} ({ratios[0]:.3f} to {ratios[-1]:.3f})"
        print(f"{title:44}{seconds:6.2f} s{megabytes:5.0f} MB{base:6.2f} s  {spread}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["ratios", "matrix"])
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        large = make_inputs(10)
        if arguments.part != "matrix":
            print_ratios(large, arguments.rounds)
        if arguments.part != "ratios":
            print_matrix(make_inputs(1), large)


if __name__ == "__main__":
    main()
