"""Indexes that list databases, and folders that hold them."""

import argparse
from collections.abc import Iterable, Sequence
from typing import Any

import wavetap
from wavetap._command import StrPath

from rocpd import _tool
from rocpd.importer import files_of

OPTIONS: _tool.Options = {
    "consolidate": {"flags": ["-c", "--consolidate"], **_tool.SWITCH},
    "copy": _tool.SWITCH,
    "output_path": {"flags": ["-d", "--output-path"]},
}


def flatten_rocpd_yaml_input_file(input: StrPath | Iterable[StrPath], **unused: Any) -> list[str]:
    """The databases that indexes, packages, folders and patterns stand for. None is merged."""
    return files_of(wavetap.open(input))


def execute(input_files: Iterable[StrPath], **kwargs: Any) -> None:
    options = {name: kwargs.get(name) for name in OPTIONS}
    print(*_tool.run("package", input_files, **options), sep="\n")


def add_args(parser: argparse.ArgumentParser) -> _tool.Reader:
    return _tool.add_args(parser, OPTIONS)


def main(argv: Sequence[str] | None = None) -> None:
    _tool.main(["rocpd", "package"], argv)


if __name__ == "__main__":
    main()
