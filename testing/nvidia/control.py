"""The checks of sessions, of pauses, and of choosing what to keep."""

import csv
import functools
import json
import os
import statistics
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from support import HERE, WAVETAP, WORK, Trace, check, completed, cupti_client, launched, rows, run

# These measure time.
ALONE = [
    "paused_while_blocked",
    "paused_cost",
    "first_pause",
    "paused_by_another_thread",
    "many_pauses",
]
KINDS = ("single", "graph")


@functools.cache
def built(name: str) -> str:
    output = f"{name}-{os.urandom(4).hex()}"
    run("nvcc", "-O2", "-std=c++17", "-arch=native", HERE / f"{name}.cu", "-o", output)
    return f"./{output}"


class Obedient:
    """A workload that answers each line with its times."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process

    def ask(self, line: str = "idle") -> Any:
        assert self.process.stdin and self.process.stdout
        print(line, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        assert answer, f"it ended with {self.process.wait()}"
        return json.loads(answer)


@contextmanager
def running(*command: object, **variables: object) -> Iterator[Obedient]:
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    words, pipe = list(map(str, command)), subprocess.PIPE
    with subprocess.Popen(
        words, cwd=WORK, env=environment, stdin=pipe, stdout=pipe, text=True
    ) as process:
        yield Obedient(process)
    assert process.returncode == 0, process.returncode


def ctl(session: str, *command: str) -> None:
    said = completed(WAVETAP, "ctl", session, *command, may_fail=False).stderr
    assert "warning" not in said, said


def kernels(trace: Trace) -> int:
    (process,) = trace.json("info")["processes"]
    return int(process["counts"].get("kernels", {}).get("kept", 0))


def steps(name: str, *flags: str) -> list[int]:
    database = Trace.record(name, *flags, built("steps")).whole()
    return [width for width, _ in launched(database, "grid_x, r.name")]


@check
def chosen_ranges() -> str:
    found = steps("ranges", "--range=step", "--nth=5-7")
    assert found == [5, 101, 102, 6, 101, 102, 7, 101, 102], found
    (database,) = Trace("ranges").databases()
    query = "SELECT (SELECT max(end) FROM regions WHERE extdata LIKE '%step%') < max(start) FROM kernels"
    assert rows(database, query) == [(1,)]
    return "the kernels of steps 5 to 7, of which the last began after its range"


@check
def graph_captured_in_a_pause() -> str:
    """A kernel's node is a copy of one that was added, at a time, by a thread."""
    steps("graph", "--range=step", "--nth=9")
    trace = Trace("graph")
    (database,) = trace.databases()
    (path,) = (name for name in trace.json("convert", "-fcsv")["files"] if "graph_steps" in name)
    lines = list(csv.DictReader((WORK / path).read_text().splitlines()))
    made = {int(line["Graph_Node_Id"]): line for line in lines if line["Step"] == "NODE_ADDED"}
    made |= {int(line["Graph_Node_Id"]): line for line in lines if line["Step"] == "NODE_CLONED"}

    def ranges(node: int) -> list[str]:
        if original := made[node]["Original_Node_Id"]:
            return ranges(int(original))
        where = (
            f"tid = {made[node]['Thread_Id']} AND {made[node]['Timestamp']} BETWEEN start AND end"
        )
        query = f"SELECT extdata ->> 'message' FROM regions WHERE {where} ORDER BY start"
        return [name for (name,) in rows(database, query) if name]

    query = "SELECT graph_node_id FROM kernels WHERE graph_exec_id > 0 ORDER BY start"
    found = [ranges(node) for (node,) in rows(database, query)]
    assert found == [["setup", "attention"], ["setup", "mlp"]], (found, lines)
    return "its kernels lead back to the ranges of their capture"


@check
def profiler_calls() -> str:
    found = steps("profiler", "--profiler-calls")
    assert found == [2, 101, 102, 50, 3, 101, 102], found
    return "the kernels between cudaProfilerStart and Stop"


@check
def session() -> str:
    name, each = f"check-{os.getpid()}", 15_000
    record = [WAVETAP, "record", "-qo", "session.wavetap", "--session", name, "--paused"]
    with running(*record, built("rate")) as program:
        for cycle in (1, 2, 3):
            program.ask()
            ctl(name, "start")
            program.ask()
            ctl(name, "stop")
            assert (kept := kernels(Trace("session"))) == cycle * each, kept
        ctl(name, "snapshot", "-o", "snapshot.wavetap")
    for trace in ("session", "snapshot"):
        assert len(launched(Trace(trace).whole(), "r.name")) == 3 * each
    return "3 stretches, each readable when stop returned"


def ratios(pairs: list[tuple[Any, Any]]) -> str:
    """The median of each kind's ratios, with its quartiles and the yardstick's median."""
    report = []
    for kind in KINDS:
        low, middle, high = statistics.quantiles(ours[kind] / base[kind] for ours, base in pairs)
        base = statistics.median(base[kind] for _, base in pairs)
        report.append(f"{kind} {middle:.3f} ({low:.3f} to {high:.3f}) of {base:.0f} ns")
    return ", ".join(report)


