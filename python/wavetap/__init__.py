"""A GPU profiler for AMD and NVIDIA: mark a program's ranges, and read traces.

with wavetap.range("step"):  # In a program that `wavetap record` runs.
    ...

trace = wavetap.open("run.wavetap")
trace.analyze()["findings"]
trace.to_pandas("kernels")
"""

import importlib
from typing import TYPE_CHECKING

from wavetap._control import recording, snapshot, start, stop
from wavetap._core import VERSION, Error
from wavetap._ranges import Range, mark, range

__all__ = [
    "Error",
    "Range",
    "Report",
    "Trace",
    "TraceWarning",
    "diff",
    "mark",
    "open",
    "range",
    "recording",
    "results",
    "snapshot",
    "start",
    "stop",
]
__version__ = VERSION

if TYPE_CHECKING:
    from wavetap import results
    from wavetap._trace import Report, Trace, TraceWarning, diff, open
else:
    # A program that only marks ranges loads none of what reads traces.
    def __getattr__(name):
        if name in ("cluster", "results"):
            return importlib.import_module(f"wavetap.{name}")
        if name in __all__:
            return getattr(importlib.import_module("wavetap._trace"), name)
        raise AttributeError(f"module 'wavetap' has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})
