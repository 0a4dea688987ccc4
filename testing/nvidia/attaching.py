"""The checks of attaching to programs that are running, starting or busy."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from control import Obedient, built, kernels, ratios, running
from support import HERE, WAVETAP, Trace, check, completed, cupti_client, launched, rows, run

ALONE = [
    "attach_cycles",
    "attach_during_the_start",
    "attach_while_busy",
    "attach_beside_a_taker_of_records",
]
TIMED_OUT = 124


@check
def attach_cycles() -> str:
    """The yardstick is a twin that nothing attaches to. They take turns on the same cores."""
    loop = ["taskset", "-c", "2-3", sys.executable, HERE / "loop.py"]
    with running(*loop) as target, running(*loop) as twin:

        def compare(count: int) -> str:
            return ratios([(target.ask(), twin.ask()) for _ in range(count)])

        def attach(name: str, *flags: str) -> Trace:
            pid = target.process.pid
            run(WAVETAP, "attach", pid, "--duration=200ms", "-o", f"{name}.wavetap", *flags)
            return Trace(name)

        before, counts = compare(31), []
        target.ask("run")
        for cycle in range(20):
            flags = [(), ("-tkernels",), ("--all-calls",)][cycle % 3]
            database = attach(f"attach-{cycle}", *flags).whole()
            query = "SELECT sum(graph_exec_id = 0), sum(graph_exec_id > 0) FROM kernels"
            counts += rows(database, query)
            assert all(counts[-1]), counts
        after = compare(31)
        assert kernels(attach("attach-idle")) == 0
        target.ask("run")
        assert kernels(attach("attach-last")) > 0
    return f"at least {min(map(sum, counts))} kernels\n  before: {before}\n  after: {after}"


@check
def attach_to_a_launcher() -> str:
    """Its worker starts after the attach has begun."""
    with running("sh", "-c", f"read _; {built('rate')}; true") as launcher:
        attach = [WAVETAP, "attach", launcher.process.pid, "-o", "launcher.wavetap"]
        with running(*attach) as attacher:
            time.sleep(2)
            print(file=launcher.process.stdin, flush=True)
            time.sleep(5)
            launcher.ask()
            print(file=attacher.process.stdin, flush=True)
    found = len(launched(Trace("launcher").databases()[-1], "r.name"))
    assert found == 15_000, found
    return "all 15,000 kernels of the worker"


@check
def attach_during_the_start() -> str:
    """Eight programs start CUDA at once, and each is attached to at another moment of that."""
    program = built("rate")

    def attached_after(milliseconds: int) -> int:
        trace = Trace(f"starting-{milliseconds}")
        with running(program) as target:
            time.sleep(milliseconds / 1000)
            with running(WAVETAP, "attach", target.process.pid, "-o", trace.name) as attacher:
                target.ask()
                time.sleep(2)
                target.ask()
                print(file=attacher.process.stdin, flush=True)
        return kernels(trace)

    with ThreadPoolExecutor(8) as pool:
        counts = list(pool.map(attached_after, range(20, 1300, 40)))
    assert min(counts) >= 15_000, counts
    return f"{len(counts)} programs went on unharmed, with {min(counts)} kernels or more"


def attach_briefly(target: Obedient, trace: Trace) -> subprocess.CompletedProcess[str]:
    """A program that this hangs is killed."""
    attach = [WAVETAP, "attach", target.process.pid, "-d200ms", "-o", trace.name]
    done = completed("timeout", 20, *attach, may_fail=True)
    if done.returncode == TIMED_OUT:
        target.process.kill()
    return done


@check
def attach_while_busy() -> str:
    """Each program is nearly always inside one kind of call, as CUPTI starts in it."""
    program = built("busy")
    ways: list[tuple[str, dict[str, object]]] = [
        (it, {}) for it in ("launch", "replay", "rebuild", "load")
    ]
    # Beside a profiler that has subscribed, and records nothing.
    ways.append(("load", {"CUDA_INJECTION64_PATH": cupti_client("idle")}))
    ways *= 20

    def attached_to(number: int) -> int:
        work, variables = ways[number]
        trace = Trace(f"busy-{work}-{number}")
        with running(program, work, **variables) as target:
            target.ask()
            done = attach_briefly(target, trace)
            assert done.returncode == 0, done.stderr
            target.ask()
        return kernels(trace)

    with ThreadPoolExecutor(6) as pool:
        counts = list(pool.map(attached_to, range(len(ways))))
    assert all(counts), counts
    return f"{len(counts)} programs went on unharmed, with {min(counts)} kernels or more"


@check
def attach_beside_a_taker_of_records() -> str:
    """The other profiler is recording busy programs, and has not subscribed."""
    program, works = built("busy"), ["launch", "replay", "rebuild", "load"] * 6

    def refuse(work: str) -> None:
        with running(program, work, CUDA_INJECTION64_PATH=cupti_client("floor")) as target:
            target.ask()
            said = attach_briefly(target, Trace(f"refused-{target.process.pid}")).stderr
            assert "Attach when that has stopped" in said, said
            target.ask()

    with ThreadPoolExecutor(6) as pool:
        return f"{len(list(pool.map(refuse, works)))} programs refused, and went on unharmed"
