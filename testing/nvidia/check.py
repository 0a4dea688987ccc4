"""Checks wavetap on a real NVIDIA GPU. Needs nvcc, and a Python with PyTorch.

Usage: python3 check.py WAVETAP [CHECK...]

With no CHECK it runs them all, at once but for those that need the GPU to themselves. It
judges traces by their rocpd databases, which Python's own sqlite3 reads.
"""

import bisect
import os
import shutil
import sqlite3
import subprocess
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import attaching
import control
import costs
import counters
import domains  # noqa: F401 (it adds its checks)
import errors
import faults
import gains
import legacy  # noqa: F401 (it adds its checks)
import payloads  # noqa: F401 (it adds its checks)
import stacks  # noqa: F401 (it adds its checks)
import waiting
import watching
from support import CHECKS, HERE, WAVETAP, WORK, Trace, build, check, launched, rows, run


def check_tour(name: str, **variables: object) -> str:
    trace = Trace.record(name, "./tour", **variables)
    database = trace.whole()
    kernels = launched(database, "r.name, grid_x, stream_id = 0, w.tid = w.pid, graph_exec_id > 0")
    assert kernels == [
        ("cudaLaunchKernel", 128, 1, 1, 0),
        ("cudaLaunchKernel", 96, 0, 0, 0),
        ("cuLaunchKernel", 128, 0, 1, 0),
        *[("cudaGraphLaunch", 160, 0, 1, 1), ("cudaGraphLaunch", 192, 0, 1, 1)] * 2,
    ], kernels
    first = rows(
        database,
        "SELECT name, grid_y, grid_z, lds_size, static_lds_size, vgpr_count > 0 FROM kernels ORDER BY start",
    )[0]
    assert first == ("void scale<3>(float*)", 3, 4, 1280, 256, 1), first
    copies = launched(database, "r.name, w.name, size", "memory_copies")
    assert copies == [
        ("cudaMemcpy", "MEMORY_COPY_HOST_TO_DEVICE", 1 << 20),
        ("cudaMemset", "MEMORY_SET", 3 << 10),
        *[("cudaGraphLaunch", "MEMORY_SET", 512)] * 2,
        ("cudaMemcpyAsync", "MEMORY_COPY_DEVICE_TO_DEVICE", 1 << 19),
        ("cudaMemcpyAsync", "MEMORY_COPY_DEVICE_TO_HOST", 2 << 20),
    ], copies
    query = "SELECT r.name, type, size FROM memory_allocations JOIN regions r USING (stack_id) ORDER BY r.start"
    allocations = rows(database, query)[:3]
    assert allocations == [
        ("cudaMalloc", "ALLOC", 4 << 20),
        ("cudaHostAlloc", "ALLOC", 2 << 20),
        ("cudaFree", "FREE", 0),
    ], allocations
    (process,) = trace.json("info")["processes"]
    assert (
        process["counts"]["markers"]["kept"] == 1 and process["counts"]["graph_steps"]["kept"] >= 6
    ), process["counts"]
    return f"{process['devices'][1]['product']} by {process['runtimes'][0]}"


@check
def tour() -> str:
    return check_tour("tour")


@check
def tour_on_cupti_12() -> str:
    """With the copy that Triton has."""
    (library, *_) = [
        path for folder in sys.path for path in Path(folder).glob("triton/**/libcupti.so.12*")
    ]
    return check_tour("tour12", WAVETAP_CUPTI=library)


@check
def drop_in() -> str:
    run(WAVETAP, "rocprofv3", "--kernel-trace", "-f", "csv", "rocpd", "-o", "only", "--", "./tour")
    assert sorted(path.name for path in WORK.glob("only_*.csv")) == [
        "only_agent_info.csv",
        "only_kernel_trace.csv",
    ]
    threads = rows(
        sqlite3.connect(WORK / "only_results.db"), "SELECT count(*), sum(tid = pid) FROM kernels"
    )
    assert threads == [(7, 6)], threads
    run(WAVETAP, "rocprofv3", "--runtime-trace", "-f", "csv", "-o", "all", "--", "./tour")
    calls = (WORK / "all_hip_api_trace.csv").read_text()
    assert [
        calls.count(f'"{name}"') for name in ("cudaGetFuncBySymbol", "cudaStreamSynchronize")
    ] == [1, 1]
    return "kernels have their threads with no calls asked for"


@check
def pause() -> str:
    kernels = launched(Trace.record("pause", "./pause").whole(), "grid_x")
    assert kernels == [(1,), (3,)], kernels
    return "the kernel that was launched in the pause is left out"


@check
def demo() -> str:
    run(WAVETAP, "demo")
    assert len(launched(Trace("demo").whole(), "r.name")) == 80
    return "80 kernels"


