"""`python -m rocpd`, which is `wavetap rocpd`."""

import os
import sys
from collections.abc import Sequence

from wavetap import _command

from rocpd import _tool


def main(argv: Sequence[str] | None = None) -> None:
    _tool.main(["rocpd"], argv)


if __name__ == "__main__":
    os.execv(_command.path(), ["rocpd", *sys.argv[1:]])
