"""Ranges and recorded stretches, as context managers and decorators."""

import contextlib

import wavetap
from wavetap import _core
from wavetap._ranges import Function


class RoctxRange:
    """With no `msg`, a block is left unmarked, and a function's range takes its name."""

    def __init__(self, msg: str | None = None) -> None:
        self.msg = msg

    def __call__(self, func: Function) -> Function:
        return wavetap.range(func) if self.msg is None else wavetap.range(self.msg)(func)

    def __enter__(self) -> "int | RoctxRange":
        return self if self.msg is None else _core.push_range(self.msg)

    def __exit__(self, *error: object) -> None:
        if self.msg is not None:
            _core.pop_range()


class RoctxProfiler(contextlib.ContextDecorator):
    """Resumes the profiler, and pauses it at the end."""

    def __init__(self, tid: int = 0) -> None:
        self.tid = tid

    def __enter__(self) -> int:
        return _core.resume(self.tid)

    def __exit__(self, *error: object) -> None:
        _core.pause(self.tid)