@check
def no_cupti() -> str:
    (missing,) = Trace.record("none", "./tour", WAVETAP_CUPTI="/nowhere").json("info")["missing"]
    assert "no CUPTI library was found" in missing
    return str(missing)


@check
def storm() -> str:
    database = Trace.record("storm", "./storm", 200_000, 5_000).whole()
    kernels = launched(database, "w.name, r.start, w.start, w.end")
    names = [name for name, *_ in kernels]
    assert (names.count("single()"), names.count("in_graph()"), len(names)) == (
        200_000,
        500_000,
        700_000,
    )
    waits = rows(
        database,
        "SELECT start, end FROM regions WHERE name = 'cudaStreamSynchronize' ORDER BY start",
    )
    early = min(start - call for _, call, start, _ in kernels)
    late = min(waits[bisect.bisect(waits, (call,))][1] - end for _, call, _, end in kernels)
    margins = f"at least {early} ns after its launch began and {late} ns before the next wait ended"
    assert early > 0 and late > 0, margins
    size = sum(file.stat().st_size for file in (WORK / "storm.wavetap").iterdir())
    return f"700,000 kernels, each {margins}; {size / 700_000:.1f} bytes a kernel"


@check
def pytorch() -> str:
    trace = Trace.record("eager", sys.executable, HERE / "train.py", "--workers", 2)
    ours = sum(row["count"] for row in trace.json("summary")["kernels"])
    assert len(launched(trace.whole(), "r.name")) == ours
    theirs = int(run(sys.executable, HERE / "train.py", "--workers", 2, "--profile"))
    assert ours == theirs, (ours, theirs)
    return f"{ours} kernels, as torch.profiler counts, by {trace.json('info')['processes'][0]['runtimes'][0]}"


@check
def compiled() -> str:
    kernels = launched(
        Trace.record("compiled", sys.executable, HERE / "train.py", "--compile").whole(),
        "w.name, r.name",
    )
    calls = [call for name, call in kernels if name.startswith("triton_")]
    assert calls
    return f"all {len(kernels)} kernels have their calls; Triton's {len(calls)} by {set(calls)}"


@check
def torchrun() -> str:
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
    ]
    info = Trace.record("ranks", *launcher, HERE / "train.py", GLOO_SOCKET_IFNAME="lo").json("info")
    ranks = [
        (each["rank"], each["counts"]["kernels"]["kept"])
        for each in info["processes"]
        if "kernels" in each["counts"]
    ]
    assert info["missing"] == [] and ranks == [(0, ranks[0][1]), (1, ranks[0][1])], info
    return f"ranks and their kernels: {ranks}"


@check
def rival() -> str:
    trace = Trace.record("rival", sys.executable, HERE / "train.py", "--profile-late")
    info, alone = trace.json("info"), int(run(sys.executable, HERE / "train.py", "--profile-late"))
    (process,) = info["processes"]
    assert int(trace.output) == alone, (trace.output, alone)
    assert (
        "torch.profiler" in " ".join(info["missing"])
        and process["watermark_ns"]
        and process["counts"]["kernels"]["kept"]
    ), info
    return f"torch.profiler still counts {alone}; {info['missing']}"


@check
def debugger() -> str:
    info = Trace.record("gdb", "cuda-gdb", "-batch", "-ex", "run", "./tour").json("info")
    seen = [(each["command"][0], each["runtimes"], each["counts"]) for each in info["processes"]]
    assert "a debugger has CUPTI" in " ".join(info["missing"]), (seen, info["missing"])
    return str(info["missing"])


@check
def passed_over() -> str:
    trace = Trace.record("taken", "env", "CUDA_INJECTION64_PATH=/no/other/tool.so", "./tour")
    (missing,) = trace.json("info")["missing"]
    assert "its driver did not load wavetap" in missing
    for name, change in [("unset", "-uCUDA_INJECTION64_PATH"), ("empty", "CUDA_INJECTION64_PATH=")]:
        database = Trace.record(name, "env", change, "./tour").whole()
        assert rows(database, "SELECT count(*) FROM kernels") == [(7,)], name
    loads_only = Trace.record(
        "loads", sys.executable, "-c", "import ctypes; ctypes.CDLL('libcuda.so.1')"
    )
    assert loads_only.json("info")["processes"] == []
    return str(missing)


