"""What the modules share: they take the flags of `wavetap rocpd`, and run it."""

import argparse
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from wavetap import _command
from wavetap._command import StrPath

# Each option's name, with what `add_argument` needs to know of it.
Options = Mapping[str, Mapping[str, Any]]
Reader = Callable[[object, argparse.Namespace], dict[str, Any]]

SWITCH = {"action": "store_true"}


def add_args(parser: argparse.ArgumentParser, options: Options) -> Reader:
    """Gives a function that picks these options out of what the parser has parsed."""
    for name, settings in options.items():
        rest = dict(settings)
        flags = rest.pop("flags", None) or ["--" + name.replace("_", "-")]
        parser.add_argument(*flags, dest=name, **rest)

    def read(input: object, args: argparse.Namespace) -> dict[str, Any]:
        return {name: value for name in options if (value := getattr(args, name)) is not None}

    return read


def run(task: str, inputs: Iterable[StrPath], **options: object) -> list[str]:
    """Gives the lines that tell what it did."""
    words = _command.flags({"input": list(inputs), **options})
    lines = _command.run("rocpd", task, *words).splitlines()
    return [line for line in lines if line != "Done. Exiting..."]


def main(command: Sequence[str], argv: Sequence[str] | None) -> None:
    sys.stdout.flush()
    words = [_command.path(), *command, *(sys.argv[1:] if argv is None else argv)]
    if status := subprocess.call(words):
        sys.exit(status)
