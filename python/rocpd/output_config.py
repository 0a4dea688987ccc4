"""Where files are written, and how."""

import argparse
import os
import socket
import sys
import time
from types import SimpleNamespace
from typing import Any

from wavetap import _core
from wavetap._command import StrPath

from rocpd import _tool
from rocpd.importer import Input, run_on

DESTINATION: _tool.Options = {
    "output_file": {
        "flags": ["-o", "--output-file"],
        "default": os.getenv("ROCPD_OUTPUT_NAME", "out"),
    },
    "output_path": {
        "flags": ["-d", "--output-path"],
        "default": os.getenv("ROCPD_OUTPUT_PATH", "./rocpd-output-data"),
    },
}
GENERIC: _tool.Options = {
    "kernel_rename": _tool.SWITCH,
    "agent_index_value": {"choices": ["absolute", "relative", "type-relative"]},
}


class output_config:
    output_path: StrPath = "%cwd%"
    output_file: str = "%hostname%/%pid%"
    kernel_rename: bool = False
    agent_index_value: str = "relative"
    group_by_queue: bool = False
    annotate_args: bool = False
    annotate_kfd: bool = True
    annotate_pmc: bool = False

    # These have no effect.
    tmp_directory: StrPath = "%cwd%"
    csv: bool = False
    otf2: bool = False
    pftrace: bool = False
    perfetto_backend: str = "inprocess"
    perfetto_buffer_fill_policy: str = "discard"
    perfetto_buffer_size: int = 1 << 20
    perfetto_shmem_size_hint: int = 64

    def __init__(self, **kwargs: Any) -> None:
        self.update(**kwargs)

    def update(self, strict: bool = False, **kwargs: Any) -> "output_config":
        """Other names are passed over, unless `strict`: callers hand on all that they parsed."""
        for name, value in kwargs.items():
            if hasattr(self, name):
                setattr(self, name, value)
            elif strict:
                raise KeyError(f"output_config has no {name}")
        return self


def updated(config: output_config | None, changes: dict[str, Any]) -> output_config:
    return (config or output_config()).update(**changes)


def convert(input: Input, format: str, config: output_config) -> bool:
    names = [*DESTINATION, *GENERIC, "group_by_queue", "annotate_args", "annotate_pmc"]
    flags = {name: getattr(config, name) for name in names}
    run_on(input, "convert", output_format=format, no_annotate_kfd=not config.annotate_kfd, **flags)
    return True


def format_path(path: StrPath, tag: str = os.path.basename(sys.executable)) -> str:
    """Fills in keys such as %pid% and %hostname%, for this process."""
    keys = SimpleNamespace(
        hostname=socket.gethostname(),
        command=[tag, *sys.orig_argv[1:]],
        date=time.strftime(os.getenv("ROCPROF_DATE_FORMAT", "%F")),
        time=time.strftime(os.getenv("ROCPROF_TIME_FORMAT", "%F_%H.%M")),
        group=os.getpgrp(),
        session=os.getsid(0),
    )
    return _core.expand_keys(path, keys)


def add_args(parser: argparse.ArgumentParser) -> _tool.Reader:
    return _tool.add_args(parser, {**DESTINATION, "automerge_limit": {"type": int}})


def add_generic_args(parser: argparse.ArgumentParser) -> _tool.Reader:
    return _tool.add_args(parser, GENERIC)
