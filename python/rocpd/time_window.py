"""Keeps a connection, and all that is written from it, to a stretch of time."""

import argparse
from typing import Any

import wavetap
from wavetap import _command

from rocpd import _tool
from rocpd.importer import Input, RocpdImportData

OPTIONS: _tool.Options = {
    "start": {},
    "end": {},
    "start_marker": {},
    "end_marker": {},
    "inclusive": {"type": lambda word: word.lower() in ("true", "t", "yes", "1")},
}


class TimeWindowError(ValueError):
    """The window makes no sense, or is not in the trace."""


def apply_time_window(
    connection: RocpdImportData,
    start: str | int | None = None,
    end: str | int | None = None,
    start_marker: str | None = None,
    end_marker: str | None = None,
    inclusive: bool = True,
    **unused: Any,
) -> RocpdImportData:
    """A bound is a percentage of the whole trace, a timestamp, or the text of one marker.

    If `inclusive`, an event must be wholly inside. A later window replaces an earlier one.
    """
    times = [None if time in (None, "") else str(time) for time in (start, end)]
    markers = [start_marker, end_marker]
    if times == markers == [None, None]:
        return connection
    if any(None not in side for side in zip(times, markers, strict=True)):
        raise TimeWindowError("give a time or a marker for each bound, not both")
    names = ("start", "end", "start_marker", "end_marker", "inclusive")
    flags = _command.flags(dict(zip(names, [*times, *markers, bool(inclusive)], strict=True)))
    try:
        first, last, views = connection.source.database.window(flags)
    except wavetap.Error as error:
        raise TimeWindowError(str(error)) from None
    connection.executescript(views)
    connection.source.window = {"start": first, "end": last, "inclusive": bool(inclusive)}
    return connection


def execute(input: Input, **kwargs: Any) -> RocpdImportData:
    return apply_time_window(RocpdImportData(input), **kwargs)


def add_args(parser: argparse.ArgumentParser) -> _tool.Reader:
    """The function that this gives also applies the window."""
    read = _tool.add_args(parser, OPTIONS)

    def apply(input: object, args: argparse.Namespace) -> dict[str, Any]:
        options = read(input, args)
        if isinstance(input, RocpdImportData):
            apply_time_window(input, **options)
        return options

    return apply
