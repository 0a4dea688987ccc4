"""The time spent in each kernel, copy, range and call."""

import argparse
from collections.abc import Sequence
from typing import Any

from rocpd import _tool
from rocpd.importer import Input, run_on

OPTIONS: _tool.Options = {
    "format": {"flags": ["-f", "--format"], "type": str.lower},
    "domain_summary": _tool.SWITCH,
    "summary_by_rank": _tool.SWITCH,
    "region_categories": {"nargs": "+"},
    "mangled_kernels": _tool.SWITCH,
    "truncate_kernels": _tool.SWITCH,
}


def generate_all_summaries(connection: Input, **kwargs: Any) -> None:
    """Takes the flags of `rocpd summary`. With no `output_file`, files' names have no prefix."""
    options = {name: kwargs.get(name) for name in [*OPTIONS, "output_path"]}
    run_on(connection, "summary", output_file=kwargs.get("output_file", ""), **options)


def execute(input: Input, **kwargs: Any) -> None:
    generate_all_summaries(input, **kwargs)


def add_args(parser: argparse.ArgumentParser) -> _tool.Reader:
    return _tool.add_args(parser, OPTIONS)


def main(argv: Sequence[str] | None = None) -> None:
    _tool.main(["rocpd", "summary"], argv)


if __name__ == "__main__":
    main()
