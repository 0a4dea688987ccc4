"""Stands in for AMD's `rocpd` package. It needs no ROCm, and takes any trace that wavetap reads."""

import sqlite3
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from wavetap import _version_info

from rocpd import csv, otf2, output_config, pftrace
from rocpd.importer import Input, RocpdImportData
from rocpd.output_config import format_path

__all__ = [
    "RocpdImportData",
    "connect",
    "execute",
    "format_path",
    "read_agents",
    "read_nodes",
    "read_processes",
    "read_threads",
    "version_info",
    "write_csv",
    "write_otf2",
    "write_perfetto",
]

Connection = RocpdImportData | sqlite3.Connection
Config = output_config.output_config | None


def connect(input: Input, *args: Any, **kwargs: Any) -> RocpdImportData:
    return RocpdImportData(input, *args, **kwargs)


def execute(data: Connection, *args: Any) -> sqlite3.Cursor:
    return data.execute(*args)


def read_agents(data: Connection, condition: str = "") -> list[SimpleNamespace]:
    """A `condition` is the rest of a query, such as `WHERE type = 'GPU'`."""
    gpu_index = "CASE type WHEN 'GPU' THEN type_index ELSE -1 END AS gpu_index"
    more = f"absolute_index AS node_id, logical_index AS logical_node_id, {gpu_index}"
    return _records(data, f"SELECT *, {more} FROM rocpd_info_agent {condition}")


def read_nodes(data: Connection, condition: str = "") -> list[SimpleNamespace]:
    more = "id AS nid, release AS system_release, version AS system_version"
    return _records(data, f"SELECT *, {more} FROM rocpd_info_node {condition}")


def read_processes(data: Connection, condition: str = "") -> list[SimpleNamespace]:
    return _records(data, f"SELECT * FROM processes {condition}")


def read_threads(data: Connection, condition: str = "") -> list[SimpleNamespace]:
    return _records(data, f"SELECT * FROM threads {condition}")


def _records(data: Connection, query: str) -> list[SimpleNamespace]:
    rows = data.execute(query)
    names = [column[0] for column in rows.description]
    return [SimpleNamespace(**dict(zip(names, row, strict=True))) for row in rows]


def write_csv(connection: RocpdImportData, config: Config = None, **kwargs: Any) -> bool:
    return csv.write_csv(connection, output_config.updated(config, kwargs))


def write_otf2(connection: RocpdImportData, config: Config = None, **kwargs: Any) -> bool:
    return otf2.write_otf2(connection, output_config.updated(config, kwargs))


def write_perfetto(connection: RocpdImportData, config: Config = None, **kwargs: Any) -> bool:
    return pftrace.write_pftrace(connection, output_config.updated(config, kwargs))


if TYPE_CHECKING:
    version_info: dict[str, str | int]
else:

    def __getattr__(name):
        if name != "version_info":
            raise AttributeError(f"module 'rocpd' has no attribute {name!r}")
        return _version_info.read()
