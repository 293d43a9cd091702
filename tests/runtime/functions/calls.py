"""Spelling a call of a friendly function, by its path under `rt` and `tf`."""


def call(path, /, *args, **kwargs):
    return path, args, kwargs


def calls(paths, /, *args, **kwargs):
    return [call(path, *args, **kwargs) for path in paths.split()]


def calls_in(module, names, /, *args, **kwargs):
    return [call(f"{module}.{name}", *args, **kwargs) for name in names.split()]
