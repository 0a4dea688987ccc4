"""A `sqlite3` connection in which rocpd's views show the rows of all the inputs."""

import os
import sqlite3
from collections.abc import Sequence
from typing import Any, TypeAlias

import wavetap
from wavetap._command import StrPath, scratch
from wavetap._core import Database

from rocpd import _tool

Input: TypeAlias = "StrPath | Sequence[StrPath] | RocpdImportData"

# The schema version that brought each.
FEATURES = {"graph_launch": (3, 0, 2), "spm_counters": (3, 0, 3)}


class Source:
    """The inputs as one database, which the copies of a `RocpdImportData` share."""

    def __init__(self, paths: list[str]) -> None:
        self.paths = paths
        # The flags of the time window, if one was applied.
        self.window: dict[str, object] = {}
        lone = as_database(paths[0]) if len(paths) == 1 else None
        self.database = lone or Database(gather(wavetap.open(paths), scratch(self)))


def as_database(path: str) -> Database | None:
    try:
        return Database(path)
    except wavetap.Error:
        return None


def files_of(trace: wavetap.Trace) -> list[str]:
    return list(dict.fromkeys(process["file"] for process in trace.info()["processes"]))


def gather(trace: wavetap.Trace, folder: str) -> str:
    """Python's SQLite attaches only ten files, so several are merged, as AMD's does."""
    files = files_of(trace)
    if not all(map(as_database, files)):
        files = [str(file) for file in trace.convert("rocpd", directory=folder)]
    if not files:
        raise wavetap.Error(f"{trace.paths[0]}: it has no events")
    if len(files) == 1:
        return files[0]
    _tool.run("merge", files, output_path=folder, output_file="all.merged")
    return os.path.join(folder, "all.merged.db")


class RocpdImportData:
    """What it lacks is looked up on `connection`. The inputs are never changed."""

    def __init__(
        self,
        input: Input,
        skip_auto_merge: bool = False,
        automerge_limit: int | None = None,
        dbname: str = ":memory:",
    ) -> None:
        if isinstance(input, RocpdImportData):
            vars(self).update(vars(input))
            return
        paths = [input] if isinstance(input, str | os.PathLike) else input
        if not isinstance(paths, list | tuple) or not paths:
            raise ValueError(f"give a path or a list of paths, not {input!r}")
        self.databases = [os.path.abspath(path) for path in paths]
        try:
            self.source = Source(self.databases)
        except wavetap.Error as error:
            raise ValueError(str(error)) from None
        self.table_info = dict(self.source.database.tables)
        self.connection = sqlite3.connect(dbname, uri=True)
        self.connection.execute("ATTACH ? AS db0", [self.source.database.uri])
        self.connection.executescript(self.source.database.views)

        stated = self.execute("SELECT min(value) FROM rocpd_metadata WHERE tag = 'schema_version'")
        version = (*map(int, (stated.fetchone()[0] or "3").split(".")), 0, 0)[:3]
        self.schema_version = ".".join(map(str, version))
        self.supported_features = [name for name, since in FEATURES.items() if version >= since]

    def execute(self, sql: str, parameters: Any = ()) -> sqlite3.Cursor:
        return self.connection.execute(sql, parameters)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "connection"), name)

    def __enter__(self) -> "RocpdImportData":  # noqa: PYI034 (Python 3.10 has no Self)
        return self

    def __exit__(self, *error: object) -> None:
        self.connection.__exit__(*error)  # type: ignore[arg-type]


def execute_statement(
    conn: RocpdImportData | sqlite3.Connection,
    statement: str,
    is_script: bool = False,
    parameters: Any = (),
) -> sqlite3.Cursor:
    return conn.executescript(statement) if is_script else conn.execute(statement, parameters)


def run_on(input: Input, task: str, **options: object) -> None:
    """Runs the command on the files behind a connection, within its time window."""
    source = RocpdImportData(input).source
    for line in _tool.run(task, source.paths, **source.window, **options):
        print(line)
