"""`tfio.gfile` beside `tf.io.gfile`, and the places where it differs on purpose."""

import contextlib
import os

import pytest

from tests.filesystems.test_conformance import write_tree
from tfio import errors, gfile

TREE = {"a.txt": "é one\ntwo\nend".encode(), ".hidden": b"", "b[1].txt": b"b", "d/x.txt": b"x", "d/e/y.bin": b"y"}


def write(g, mode, *pieces, name="a.txt"):
    with g.GFile(name, mode) as file:
        for piece in pieces:
            file.write(piece)
        return file.tell()


def wander(g):
    with g.GFile("a.txt", "rb") as file:
        seen = [file.size(), file.read(3), file.tell(), file.readline()]
        for offset, whence in ((1, 0), (2, 1), (-2, 2)):
            file.seek(offset, whence)
            seen += [file.tell(), file.read(1)]
        return [*seen, file.read(100), file.read(), file.name, file.mode]


def walked(g, *arguments):
    return sorted((top, sorted(folders), sorted(files)) for top, folders, files in g.walk(*arguments))


PATTERNS = [
    "*",
    "*.txt",
    "d/*",
    "d/**",
    "*/*/*",
    "?.txt",
    "[ab].txt",
    "[^a]*",
    "[!a]*",
    r"b\[1\].txt",
    "no/*",
    "d/x.txt",
]
CALLS = {
    **{f"glob {pattern}": lambda g, pattern=pattern: sorted(g.glob(pattern)) for pattern in PATTERNS},
    **{
        f"{op} {path}": lambda g, op=op, path=path: getattr(g, op)(path)
        for op in ("exists", "isdir", "remove", "rmtree", "makedirs")
        for path in ("a.txt", "d", "d/", "no", "no/deeper")
    },
    **{
        f"{op} {source} {target} {overwrite}": lambda g, op=op, arguments=(source, target, overwrite): getattr(g, op)(
            *arguments
        )
        for op in ("copy", "rename")
        for source, target in (("a.txt", "new"), ("a.txt", "d/x.txt"), ("no", "new"), ("a.txt", "no/new"))
        for overwrite in (False, True)
    },
    **{f"listdir {path}": lambda g, path=path: sorted(g.listdir(path)) for path in (".", "d/", "a.txt", "no")},
    **{f"mkdir {path}": lambda g, path=path: g.mkdir(path) for path in ("new", "d", "no/new")},
    "glob list": lambda g: sorted(g.glob(["*.txt", b"a.*"])),
    "glob absolute": lambda g: [os.path.relpath(path) for path in g.glob(os.path.abspath("d/*.txt"))],
    "rename folder": lambda g: g.rename("d", "new"),
    "stat": lambda g: (g.stat("a.txt").length, g.stat("a.txt").is_directory, g.stat(b"d").is_directory),
    "stat missing": lambda g: g.stat("no"),
    "walk": lambda g: walked(g, "d"),
    "walk up": lambda g: [top for top, _, _ in g.walk("d", False)],
    "walk missing": lambda g: walked(g, "no"),
    "join": lambda g: (g.join("a", "b", "c"), g.join("a/", "/b"), g.join("gs://bucket", "b", "c")),
    "unknown scheme": lambda g: g.exists("nothing://a"),
    "read text": lambda g: g.GFile("a.txt").read(),
    "read lines": lambda g: (list(g.GFile("a.txt")), g.GFile("a.txt", "rb").readlines()),
    "read missing": lambda g: g.GFile("no").read(),
    "read folder": lambda g: g.GFile("d").read(),
    "seek": wander,
    "seek past the end": lambda g: g.GFile("a.txt").seek(99),
    "write": lambda g: write(g, "w", "é", b"b"),
    "append": lambda g: write(g, "ab", b"more"),
    "write without a folder": lambda g: write(g, "w", "x", name="no/f"),
    "write to a reader": lambda g: write(g, "r", "x"),
    "read from a writer": lambda g: g.GFile("a.txt", "a").read(),
    "bad mode": lambda g: g.GFile("a.txt", "q"),
}


def outcome(module, call, folder):
    with contextlib.chdir(write_tree(folder, TREE)):
        try:
            result = call(module)
        except Exception as error:
            result = type(error).__name__
    return result, {str(path.relative_to(folder)): path.is_dir() or path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("name", CALLS)
def test_same_result_error_and_files_as_tensorflow(tf, tmp_path, name):
    assert outcome(gfile, CALLS[name], tmp_path / "ours") == outcome(tf.io.gfile, CALLS[name], tmp_path / "theirs")


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(write_tree(tmp_path, TREE))
    return tmp_path


def test_copying_a_file_onto_itself_keeps_it(here):
    os.link("a.txt", "link")
    for target in ("a.txt", "./d/../a.txt", "link", (here / "a.txt").as_uri()):
        gfile.copy("a.txt", target, overwrite=True)
    assert (here / "a.txt").read_bytes() == TREE["a.txt"]


def test_carriage_returns_and_characters_stay_whole(here):
    write(gfile, "w", "é\r\nb\rc")
    assert gfile.GFile("a.txt", "rb").readlines() == ["é\r\n".encode(), b"b\rc"]
    assert gfile.GFile("a.txt", "rt").read(1) == "é"


def test_updating_never_empties_a_file(here):
    with pytest.raises(errors.PermissionDeniedError):
        write(gfile, "r+", "x")
    with gfile.GFile("d/x.txt", "a+") as file:
        file.write("y")
        assert file.read() == "xy"
    assert (here / "a.txt").read_bytes() == TREE["a.txt"]


def test_mkdir_over_a_file_fails_and_rmtree_spares_what_links_point_to(here):
    with pytest.raises(FileExistsError):
        gfile.mkdir("a.txt")
    os.mkdir("links")
    for link in ("links/d", "top"):
        os.symlink(here / "d", link)
    gfile.rmtree("links")
    gfile.rmtree("top/")
    assert gfile.listdir("d") == ["e", "x.txt"] and not gfile.exists("top")


def test_a_directory_moves_between_filesystems(here, s3):
    gfile.rename("d", f"{s3}/d")
    gfile.rename(f"{s3}/d", f"{s3}/moved")
    assert not gfile.exists("d") and not gfile.exists(f"{s3}/d")
    assert gfile.glob(f"{s3}/*/*/*.bin") == [f"{s3}/moved/e/y.bin"]
    assert gfile.GFile(f"{s3}/moved/x.txt").read() == "x"
