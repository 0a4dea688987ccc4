"""Holds a plain recording to programs whose GPU is kept waiting by one known cause, and the sensors and
the sampled metrics to what a program measures itself.

PROGRAMS names the folder that has vision.py and ft.py, of the corpus's real-runs/programs. They start
up side by side, and take turns on the GPU. With CAPTURES=FOLDER, the captures are kept there.
"""

import functools
import json
import os
import shutil
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from control import built, running
from support import CHECKS, HERE, WAVETAP, WORK, Trace, check, run

VISION = "vision.py --bs 64 --steps 30"
# Each cause's program, its mended form, and what the evidence has to name.
CASES = {
    "garbage_collection": (f"{VISION} --gc", f"{VISION} --gc --freeze", "generation 2"),
    "gil_contention": ("vision.py --bs 64 --steps 14 --logger", VISION, "metrics_logger"),
    "cpu_starved": (f"{VISION} --crowd 6", VISION, "bash"),
    "data_loader": ("vision.py --bs 64 --steps 16 --workers 2", VISION, "2 workers"),
    "compilation": ("ft.py --trainer --steps 4", "ft.py --trainer --steps 4 --nocudnn", "cudnn"),
    "file_io": (f"{VISION} --eval-every 5", VISION, "torch.save"),
}
ALONE = [*CASES, "collection_times", "sampled_bandwidth", "sampled_after_a_stall", "sensors"]


def name_of(words: str) -> str:
    return "".join(letter for letter in words if letter.isalnum())


@functools.cache
def record_all() -> dict[str, Trace]:
    folder = Path(os.environ["PROGRAMS"])

    def record(words: str) -> Trace:
        script, *flags = words.split()
        return Trace.record(name_of(words), "-q", sys.executable, folder / script, *flags)

    runs = list({words for case in CASES.values() for words in case[:2]})
    with ThreadPoolExecutor(len(runs)) as pool:
        traces = dict(zip(runs, pool.map(record, runs), strict=True))
    for trace in traces.values():
        keep(trace)
    return traces


def keep(trace: Trace) -> None:
    if folder := os.getenv("CAPTURES"):
        shutil.copytree(WORK / trace.name, f"{folder}/{trace.name}")


def check_case(fault: str) -> str:
    *programs, word = CASES[fault]
    faulty, mended = (record_all()[words].json("analyze")["findings"] for words in programs)
    assert faulty[0]["fault"] == fault and word.lower() in faulty[0]["evidence"].lower(), faulty
    assert not {finding["fault"] for finding in mended} & set(CASES), mended
    return f"{faulty[0]['share']:.0%}. {faulty[0]['evidence']}"


CHECKS.update({fault: functools.partial(check_case, fault) for fault in CASES})


def query(trace: Trace, sql: str) -> Any:
    return json.loads(run(WAVETAP, "query", trace.name, sql, "--json"))


@check
def collection_times() -> str:
    """The program's own callbacks give the length of each long collection."""
    trace = record_all()[CASES["garbage_collection"][0]]
    theirs = json.loads(trace.output.split("TRUTH ")[1].splitlines()[0])["gc_long"]
    sql = "SELECT duration / 1e6 ms FROM slices WHERE track = 'garbage collection' AND ms > 20 ORDER BY start"
    ours = [row["ms"] for row in query(trace, sql)][: len(theirs)]
    assert abs(sum(ours) / sum(theirs) - 1) < 0.05, (ours, theirs)
    return f"{sum(ours):.0f} ms against {sum(theirs)}"


@functools.cache
def loads() -> tuple[Any, dict[str, float]]:
    trace = Trace.record("metrics", "-q", "--gpu-metrics", sys.executable, HERE / "loads.py")
    keep(trace)
    return trace.json("analyze"), json.loads(trace.output)


@check
def sampled_bandwidth() -> str:
    analysis, truth = loads()
    assert analysis["diagnostics"] == [], analysis["diagnostics"]
    ranges = {each["path"][-1]: each["utilisation"] for each in analysis["ranges"]}
    ratios = [ranges[name]["memory_bytes_per_second"] / truth[name] for name in ("copy", "graph")]
    tensor = [ranges[name]["tensor_percent"] for name in ("copy", "product")]
    assert all(abs(ratio - 1) < 0.05 for ratio in ratios), (ratios, ranges)
    assert tensor[0] < 1 and tensor[1] > 70, ranges
    assert analysis["processes"][0]["steps"]["utilisation"], ranges
    return f"{ratios} of the copies' rate, and tensor cores at {tensor}"


@check
def sampled_after_a_stall() -> str:
    """The recorder is stopped for long enough that the GPU's buffer overflows."""
    record = [WAVETAP, "record", "-qo", "stalled.wavetap", "--gpu-metrics=4000"]
    with running(*record, built("rate")) as program:

        def work() -> None:
            for _ in range(12):
                program.ask()
                time.sleep(0.25)

        work()
        program.process.send_signal(signal.SIGSTOP)
        time.sleep(10)
        program.process.send_signal(signal.SIGCONT)
        resumed = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
        work()
    counts = f"count(*) - count(value) edges, sum(timestamp > {resumed}) later"
    sql = f"SELECT {counts} FROM counter_readings WHERE name = 'sm_active'"
    (row,) = query(Trace("stalled"), sql)
    assert row["edges"] >= 3 and row["later"] > 100, row
    return str(row)


@check
def sensors() -> str:
    """The program asks NVML for its energy itself."""
    analysis, truth = loads()
    found = analysis["processes"][0]["gpus"][0]["sensors"]
    assert abs(found["joules_per_step"] / truth["joules"] - 1) < 0.1, (found, truth)
    assert found["clock_mhz"] <= found["full_clock_mhz"] and len(found["step_joules"]) >= 3, found
    return (
        f"{found}, against {truth['joules']:.0f} J; {[it['title'] for it in analysis['findings']]}"
    )
