"""sqlar://path: the files in a SQLite archive, as `sqlite3 models.db -Ac run7` makes them."""

import os
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

from tfio.filesystems import FileStat, FileSystem, Option


class Sqlar(FileSystem):
    database = Option(str, "models.db")

    def stat(self, path):
        if found := self._query("SELECT sz FROM sqlar WHERE name = ? AND data IS NOT NULL", path):
            return FileStat(size=found[0][0], version=os.stat(self.database).st_mtime_ns)
        self.listdir(path)
        return FileStat(is_directory=True)

    def listdir(self, path):
        prefix = path and path + "/"
        if found := self._query("SELECT name FROM sqlar WHERE instr(name, ?) = 1", prefix):
            return [name.removeprefix(prefix).partition("/")[0] for (name,) in found]
        raise FileNotFoundError(path)

    def read(self, path, offset, size):
        [(length, data)] = self._query("SELECT sz, data FROM sqlar WHERE name = ?", path)
        return (data if len(data) == length else zlib.decompress(data))[offset : offset + size]

    def _query(self, sql, *values):
        with closing(sqlite3.connect(Path(self.database).absolute().as_uri() + "?mode=ro", uri=True)) as connection:
            return connection.execute(sql, values).fetchall()
