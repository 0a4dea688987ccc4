"""Several databases into one file."""

import argparse
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from wavetap._command import StrPath

from rocpd import _tool
from rocpd.output_config import DESTINATION

OPTIONS: _tool.Options = {**DESTINATION, "output_file": {"flags": ["-o", "--output-file"]}}


def merge_sqlite_dbs(
    sources: Iterable[StrPath], dest_path: StrPath, on_log: Callable[[str], None] | None = None
) -> None:
    folder, name = os.path.split(os.path.abspath(dest_path))
    sources = list(sources)
    if os.path.realpath(dest_path) in map(os.path.realpath, sources):
        raise ValueError(f"{dest_path}: this is an input. Choose another name")
    # The command ends every name in .db, so another name is given afterwards.
    staged = name if name.endswith(".db") else f".wavetap-{os.getpid()}-{name}"
    os.replace(execute(sources, output_path=folder, output_file=staged), dest_path)
    if on_log:
        on_log(f"Merged into {dest_path}")


def execute(inputs: Iterable[StrPath], **kwargs: Any) -> str:
    """Gives the merged file's path."""
    (said,) = _tool.run("merge", inputs, **{name: kwargs.get(name) for name in OPTIONS})
    return said.partition(" into ")[2]


def add_args(parser: argparse.ArgumentParser) -> _tool.Reader:
    return _tool.add_args(parser, OPTIONS)


def main(argv: Sequence[str] | None = None) -> None:
    _tool.main(["rocpd", "merge"], argv)


if __name__ == "__main__":
    main()
