"""The SQL that makes an empty database."""

import sqlite3

from wavetap import _core

VERSION = "3.0.4"


class RocpdSchema:
    """The tables' names end in `uuid`, and their rows carry `guid`."""

    def __init__(self, uuid: str = "", guid: str = "", version: str = VERSION) -> None:
        if any(quote in f"{uuid}{guid}" for quote in "\"'`"):
            raise ValueError("a uuid or a guid can't hold a quote")
        suffix = uuid and "_" + str(uuid).removeprefix("_").replace("-", "_")
        offered = _core.schemas(suffix, str(guid))
        # To AMD's, 0.0.0 means the one that its tools write.
        version = VERSION if str(version) == "0.0.0" else str(version)
        if version not in offered:
            raise ValueError(f"schema {version} is not offered. Use one of {', '.join(offered)}")
        self.tables, self.views = offered[version]
        # There are no indexes, and the metadata's rows are made with the tables.
        self.indexes = self.metadata = ""

    def write_schema(self, connection: sqlite3.Connection) -> None:
        connection.executescript(self.tables + self.views)
