"""Runs the `wavetap` command that was installed with this package, for `ctl` and AMD's tools."""

import functools
import importlib.metadata
import json
import os
import shutil
import subprocess
import tempfile
import weakref
from collections.abc import Mapping
from typing import Any

from wavetap._core import Error
from wavetap._diagnostics import TraceWarning, warn

StrPath = str | os.PathLike[str]

# How long an interrupted command gets to remove its unfinished files.
CLEANUP_SECONDS = 3


@functools.cache
def path() -> str:
    """The environment need not be activated, as a notebook's seldom is."""
    packages = os.path.dirname(os.path.dirname(__file__))
    for installed in importlib.metadata.distributions(name="wavetap", path=[packages]):
        for file in installed.files or []:
            if file.name == "wavetap" and os.path.isfile(str(file.locate())):
                return os.path.normpath(str(file.locate()))
    # `pip install --target` lists the command under a path that it is not at.
    found = shutil.which("wavetap", path=os.path.join(packages, "bin")) or shutil.which("wavetap")
    if not found:
        raise Error("the wavetap command is missing. Install the package again")
    return found


def flags(options: Mapping[str, object]) -> list[str]:
    """`{"top": 3, "stats": True, "start": None}` is `--top=3 --stats`."""
    words = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True and name != "inclusive":
            words.append(flag)
        elif isinstance(value, list | tuple):
            words += [f"{flag}={item}" for item in value]
        elif value is not None and (value is not False or name == "inclusive"):
            words.append(f"{flag}={value}")
    return words


def run(*words: StrPath) -> str:
    """Gives the standard output, raises the error, and issues the warnings."""
    with subprocess.Popen(
        [path(), *words],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="surrogateescape",
    ) as process:
        try:
            output, said = process.communicate()
        except BaseException:
            end(process)
            raise
    messages, is_error, cause = ("\n" + said).replace("\nwavetap: ", "\n").partition("\nerror: ")
    for message in messages.splitlines():
        kind, _, sentence = message.partition(": ")
        if kind == "warning":
            warn(TraceWarning(sentence))
    if is_error and process.returncode != 0:
        # A mistake in the flags is followed by advice for a shell.
        raise Error(cause.partition("\n\nUsage: ")[0].partition("\n\nFor more info")[0].strip())
    if process.returncode != 0:
        raise Error(f"wavetap {words[0]} ended with status {process.returncode}\n{said}".strip())
    return output


def result(command: str, *words: StrPath, **options: object) -> Any:
    return json.loads(run(command, "--json", *flags(options), "--", *words))


def end(process: subprocess.Popen[str]) -> None:
    process.terminate()
    try:
        process.wait(CLEANUP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()


def scratch(owner: object) -> str:
    """A folder for the command's files, which lasts as long as `owner`."""
    folder = tempfile.mkdtemp(prefix="wavetap-")
    weakref.finalize(owner, shutil.rmtree, folder, ignore_errors=True)
    return folder
