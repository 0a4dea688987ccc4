"""Steering a recording from inside the program. With no recording, these do nothing."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from wavetap import _core


def start() -> None:
    """Records from now on. `wavetap record --profiler-calls` waits for this."""
    if session := steered_session():
        ctl(session, "start")
    else:
        _core.resume(0)


def stop() -> None:
    """Records nothing more until `start`. Work that was launched before is kept."""
    if session := steered_session():
        ctl(session, "stop")
    else:
        _core.pause(0)


@contextlib.contextmanager
def recording() -> Iterator[None]:
    """Starts, and stops at the end of the block or of the function that it decorates."""
    start()
    try:
        yield
    finally:
        stop()


def snapshot(folder: str | os.PathLike[str] | None = None) -> str | None:
    """Copies what the session has kept so far to a capture of its own, and gives its path.

    Gives None unless the program runs under `wavetap record --session NAME`.
    """
    session = _core.session()
    return ctl(session, "snapshot", output=folder)["snapshot"] if session else None


def steered_session() -> str | None:
    """A session has one switch, which the program and `wavetap ctl` must share."""
    return None if _core.follows_profiler_calls() else _core.session()


def ctl(session: str, action: str, output: object = None) -> Any:
    from wavetap import _command

    return _command.result("ctl", session, action, output=output)