def lag(process: Any, database: sqlite3.Connection, finished: list[tuple[int, int]]) -> float:
    """Checks that all is there up to the watermark, and gives the milliseconds that follow it."""
    (kept,) = rows(database, "SELECT count(*) FROM kernels WHERE name NOT LIKE '%Fill%'")[0]
    watermark = process["watermark_ns"] or process["end_ns"]
    needed = max(count for count, when in finished if when <= watermark)
    assert kept >= needed, f"{kept} kernels of the {needed} that had finished by the watermark"
    return float(max(0, finished[-1][1] - watermark) / 1e6)


@check
def endings() -> str:
    exits = {"return": 0, "exit": 3, "_exit": 4, "quick_exit": 5, "exec": None}
    signals = {"abort": 6, "SIGSEGV": 11, "SIGTERM": 15, "SIGHUP": 1}
    handled = {f"{how} handlers": 100 + number for how, number in signals.items()}
    lags = {}
    for how, number in (exits | signals | handled | {"SIGKILL": 9}).items():
        trace = Trace.record(how.replace(" ", "-"), "./endings", *how.split(), may_fail=True)
        (process,), (database,) = trace.json("info")["processes"], trace.databases()
        ending, counts = process["ending"], process["counts"]["kernels"]
        assert ending.get("status", ending.get("signal")) == number, (how, ending)
        assert ending["how"] != "exit" or counts["kept"] + counts["lost"] == 1004, (how, counts)
        lines = map(str.split, trace.output.splitlines())
        finished = [(int(count), int(when)) for count, when in lines]
        lags[how] = round(lag(process, database, finished))
        # The calls that CUPTI buffers are complete up to the watermark too.
        watermark = process["watermark_ns"] or process["end_ns"]
        (calls,) = rows(database, "SELECT count(*) FROM regions WHERE name = 'cudaLaunchKernel'")[0]
        assert calls >= max(count for count, when in finished if when <= watermark), (how, calls)
    assert max(lags.values()) <= 250, lags
    return f"milliseconds after the watermark: {lags}"


@check
def hang() -> str:
    with subprocess.Popen(
        [WAVETAP, "record", "-qo", "hang.wavetap", "./endings", "hang"],
        cwd=WORK,
        stdout=subprocess.PIPE,
    ) as job:
        assert job.stdout and sum(1 for _ in zip(range(250), job.stdout, strict=False)) == 250
        time.sleep(1)
        (database,) = Trace("hang").databases()
        job.terminate()
    stuck = rows(
        database,
        "SELECT coalesce(extdata ->> 'message', name) FROM regions WHERE extdata ->> 'unfinished' ORDER BY start",
    )
    assert stuck == [("stuck",), ("cudaDeviceSynchronize",)], stuck
    return f"while it hung: {stuck}"


@check
def server() -> str:
    trace = Trace.record("server", sys.executable, HERE / "server.py")
    lines = [tuple(map(int, line.split())) for line in trace.output.splitlines()]
    processes = {each["pid"]: each for each in trace.json("info")["processes"]}
    lags = []
    for database in trace.databases():
        ((pid,),) = rows(database, "SELECT pid FROM processes")
        assert processes[pid]["ending"] == {"how": "signal", "signal": 9}, processes[pid]["ending"]
        lags.append(
            lag(
                processes[pid],
                database,
                [(count, when) for who, count, when in lines if who == pid],
            )
        )
    assert len(lags) == 2 and max(lags) <= 250, lags
    return f"two killed workers, with {lags} ms after their watermarks"


def report(name: str) -> bool:
    began = time.monotonic()
    try:
        result = CHECKS[name]()
        print(f"ok {name} ({time.monotonic() - began:.0f} s): {result}", flush=True)
    except Exception:  # noqa: BLE001 (one check's failure must not hide the others)
        print(f"FAILED {name}: {traceback.format_exc(limit=-2)[-2500:]}", flush=True)
        return False
    return True


def main() -> None:
    names = sys.argv[2:] or list(CHECKS)
    alone = (
        *attaching.ALONE,
        *waiting.ALONE,
        *faults.ALONE,
        *gains.ALONE,
        "storm",
        "endings",
        "hang",
        "periods",
        "managed_memory",
        "managed_memory_in_a_pause",
    )
    alone_too = counters.ALONE + control.ALONE + costs.ALONE + errors.ALONE + watching.ALONE
    timed = [name for name in names if name in alone or name in alone_too]
    build()
    if dump := os.getenv("FLOOR_DUMP"):
        run("./tour", CUDA_INJECTION64_PATH=WORK / "floor.so", FLOOR_DUMP=Path(dump).resolve())
        del os.environ["FLOOR_DUMP"]
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(report, [name for name in names if name not in timed]))
    results += map(report, timed)
    print(f"{sum(results)} passed, {len(results) - sum(results)} failed")
    if all(results):
        shutil.rmtree(WORK)
    else:
        print(f"The captures are in {WORK}.")
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