@check
def paused_cost() -> str:
    """The programs stay running and take turns on one core, since the machine's speed drifts."""
    rate, name = ["taskset", "-c", "2", built("rate")], f"cost-{os.getpid()}"

    def paused(session: str) -> list[object]:
        return [WAVETAP, "record", "-q", "--paused", "--session", session, "-o", session, *rate]

    with ExitStack() as stack:
        idle = stack.enter_context(running(*rate, CUDA_INJECTION64_PATH=cupti_client("idle")))
        ways = {
            "another idle CUPTI": running(*rate, CUDA_INJECTION64_PATH=cupti_client("idle")),
            "no tool": running(*rate),
            "paused from the start": running(*paused(f"{name}-never")),
            "after a stop": running(*paused(name)),
        }
        programs = {way: stack.enter_context(program) for way, program in ways.items()}
        for command in ("start", "stop"):
            programs["after a stop"].ask()
            ctl(name, command)
        rounds = [
            ({way: program.ask() for way, program in programs.items()}, idle.ask())
            for _ in range(25)
        ]
    return "".join(
        f"\n  {way} / idle CUPTI: {ratios([(all[way], base) for all, base in rounds])}"
        for way in ways
    )


@check
def paused_while_blocked() -> str:
    """A pause that comes while the thread is inside a call costs the later windows nothing. Short
    periods put many into CUDA's start too."""
    program, found = built("blocked"), {}
    periods = "rocprofv3 --runtime-trace --collection-period-unit msec -P {0}:{0}:0 -f rocpd"
    ways = {
        "light": "record --light --every=400ms --window=200ms",
        "periods": periods.format(200),
        "short-periods": periods.format(20),
    }
    for way, words in ways.items():
        for where in ("launch", "copy", "wait"):
            name = f"blocked-{way}-{where}"
            run(
                WAVETAP,
                *words.split(),
                "-o",
                name + ".wavetap" * (way == "light"),
                "--",
                program,
                where,
            )
            trace = Trace(name)
            trace.name = trace.name if way == "light" else f"{name}_results.db"
            table = "memory_copies" if where == "copy" else "kernels"
            sql = f"SELECT count(*) n, count(DISTINCT stack_id) ids, count(DISTINCT start / 400000000) stretches FROM {table}"
            (row,) = json.loads(run(WAVETAP, "query", trace.name, sql, "--json"))
            found[name] = row
            shared = "SELECT stack_id FROM regions GROUP BY 1 HAVING count(*) > 1"
            sql = f"SELECT stack_id, name, start, end FROM regions WHERE stack_id IN ({shared})"
            twice = json.loads(run(WAVETAP, "query", trace.name, sql, "--json"))
            assert twice == [], (name, len(twice), twice[:6])
            assert row["n"] == row["ids"] and row["stretches"] >= 6, found
    return str({name: row["n"] for name, row in found.items()})


def kept_to_its_pauses(trace: Trace) -> dict[int, list[int]]:
    """The program's kernels have two blocks in a pause, and it prints how many had three."""
    by_blocks = """SELECT grid_x, count(*), count(DISTINCT r.stack_id)
        FROM kernels LEFT JOIN regions r USING (stack_id) GROUP BY 1"""
    counts = {blocks: rest for blocks, *rest in rows(trace.whole(), by_blocks)}
    assert 2 not in counts and counts[3] == [int(trace.output)] * 2, (counts, trace.output)
    return counts


@check
def first_pause() -> str:
    """Nothing had said that the program would pause, and its other thread is inside a launch."""
    program = built("first_pause")
    traces = (
        Trace.record(f"first-pause-{millis}", "-q", program, millis) for millis in (100, 2500)
    )
    return str([kept_to_its_pauses(trace) for trace in traces])


@check
def paused_by_another_thread() -> str:
    """CUPTI is switched by single functions, and with `--all-calls` by whole kinds."""
    program = built("turns")
    traces = (
        Trace.record(
            f"turns-{where}-{len(flags)}", "-q", "--profiler-calls", *flags, program, where
        )
        for where in ("query", "wait")
        for flags in ([], ["--all-calls"])
    )
    return str([kept_to_its_pauses(trace) for trace in traces])


@check
def many_pauses() -> str:
    """Pauses leave nothing behind in CUPTI that slows later launches, or spoils their records."""
    trace = Trace.record("many-pauses", "-q", built("many_pauses"))
    before, after, count = map(int, trace.output.split())
    last = "SELECT count(*), count(DISTINCT r.stack_id) FROM kernels LEFT JOIN regions r USING (stack_id)"
    kept = rows(trace.whole(), f"{last} WHERE grid_x = 3")
    figures = f"a launch took {before} ns before 300 pauses and {after} ns after them; kept {kept}"
    assert kept == [(count, count)] and after < 1.5 * before, figures
    return figures
