"""The rows of a query, on the console or in a file."""

import argparse
import itertools
import os
import sqlite3
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wavetap import _core
from wavetap._command import StrPath

from rocpd import _tool
from rocpd.importer import Input, RocpdImportData
from rocpd.output_config import format_path, output_config, updated

OPTIONS: _tool.Options = {
    "query": {"required": True},
    "script": {},
    "format": {"type": str.lower},
    "template_path": {},
}


def export_sqlite_query(
    conn: RocpdImportData | sqlite3.Connection,
    query: str,
    params: Any = (),
    export_format: str | None = None,
    export_path: StrPath | None = None,
    dashboard_template_path: StrPath | None = None,
    title_columns: bool = True,
    **unused: Any,
) -> str | None:
    """Gives the file's path, or None if the rows went to the console or there were none."""
    format = (export_format or "console").lower()
    rows = conn.execute(query, params)
    if (first := rows.fetchone()) is None:
        print("The query gave no rows.", file=sys.stderr)
        return None
    titles = [column[0] for column in rows.description]
    if format == "csv" and title_columns:
        titles = [title.title() for title in titles]
    style = "html" if format == "dashboard" else format
    text = _core.table_text(style, titles, map(tuple, itertools.chain([first], rows)))
    if format == "console":
        print(text, end="")
        return None
    if format == "dashboard":
        source = dashboard_template_path
        template = Path(source).read_text(encoding="utf-8") if source else None
        text = _core.dashboard(template, time.strftime("%F %T"), text)

    stem = os.path.abspath(format_path(export_path or "query_output", "rocpd"))
    path = f"{stem.removesuffix(f'.{style}')}.{style}"
    _core.write_text(path, text, getattr(conn, "databases", []), bool(export_path))
    print(f"Exported to: {path}")
    return path


def execute(
    input: Input, args: argparse.Namespace, config: output_config | None = None, **kwargs: Any
) -> None:
    if getattr(args, "email_to", None):
        raise ValueError("e-mail is not offered. Export a file, and send that")
    data, config = RocpdImportData(input), updated(config, kwargs)
    if script := getattr(args, "script", None):
        data.executescript(Path(script).read_text(encoding="utf-8"))
    path = os.path.join(config.output_path, config.output_file)
    export_sqlite_query(data, args.query, (), args.format, path, kwargs.get("template_path"))


def add_args(parser: argparse.ArgumentParser) -> _tool.Reader:
    return _tool.add_args(parser, OPTIONS)


def main(argv: Sequence[str] | None = None) -> None:
    _tool.main(["rocpd", "query"], argv)


if __name__ == "__main__":
    main()
