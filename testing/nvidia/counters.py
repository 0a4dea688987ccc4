"""The checks of hardware counters and PC sampling. Nsight Compute is the reference."""

import csv
import functools
import json
import os
import statistics
import sys
import time
from pathlib import Path
from typing import Any

from control import built
from support import HERE, WAVETAP, WORK, Check, Trace, check, completed, run

# A GPU's counters serve one process at a time, and count the work of all.
ALONE: list[str] = []

SOURCE = HERE / "counters.cu"
READ, WRITTEN = "dram__bytes_read.sum", "dram__bytes_write.sum"
INSTRUCTIONS, BLOCKS = "smsp__inst_executed.sum", "sm__ctas_launched.sum"
ONE_PASS = f"{READ},{WRITTEN},{INSTRUCTIONS}"
OF_PEAK = ".avg.pct_of_peak_sustained_elapsed"
MANY_PASSES = f"sm__throughput{OF_PEAK}"
PRESET = (
    f"{READ},{WRITTEN},dram__throughput{OF_PEAK},lts__t_request_hit_rate.pct,"
    "sm__warps_active.avg.pct_of_peak_sustained_active,gpu__time_duration.sum,"
    f"sm__issue_active{OF_PEAK},sm__pipe_tensor_cycles_active{OF_PEAK},"
    f"sm__inst_executed_pipe_fma{OF_PEAK},sm__inst_executed_pipe_fp64{OF_PEAK}"
)
# Like wavetap, it is to leave the clocks and the caches as they are.
NCU = ["ncu", "--clock-control=none", "--cache-control=none", "--csv", "--print-units=base"]

# The blocks of each of the tour's launches outside its graph, and what it prints.
TOUR, TOTAL = [1, 2, 3, 5, 6, 7, 8, 9, 10, 11, 12], "54\n"

PRODUCT = """
import torch
a = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
(a @ a).neg()
torch.cuda.synchronize()
"""


def alone(function: Check) -> Check:
    ALONE.append(function.__name__)
    return check(function)


@functools.cache
def program() -> str:
    run(
        "nvcc", "-O2", "-std=c++17", "-arch=native", "-lineinfo", SOURCE, "-lcuda", "-o", "counters"
    )
    return "./counters"


def record(name: str, flags: str, mode: str) -> Trace:
    return Trace.record(name, *flags.split(), "--", program(), mode)


def table(trace: Trace, name: str) -> list[Any]:
    return list(trace.json("counters")[name])


def by_kernel(trace: Trace, name: str) -> dict[str, Any]:
    return {row["kernel"]: row for row in table(trace, name)}


def line(remark: str, source: Path = SOURCE) -> str:
    lines = enumerate(source.read_text().splitlines(), 1)
    return next(f"{source}:{number}" for number, text in lines if remark in text)


@alone
def counters_agree() -> str:
    trace = record("agree", f"--pmc {ONE_PASS}", "known")
    trace.whole()
    ours, report = by_kernel(trace, "dispatches"), ""
    output = run(*NCU, "--metrics", ONE_PASS, program(), "known").splitlines()
    rows = csv.DictReader(text for text in output if text.startswith('"'))
    theirs = {
        (row["Kernel Name"], row["Metric Name"]): float(row["Metric Value"].replace(",", ""))
        for row in rows
    }
    assert len(theirs) == 4 * 3, output
    for (kernel, metric), value in theirs.items():
        report += f"\n  {kernel} {metric}: {ours[kernel][metric]:.0f}, ncu {value:.0f}"
    for (kernel, metric), value in theirs.items():
        # The others move a few pages, which is less than the GPU's own traffic.
        if kernel in ("copy", "product") or metric == INSTRUCTIONS:
            assert abs(ours[kernel][metric] / value - 1) < 0.02, report
    assert all(abs(ours["copy"][way] / (4 << 30) - 1) < 0.02 for way in (READ, WRITTEN)), report
    return report


