"""The checks of the trace domains and windows that rocprofv3's flags choose."""

import json
import sqlite3
import sys
from collections import Counter

from support import HERE, WAVETAP, WORK, check, completed, rows


class DropIn:
    """A run of `wavetap rocprofv3` that gave no warning."""

    def __init__(self, name: str, flags: str, *command: object, **variables: object) -> None:
        words = ["rocprofv3", *flags.split(), "-f", "rocpd", "-o", name, "--", *command]
        done = completed(WAVETAP, *words, may_fail=False, **variables)
        lines = done.stderr.splitlines()
        warnings = [line for line in lines if line.startswith("[rocprofv3] Warning")]
        path = WORK / f"{name}_results.db"
        assert not warnings and path.exists(), f"{name}: {warnings or done.stderr[-1000:]}"
        self.output, self.database = done.stdout, sqlite3.connect(path)

    def blocks(self) -> list[int]:
        """Of each kernel, in workloads whose blocks have one thread."""
        return [
            grid for (grid,) in rows(self.database, "SELECT grid_x FROM kernels ORDER BY start")
        ]


@check
def driver_calls() -> str:
    database = DropIn("driver", "--hsa-trace", "./domains", "driver").database
    query = "SELECT name FROM regions WHERE category = 'HSA_CORE_API' AND tid = pid"
    found = Counter(name.removesuffix("_v2") for (name,) in rows(database, query))
    once = "cuDeviceGet cuDevicePrimaryCtxRetain cuCtxSetCurrent cuMemAlloc cuMemcpyHtoD cuCtxSynchronize cuMemFree"
    expected = dict.fromkeys(once.split(), 1) | {
        "cuCtxGetStreamPriorityRange": 5,
        "cuMemGetInfo": 3,
    }
    assert {name: found[name] for name in expected} == expected, found
    return str(dict(found))


@check
def managed_memory() -> str:
    done = DropIn("managed", "--kfd-trace", "./domains", "managed")
    faulted, fetched, before, after = map(int, done.output.split())
    buffers = {"faulted": range(faulted, faulted + (8 << 20))}
    buffers["fetched"] = range(fetched, fetched + (4 << 20))
    query = "SELECT name, start, end, extdata ->> 'kfd' FROM regions WHERE category LIKE 'KFD%'"
    events = rows(done.database, query)
    moved, faults, names = Counter[str](), Counter[str](), Counter(name for name, *_ in events)
    for *_, text in events:
        fields = {key: int(value) for key, value in json.loads(text).items()}
        address = fields.get("start_address", fields.get("address"))
        buffer = next((name for name, extent in buffers.items() if address in extent), "other")
        if "agent_id" in fields:
            faults[f"{buffer} on {fields['agent_id']}"] += 1
        else:
            way = f"{buffer} from {fields['src_agent_id']} to {fields['dst_agent_id']}"
            moved[way] += fields["end_address"] - fields["start_address"]
    outside = [event for event in events if not before <= event[1] <= event[2] <= after]
    seen = f"bytes {dict(moved)}; faults {dict(faults)}; causes {dict(names)}"
    # The CPU is agent 0.
    expected = {"faulted from 0 to 1": 8, "faulted from 1 to 0": 8, "fetched from 0 to 1": 4}
    assert all(moved[way] == mebibytes << 20 for way, mebibytes in expected.items()), seen
    assert faults["faulted on 0"] and faults["faulted on 1"], seen
    assert names["KFD_PAGE_MIGRATE_USER"], seen
    assert not outside, f"{len(outside)} are not from {before} to {after}, as {outside[0]}; {seen}"
    return seen


@check
def managed_memory_in_a_pause() -> str:
    flags = "--kfd-trace -P 100:1:1"
    completed(
        WAVETAP,
        "rocprofv3",
        *flags.split(),
        "-o",
        "unpaged",
        "--",
        "./domains",
        "managed",
        may_fail=False,
    )
    assert not (WORK / "unpaged_results.db").exists()
    return "none of its events is kept"


