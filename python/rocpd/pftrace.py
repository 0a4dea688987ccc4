"""A Perfetto timeline."""

import argparse
from collections.abc import Sequence
from typing import Any

from rocpd import _tool
from rocpd.importer import Input
from rocpd.output_config import convert, output_config, updated

OPTIONS: _tool.Options = {
    "group_by_queue": _tool.SWITCH,
    "annotate_args": _tool.SWITCH,
    "annotate_pmc": _tool.SWITCH,
    "annotate_kfd": {"flags": ["--no-annotate-kfd"], "action": "store_false"},
    "perfetto_backend": {"choices": ["inprocess", "system"]},
    "perfetto_buffer_fill_policy": {"choices": ["discard", "ring_buffer"]},
    "perfetto_buffer_size": {"type": int},
    "perfetto_shmem_size_hint": {"type": int},
}


def write_pftrace(importData: Input, config: output_config) -> bool:
    return convert(importData, "pftrace", config)


def execute(input: Input, config: output_config | None = None, **kwargs: Any) -> None:
    write_pftrace(input, updated(config, kwargs))


def add_args(parser: argparse.ArgumentParser) -> _tool.Reader:
    return _tool.add_args(parser, OPTIONS)


def main(argv: Sequence[str] | None = None) -> None:
    _tool.main(["rocpd2pftrace"], argv)


if __name__ == "__main__":
    main()
