"""Filesystems as a plugin's author would write them."""

import io

from tfio.filesystems import FileStat, FileSystem, Option, WritableFile


class Vault(FileSystem):
    """The three required ops over a dict, with a record of reads."""

    region = Option(str, "eu")
    shards = Option(int, 1)
    token = Option(str, secret=True)

    def __init__(self, files=()):
        self.files = dict(files)
        self.reads = []

    def stat(self, path):
        if path in self.files:
            return FileStat(size=len(self.files[path]), version=hash(self.files[path]))
        self.listdir(path)
        return FileStat(is_directory=True)

    def listdir(self, path):
        prefix = path and path + "/"
        names = [name.removeprefix(prefix).split("/")[0] for name in self.files if name.startswith(prefix)]
        if path and not names:
            raise FileNotFoundError(path)
        return names

    def read(self, path, offset, size):
        self.reads.append((offset, size))
        return self.files[path][offset : offset + size]


class WritableVault(Vault):
    atomic_writes = True

    def open_writable(self, path):
        if self.exists(path):
            self._stat_file(path)
        return _Upload(self.files, path)

    def delete_file(self, path):
        self._stat_file(path)
        del self.files[path]


class _Upload(WritableFile):
    def __init__(self, files, path):
        self.files, self.path, self.buffer = files, path, io.BytesIO()

    def write(self, data):
        self.buffer.write(data)

    def tell(self):
        return self.buffer.tell()

    def close(self):
        self.files[self.path] = self.buffer.getvalue()

    def abort(self):
        pass