@alone
def counters_preset() -> str:
    kernels = by_kernel(record("preset", "--pmc overview", "known"), "kernels")
    report = "".join(f"\n  {row}" for row in kernels.values())
    bounds = {name: row["bound"] for name, row in kernels.items()}
    expected = {"copy": "memory", "product": "compute", "doubles": "compute", "chase": "latency"}
    assert bounds == expected, report
    return report


@alone
def counters_pytorch() -> str:
    trace = Trace.record("product", "--pmc", "overview", "--", sys.executable, "-c", PRODUCT)
    kernels = table(trace, "kernels")
    (negation,) = [row for row in kernels if "neg_kernel" in row["kernel"]]
    assert (kernels[0]["bound"], negation["bound"]) == ("compute", "memory"), kernels
    return "".join(f"\n  {str(row)[:330]}" for row in (kernels[0], negation))


@alone
def counters_tour() -> str:
    """However it is launched and however often replayed, a kernel has its own values and effect."""
    trace = record("counted", f"--pmc {BLOCKS},{MANY_PASSES}", "tour")
    dispatches = table(trace, "dispatches")
    assert trace.output == TOTAL, trace.output
    assert sorted((row["grid"], row[BLOCKS]) for row in dispatches) == [(n, n) for n in TOUR]
    assert all(50_000 < row["duration_ns"] < 1_000_000 for row in dispatches), dispatches
    (missing,) = trace.json("info")["missing"]
    assert "graphs were not counted" in missing, missing
    (database,) = trace.databases()
    grids = sorted(grid for (grid,) in database.execute("SELECT grid_x FROM kernels"))
    assert grids == sorted([*TOUR, 4, 4 * 32]), grids
    return f"{len(dispatches)} dispatches"


@alone
def counters_chosen() -> str:
    trace = record("chosen", f"--pmc {INSTRUCTIONS} --kernel-include-regex ^doub", "known")
    assert list(by_kernel(trace, "dispatches")) == ["doubles"]
    times = dict(trace.whole().execute("SELECT name, duration FROM kernels"))
    assert len(times) == 4 and min(times.values()) > 100_000, times
    return str(times)


@alone
def counters_between_profiler_calls() -> str:
    """The recording starts paused, so the driver's calls that counting makes have callbacks too."""
    trace = Trace.record("between", "--profiler-calls", "--pmc", BLOCKS, "--", built("steps"))
    counted = sorted(row[BLOCKS] for row in table(trace, "dispatches"))
    assert counted == [2, 3, 50], counted
    return str(counted)


@alone
def counters_rotate() -> str:
    job = {"pmc_groups": [[BLOCKS], [READ, INSTRUCTIONS]], "pmc_group_interval": 1}
    (WORK / "rotate.json").write_text(json.dumps({"jobs": [job]}))
    run(WAVETAP, "rocprofv3", "-i", "rotate.json", "-d", "rotated", "--", program(), "known")
    rows = json.loads(run(WAVETAP, "counters", "rotated", "--json"))["dispatches"]
    assert [row[BLOCKS] for row in rows] == [1 << 20, None, 2112, None], rows
    assert [bool(row[INSTRUCTIONS]) for row in rows] == [False, True, False, True], rows
    return str([row[INSTRUCTIONS] for row in rows])


@check
def counters_listed() -> str:
    (gpu, *_) = json.loads(run(WAVETAP, "avail", "--counters", "--json"))["gpus"]
    names = {counter["name"] for counter in gpu["counters"]}
    assert len(names) > 1000 and {READ, INSTRUCTIONS} <= names, len(names)
    for wrong, hint in [("dram__byte_read.sum", READ), ("dram__bytes_read", ".sum.per_second")]:
        done = completed(WAVETAP, "record", "--pmc", wrong, "--", "echo", "ran", may_fail=True)
        assert done.returncode != 0 and not done.stdout and hint in done.stderr, done
    return f"{len(names)} counters"


