"""The SQL that makes an empty database."""

import sqlite3

from wavetap import _core

VERSION = "3.0.4"


class RocpdSchema:
    """The tables' names end in `uuid`, and their rows carry `guid`."""

    def __init__(self, uuid: str = "", guid: str = "", version: str = VERSION) -> None:
        # To AMD's, 0.0.0 means the newest.
        if str(version) not in (VERSION, "0.0.0"):
            raise ValueError(f"schema {version} is not offered. Use {VERSION}")
        if any(quote in f"{uuid}{guid}" for quote in "\"'`"):
            raise ValueError("a uuid or a guid can't hold a quote")
        suffix = uuid and "_" + str(uuid).removeprefix("_").replace("-", "_")
        self.tables, self.views = _core.schema(suffix, str(guid))
        # There are no indexes, and the metadata's rows are made with the tables.
        self.indexes = self.metadata = ""

    def write_schema(self, connection: sqlite3.Connection) -> None:
        connection.executescript(self.tables + self.views)
