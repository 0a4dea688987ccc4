"""The checks of CUDA's errors, of a program's last work, and of taking turns with torch.profiler."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from control import built, kernels, running
from support import HERE, TIMEOUT, WAVETAP, WORK, Trace, check, completed, launched, rows, run

# It keeps the GPU busy.
ALONE = ["exit_with_a_full_queue"]
WORK_KERNELS = 3002


def ended(name: str, *command: object) -> tuple[Trace, Any, str]:
    """The trace of a program that may fail, its process, and what `record` said."""
    trace = Trace(name)
    done = completed(WAVETAP, "record", "-o", trace.name, *command, may_fail=True)
    trace.output = done.stdout
    (process,) = (each for each in trace.json("info")["processes"] if each["runtimes"])
    return trace, process, done.stderr


def suspects(error: Any) -> list[tuple[str, int]]:
    return [(it["name"], it["launches"]) for it in error["untimed_kernels"] if it["is_suspect"]]


@contextmanager
def attached(name: str, pid: int) -> Iterator[Trace]:
    trace = Trace(name)
    words = [str(WAVETAP), "attach", str(pid), "-o", trace.name]
    pipe = subprocess.PIPE
    with subprocess.Popen(words, cwd=WORK, stdin=pipe, stderr=pipe, text=True) as attach:
        assert attach.stderr and any("Attached to" in line for line in attach.stderr)
        yield trace
        trace.output = attach.communicate("\n", TIMEOUT)[1]
    assert attach.returncode == 0, trace.output


@check
def kernel_faults() -> str:
    """However the program learns of the fault and ends, every launch is there."""
    illegal = "cudaErrorIllegalAddress"
    cases = {
        "illegal sync exit": (illegal, "cudaDeviceSynchronize"),
        "illegal wait SIGKILL": (illegal, "cudaStreamSynchronize"),
        "illegal poll SIGSEGV": (illegal, "cudaStreamQuery"),
        "illegal sleep launch throw": (illegal, "cudaLaunchKernel"),
        "illegal sleep return": ("CUDA_ERROR_ILLEGAL_ADDRESS", None),
        "assert sync abort": ("cudaErrorAssert", "cudaDeviceSynchronize"),
    }
    program = built("errors")
    untimed = []
    for case, (name, call) in cases.items():
        trace, process, said = ended(case.replace(" ", "-"), program, "work", *case.split())
        error = process["error"]
        assert error and (error["name"], error["call"]) == (name, call), (case, error)
        assert name in said and "in order: bad" in said, said
        expected = [("bad(int*, bool)", 1), ("next()", 2)][: 1 if "assert" in case else 2]
        assert suspects(error) == expected, (case, error)
        count = WORK_KERNELS + sum(launches for _, launches in expected)
        untimed.append(sum(kernel["launches"] for kernel in error["untimed_kernels"]))
        timed = sum(row["count"] for row in trace.json("summary")["kernels"])
        assert timed + untimed[-1] == count, (case, timed, error)
        (database,) = trace.databases()
        calls = rows(database, "SELECT count(*) FROM regions WHERE name = 'cudaLaunchKernel'")
        assert calls == [(count + (call == "cudaLaunchKernel"),)], (case, calls)
    return f"kernels that have a name and no times: {untimed}. It said: {said.splitlines()[-2]}"


@check
def handled_errors() -> str:
    program = built("errors")
    _, process, _ = ended("gave-up", program, "work", "too-much", "sync", "throw")
    error = process["error"]
    assert (error["name"], error["call"]) == ("cudaErrorMemoryAllocation", "cudaMalloc"), error
    for case in ("too-much return", "too-much launch poll exit"):
        _, process, _ = ended(case.replace(" ", "-"), program, "work", *case.split())
        assert process["error"] is None, (case, process["error"])
    return "only the error at which the program gave up is stored"


@check
def pytorch_errors() -> str:
    def error(how: str) -> Any:
        _, process, _ = ended(f"torch-{how}", sys.executable, HERE / "failing.py", how)
        assert process["ending"] == {"how": "exit", "status": 1}, process["ending"]
        return process["error"]

    fault = error("assert")
    assert fault["name"] == "cudaErrorAssert" and "index_" in suspects(fault)[0][0], fault
    memory = error("memory")
    assert (memory["code"], memory["call"]) == (2, "cudaMalloc"), memory
    assert (handled := error("handled")) is None, handled
    return f"{fault['call']} met the assert; suspects {[name[:60] for name, _ in suspects(fault)]}"


@check
def no_descriptors() -> str:
    trace = Trace.record("no-files", built("errors"), "work", "no-descriptors", "launch", "sync")
    assert len(launched(trace.whole(), "r.name")) == WORK_KERNELS + 1
    return "the kernel is kept"


@check
def exit_handlers() -> str:
    """Each that finds the driver alive launches a kernel. In an attach they all run after ours."""
    script = ["at-exit", "work", "at-exit", "at-exit"]
    trace = Trace.record("handlers", built("errors"), *script)
    assert len(launched(trace.whole(), "r.name")) == WORK_KERNELS + trace.output.count("late")
    with running(built("errors"), *script, "ready") as program:
        assert program.process.stdout and program.process.stdout.readline()
        with attached("handlers-attached", program.process.pid) as trace:
            count = program.process.communicate("\n", TIMEOUT)[0].count("late")
    assert count >= 2 and launched(trace.whole(), "w.name") == [("late()",)] * count, count
    return f"all {count} launches of the handlers"


@check
def exit_with_a_full_queue() -> str:
    """A thread is stuck in a launch, which must not keep the last flush waiting."""
    trace, process, _ = ended("jam", built("errors"), "work", "jam", "sleep", "_exit")
    timed = sum(row["count"] for row in trace.json("summary")["kernels"])
    assert (timed, process["error"], process["watermark_ns"]) == (WORK_KERNELS, None, None), process
    return str(trace.json("info")["missing"])


@check
def attach_and_torch_profiler() -> str:
    with running(sys.executable, HERE / "profiled.py") as program:
        pid = program.process.pid

        def ask(lines: str) -> Any:
            return [program.ask(line) for line in lines.split()][-1]

        ask("start work")
        refused = completed(WAVETAP, "attach", pid, "-d1s", "-o", "refused.wavetap", may_fail=True)
        assert refused.returncode != 0 and "Attach when that has stopped" in refused.stderr, refused
        assert (seen := ask("work stop")) == 200, seen

        with attached("after-torch", pid) as trace:
            ask("work work")
        assert len(launched(trace.whole(), "r.name")) == 200
        assert (seen := ask("start work stop")) == 100, seen

        with attached("before-torch", pid) as trace:
            ask("work start work")
        assert kernels(trace) == 100 and "torch.profiler" in trace.output, trace.output
        assert (seen := ask("work stop")) == 200, seen

        ask("run")
        counts = []
        for cycle in range(15):
            run(WAVETAP, "attach", pid, "-d100ms", "--strict", "-o", f"busy-{cycle}.wavetap")
            counts.append(kernels(Trace(f"busy-{cycle}")))
        assert all(counts) and (seen := ask("start work stop")) == 100, (counts, seen)
    return f"{refused.stderr.strip()} Then {len(counts)} attaches of at least {min(counts)} kernels"
