"""Stands in for AMD's `roctx` module. It needs no ROCm, and is recorded on any GPU."""

import threading
from typing import TYPE_CHECKING

from wavetap import _core

from roctx import context_decorators

__all__ = [
    "context_decorators",
    "getThreadId",
    "mark",
    "nameHipDevice",
    "nameOsThread",
    "profilerPause",
    "profilerResume",
    "rangePop",
    "rangePush",
    "rangeStart",
    "rangeStop",
]


def mark(msg: str | None) -> None:
    if msg is not None:
        _core.mark(msg)


def rangePush(msg: str) -> int:
    """Gives the number of ranges that this thread had open."""
    return _core.push_range(msg)


def rangePop() -> int:
    """Gives the number of ranges that are left open, or -1 if there was none to end."""
    return _core.pop_range()


def rangeStart(msg: str | None) -> int | None:
    """Gives an id for `rangeStop`, which any thread may call."""
    return None if msg is None else _core.start_range(msg)


def rangeStop(id: int | None = 0) -> None:
    if id:
        _core.stop_range(id)


def profilerPause(tid: int = 0) -> int:
    """A `tid` of 0 stands for every thread."""
    return _core.pause(tid)


def profilerResume(tid: int = 0) -> int:
    return _core.resume(tid)


def getThreadId() -> int:
    return threading.get_native_id()


def nameOsThread(name: str) -> int:
    return _core.name_thread(name)


def nameHipDevice(name: str, device_id: int = 0) -> int:
    return _core.name_device(name, device_id)


if TYPE_CHECKING:
    version_info: dict[str, str | int]
else:
    # It takes a run of the command, which few programs have a use for.
    def __getattr__(name):
        if name != "version_info":
            raise AttributeError(f"module 'roctx' has no attribute {name!r}")
        from wavetap import _version_info

        return _version_info.read()
