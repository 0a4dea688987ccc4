"""What a trace or a result lacks, as Python's warnings."""

from __future__ import annotations

import json
import sys
import warnings
from collections.abc import Container
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wavetap.results import Diagnostic


class TraceWarning(UserWarning):
    """Something is missing from a trace, or from a result.

    `diagnostic` has its code, severity and process. It is None for those of the `rocpd` package.
    """

    def __init__(self, text: str, diagnostic: Diagnostic | None = None) -> None:
        super().__init__(text)
        self.diagnostic = diagnostic


def warn(warning: TraceWarning) -> None:
    """It points at the user's line."""
    level = 1
    while sys._getframe(level - 1).f_globals.get("__package__") in ("rocpd", "wavetap"):
        level += 1
    warnings.warn(warning, stacklevel=level)


def told(answer: tuple[str, str], known: Container[Diagnostic] = ()) -> str:
    """Gives the result of a call of the engine, and warns of its diagnostics that are not `known`."""
    result, diagnostics = answer
    for diagnostic in json.loads(diagnostics):
        if diagnostic not in known:
            warn(TraceWarning(diagnostic["text"], diagnostic))
    return result
