"""For each code object of some modules, prints the minor version of Python, the table of lines, and
how far below the first line Python says that each instruction is."""

import argparse
import asyncio.base_events
import ctypes
import sys
from pathlib import Path
from types import CodeType

line_at = ctypes.pythonapi.PyCode_Addr2Line
line_at.argtypes = [ctypes.py_object, ctypes.c_int]


def show(code: CodeType) -> None:
    table = getattr(code, "co_linetable" if sys.version_info >= (3, 10) else "co_lnotab")
    lines = [line_at(code, offset) for offset in range(0, len(code.co_code), 2)]
    below = " ".join(str(line - code.co_firstlineno) if line >= 0 else "none" for line in lines)
    print(sys.version_info.minor, " ".join(map(str, table)), below, sep=";")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            show(constant)


for module in (argparse, asyncio.base_events):
    show(compile(Path(str(module.__file__)).read_bytes(), "module", "exec"))
