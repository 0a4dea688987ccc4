"""An OTF2 timeline."""

import argparse
from collections.abc import Sequence
from typing import Any

from rocpd import _tool
from rocpd.importer import Input
from rocpd.output_config import convert, output_config, updated


def write_otf2(importData: Input, config: output_config) -> bool:
    return convert(importData, "otf2", config)


def execute(input: Input, config: output_config | None = None, **kwargs: Any) -> None:
    write_otf2(input, updated(config, kwargs))


def add_args(parser: argparse.ArgumentParser) -> _tool.Reader:
    return _tool.add_args(parser, {})


def main(argv: Sequence[str] | None = None) -> None:
    _tool.main(["rocpd2otf2"], argv)


if __name__ == "__main__":
    main()
