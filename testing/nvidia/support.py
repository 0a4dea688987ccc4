"""Builds the CUDA workloads, runs wavetap on them, and reads what it wrote."""

import functools
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
WAVETAP = Path(sys.argv[1]).resolve()
WORK = Path(tempfile.mkdtemp())
TOOLKIT = Path(shutil.which("nvcc") or "nvcc").resolve().parents[1]
TIMEOUT = 200
# The programs run in another folder.
os.environ["PROGRAMS"] = str(Path(os.getenv("PROGRAMS", ".")).resolve())

Check = Callable[[], str]
CHECKS: dict[str, Check] = {}


def check(function: Check) -> Check:
    CHECKS[function.__name__] = function
    return function


def run(*command: object, may_fail: bool = False, **variables: object) -> str:
    """Gives the standard output."""
    return completed(*command, may_fail=may_fail, **variables).stdout


def completed(
    *command: object, may_fail: bool, **variables: object
) -> subprocess.CompletedProcess[str]:
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    words = ["timeout", "-k5", str(TIMEOUT), *map(str, command)]
    done = subprocess.run(
        words, cwd=WORK, env=environment, capture_output=True, text=True, check=False
    )
    assert may_fail or done.returncode == 0, (
        f"{words} gave {done.returncode}: {done.stderr[-2000:]}"
    )
    return done


class Trace:
    def __init__(self, name: str) -> None:
        self.name = f"{name}.wavetap"
        self.output = ""

    @classmethod
    def record(cls, name: str, *command: object, **options: Any) -> "Trace":
        trace = cls(name)
        trace.output = run(WAVETAP, "record", "-o", trace.name, *command, **options)
        return trace

    def json(self, *command: object) -> Any:
        return json.loads(run(WAVETAP, command[0], self.name, *command[1:], "--json"))

    def databases(self) -> list[sqlite3.Connection]:
        return [sqlite3.connect(WORK / file) for file in self.json("convert", "-frocpd")["files"]]

    def whole(self) -> sqlite3.Connection:
        """The one database of a trace from which nothing is missing."""
        assert (missing := self.json("info")["missing"]) == [], missing
        (database,) = self.databases()
        return database


def rows(database: sqlite3.Connection, query: str) -> list[Any]:
    return database.execute(query).fetchall()


def launched(database: sqlite3.Connection, columns: str, work: str = "kernels") -> list[Any]:
    """Each piece of work `w` with its call `r`, which every one must have."""
    found = rows(
        database, f"SELECT {columns} FROM {work} w JOIN regions r USING (stack_id) ORDER BY w.start"
    )
    assert [(len(found),)] == rows(database, f"SELECT count(*) FROM {work}"), f"{len(found)} joined"
    return found


@functools.cache
def cupti_client(name: str) -> Path:
    """Builds a library for CUDA_INJECTION64_PATH."""
    flags = [
        flag
        for root in (TOOLKIT, TOOLKIT / "extras/CUPTI")
        for flag in (f"-I{root}/include", f"-L{root}/lib64", f"-Wl,-rpath={root}/lib64")
    ]
    library = WORK / f"{name}.so"
    run("g++", "-O2", "-shared", "-fPIC", HERE / f"{name}.cpp", *flags, "-lcupti", "-o", library)
    return library


def build() -> None:
    commands: list[list[object]] = [
        ["nvcc", "-O2", "-std=c++17", "-arch=native", HERE / f"{name}.cu", "-lcuda", "-o", name]
        for name in ("storm", "tour", "endings", "pause", "domains")
    ]
    with ThreadPoolExecutor() as pool:
        floor = pool.submit(cupti_client, "floor")
        list(pool.map(lambda command: run(*command), commands))
        floor.result()