@alone
def samples_hot_line() -> str:
    trace = record("hot", "--pc-sampling", "hot")
    trace.whole()
    lines = table(trace, "lines")
    assert lines[0]["source"] == line("The hot line") and lines[0]["kernel"] == "planted", lines
    # It has 100,000 of the kernel's 104,000 steps.
    assert 92 < lines[0]["share_percent"] < 99 and lines[0]["stall_reasons"], lines
    assert line("The warm line") in [row["source"] for row in lines], lines
    offsets = [row["offset"] for row in table(trace, "instructions")]
    assert len(set(offsets)) == len(offsets) and all(offset % 16 == 0 for offset in offsets)
    return str(lines[:2])


@alone
def samples_in_a_called_function() -> str:
    trace = record("call", "--pc-sampling", "call")
    first = table(trace, "lines")[0]
    assert (first["source"], first["kernel"]) == (line("The called line"), "caller"), first
    return str(table(trace, "instructions")[0])


@alone
def samples_pytorch() -> str:
    trace = Trace.record("triton", "--pc-sampling", "--", sys.executable, HERE / "sampled.py")
    trace.whole()
    kernels, first = table(trace, "sampled_kernels"), table(trace, "lines")[0]
    assert len(kernels) > 1 and all(row["kernel"] for row in kernels), kernels
    assert first["source"] == line("The hot line", HERE / "sampled.py"), first
    return f"{len(kernels)} kernels, {first}"


@alone
def samples_of_a_copy() -> str:
    trace = record("stalls", "--pc-sampling --kernel-include-regex copy", "known")
    trace.whole()
    (kernel,) = table(trace, "sampled_kernels")
    assert kernel["stall_reasons"]["long_scoreboard"] > 0.8 * kernel["samples"], kernel
    return str(kernel)


@alone
def samples_tour() -> str:
    trace = record("sampled", "--pc-sampling", "tour")
    assert trace.output == TOTAL, trace.output
    assert trace.whole().execute("SELECT count(*) FROM kernels").fetchall() == [(len(TOUR) + 2,)]
    kernels = by_kernel(trace, "sampled_kernels")
    # The second runs only in the graph.
    assert set(kernels) == {"add", "planted"}, kernels
    return str(kernels)


@alone
def counters_benchmark() -> str:
    """Seconds for the whole command, from its start until the values are on disk."""

    def seconds(*command: object) -> float:
        began = time.monotonic()
        run(*command)
        return time.monotonic() - began

    ours, report = [WAVETAP, "record", "--force", "-qo", "timed.wavetap"], ""
    cases = [("known", ONE_PASS), ("many", ONE_PASS), ("known", MANY_PASSES), ("many", PRESET)]
    for mode, metrics in cases:
        ways: dict[str, list[object]] = {
            "no tool": [],
            "wavetap": [*ours, "--pmc", metrics, "--"],
            "ncu": [*NCU, "--metrics", metrics, "-fo", "timed"],
        }
        rounds = [
            {way: seconds(*words, program(), mode) for way, words in ways.items()}
            for _ in range(int(os.getenv("ROUNDS", "3")))
        ]
        report += f"\n  {mode}, {metrics.count(',') + 1} metrics:"
        for way in ways:
            times = sorted(each[way] for each in rounds)
            report += f" {way} {statistics.median(times):.2f} ({times[0]:.2f} to {times[-1]:.2f})"
    return report


@alone
def collectives_are_left_out() -> str:
    found = {}
    for name, flag in (("by_default", ""), ("asked_for", "--include-collectives")):
        trace = record(f"collectives_{name}", f"--pmc {BLOCKS} {flag}", "collective")
        trace.whole()
        found[name] = (trace.output, [row[BLOCKS] for row in table(trace, "dispatches")])
    sampled = record("collectives_sampled", "--pc-sampling", "collective")
    found["sampled"] = (sampled.output, list(by_kernel(sampled, "sampled_kernels")))
    assert found["by_default"] == ("1\n", [1, 4]), found
    assert found["asked_for"] == ("0\n", [1, 2, 3, 4]), found
    assert found["sampled"] == ("1\n", ["add"]), found
    return "kernels that wait for each other meet, unless they are counted"