@check
def graph_launches() -> str:
    database = DropIn("graph", "--hip-runtime-trace --kernel-trace", "./domains", "graph").database
    query = """
        SELECT r.name, (r.start, r.end, r.tid) = (g.start, g.end, g.tid), kernel_dispatch_count,
            (SELECT count(*) FROM kernels k WHERE (k.stack_id, k.graph_exec_id) = (g.stack_id, g.graph_exec_id))
        FROM graph_launches g LEFT JOIN regions r USING (stack_id)"""
    slow = rows(database, query)
    assert slow == [("cudaGraphLaunch", 1, 3, 3)] * 3, slow
    database = DropIn("graphs", "--hip-graph-trace", "./storm", 100, 2_000).database
    query = "SELECT kernel_dispatch_count, count(*) FROM graph_launches GROUP BY 1"
    many = rows(database, query), rows(database, "SELECT count(*) FROM kernels")
    assert many == ([(100, 2_000)], [(0,)]), many
    return "3 slow launches of 3 kernels, and 2,000 of 100 with no kernels asked for"


@check
def nccl() -> str:
    flags = "--rccl-trace --hip-runtime-trace --hsa-core-trace --kernel-trace"
    program = [sys.executable, HERE / "collectives.py"]
    loopback = {"NCCL_SOCKET_IFNAME": "lo", "GLOO_SOCKET_IFNAME": "lo"}
    database = DropIn("nccl", flags, *program, **loopback).database
    query = "SELECT name, extdata ->> 'collective' FROM regions WHERE category = 'RCCL_API' ORDER BY start"
    calls = rows(database, query)
    names = dict(Counter(name for name, _ in calls))
    collectives = [json.loads(text) for _, text in calls if text]
    communicators = list(dict.fromkeys(each["communicator"] for each in collectives))
    keys = ("sequence", "operation", "bytes", "rank", "ranks")
    found = [
        (communicators.index(each["communicator"]), *map(each.get, keys)) for each in collectives
    ]
    assert found == [
        (0, 0, "AllReduce", 4000, 0, 1),
        (0, 1, "AllGather", 600, 0, 1),
        (0, 2, "Broadcast", 56, 0, 1),
        (1, 0, "AllReduce", 44, 0, 1),
        (2, 0, "AllReduce", 52, 0, 1),
    ], (found, names)
    query = """
        SELECT DISTINCT substr(k.name, 1, 200), launch.name, outside.name
        FROM kernels k LEFT JOIN regions launch USING (stack_id) LEFT JOIN regions outside
            ON (outside.category, outside.tid) = ('RCCL_API', launch.tid)
            AND outside.start <= launch.start AND launch.end <= outside.end"""
    kernels = rows(database, query)
    inside = [row for row in kernels if row[2]]
    assert any("oneRankReduce" in kernel for kernel, *_ in inside), (kernels, names)
    return f"{names}; launched inside them: {inside}"


@check
def selected_regions() -> str:
    for name, flag in (("region", "--kernel-trace"), ("region-all", "--runtime-trace")):
        blocks = DropIn(name, f"{flag} --selected-regions", "./pause").blocks()
        assert blocks == [3], (flag, blocks)
    return "only the kernel that follows the resume"


@check
def periods() -> str:
    """CUPTI is told of each edge by a thread, so launches close to one may go either way."""
    flags = "--runtime-trace -P 300:300:0 --collection-period-unit msec"
    done = DropIn("periods", flags, "./domains", "paced")
    kept = set(done.blocks())
    launches = [(int(time), at in kept) for at, time in enumerate(done.output.split(), 1)]
    wrong = [time for time, is_kept in launches if is_kept != (time % 600 >= 300)]
    worst = max((min(time % 300, -time % 300) for time in wrong), default=0)
    picture = "".join("#" if is_kept else "." for _, is_kept in launches)
    assert len(launches) == 300 and worst <= 40, (
        f"from {launches[0][0]} ms: {picture}; wrong at {wrong}"
    )
    return f"{len(wrong)} of 300 launches on the wrong side of an edge, by at most {worst} ms"
