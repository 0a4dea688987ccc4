"""rocprof, rocprofv2 and the preloaded library, on the tour."""

import csv
import json
import sqlite3
from collections import Counter

from support import WAVETAP, WORK, check, rows, run

# In work-items, in order of launch.
GRIDS = [1536, 96, 128, 160, 192, 160, 192]
COPIES = {"CopyHostToDevice": 1, "FillBuffer": 3, "CopyDeviceToDevice": 1, "CopyDeviceToHost": 1}


def table(pattern: str) -> list[dict[str, str]]:
    (path,) = WORK.glob(pattern)
    return list(csv.DictReader(path.read_text().splitlines()))


def assert_grids(pattern: str, title: str) -> None:
    grids = [int(row[title]) for row in table(pattern)]
    assert sorted(grids) == sorted(GRIDS), grids


@check
def rocprof() -> str:
    run(WAVETAP, "rocprof", "--sys-trace", "--roctx-trace", "-o", "v1/run.csv", "./tour")
    assert_grids("v1/run.csv", "grd")
    database = sqlite3.connect(WORK / "v1/run.db")
    calls = rows(
        database,
        """SELECT call.Name, count(*) FROM KERN JOIN OPS USING (BeginNs)
           JOIN (SELECT * FROM HIP UNION SELECT * FROM HSA) call
           ON call."Index" = OPS."Index" AND call.BeginNs = DispatchNs GROUP BY 1""",
    )
    assert calls == [("cuLaunchKernel", 1), ("cudaGraphLaunch", 4), ("cudaLaunchKernel", 2)], calls
    copies = {row["Name"]: int(row["Calls"]) for row in table("v1/run.copy_stats.csv")}
    assert copies == COPIES, copies
    assert rows(database, "SELECT Name FROM rocTX") == [('"tour"',)]
    timeline = json.loads((WORK / "v1/run.json").read_text())
    assert sum(event.get("ph") == "t" for event in timeline["traceEvents"]) == 13
    return f"7 kernels and 6 copies with their calls, on {timeline['otherData']['Agent2.Name']}"


@check
def rocprofv2() -> str:
    for plugin in ("file", "json", "perfetto", "ctf"):
        flags = ["--sys-trace", "--kernel-trace", "--plugin", plugin, "-d", "v2"]
        run(WAVETAP, "rocprofv2", *flags, "./tour")
    assert_grids("v2/results_*.csv", "Grid_Size")
    operations = Counter(row["Operation"] for row in table("v2/hcc_ops_trace_*"))
    assert operations == COPIES | {"KernelExecution": 7}, operations
    assert "cuLaunchKernel" in [row["Function"] for row in table("v2/hsa_api_trace_*")]
    for pattern in ("*_output.json", "*_output.pftrace", "trace-*/profiler_0"):
        (path,) = WORK.glob(f"v2/{pattern}")
        assert b"void scale<3>(float*)" in path.read_bytes(), pattern
    assert [row["Message"] for row in table("v2/roctx_trace_*")] == ["tour", ""]
    run(WAVETAP, "rocprofv2", "--kernel-trace", "-fi", 100, "-d", "flushed", "-o", "a", "./tour")
    assert_grids("flushed/results_*.csv", "Grid_Size")
    return f"four plugins; {dict(operations)}"


@check
def preloaded_tool() -> str:
    run(WAVETAP, "install", "--prefix", "legacy")
    library = WORK / "legacy/lib/rocprofiler/librocprofiler_tool.so"
    run("env", f"LD_PRELOAD={library}", "./tour", OUTPUT_PATH="preloaded")
    assert_grids("preloaded/results_*.csv", "Grid_Size")
    return "7 kernels"
