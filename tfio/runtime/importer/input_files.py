"""A model's inputs from files: npy, npz, JSON, images and raw bytes."""

import io
import json
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from tfio import dtypes
from tfio._extras import require
from tfio.errors import InvalidArgumentError
from tfio.filesystems import Location, PathLike
from tfio.runtime.core import Spec

_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".webp", ".tif", ".tiff")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


def holds_several(path: PathLike) -> bool:
    return Location(path).name.lower().endswith((".npz", ".json"))


def read_inputs(path: PathLike) -> Any:
    """What an npy, npz or JSON file holds: an array, nested lists, or a dict of those."""
    file = Location(path)
    data = file.read_bytes()
    try:
        if file.name.lower().endswith(".json"):
            return json.loads(data)
        loaded = np.load(io.BytesIO(data), allow_pickle=False)
        return loaded if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, EOFError, OSError, RecursionError, zipfile.BadZipFile) as error:
        raise InvalidArgumentError(f"{file} cannot be read: {error}") from None


def read_input(path: PathLike, key: str, spec: Spec | None) -> Any:
    """The value for the input `key`. Unless the file holds arrays, `spec` decides what is made of it.

    A string input takes the file's bytes. A numeric one takes an image's pixels, unscaled, or raw little-endian numbers.
    """
    file = Location(path)
    if holds_several(file) or file.name.lower().endswith(".npy"):
        value = read_inputs(file)
        if not isinstance(value, Mapping):
            return value
        if key not in value and len(value) != 1:
            raise InvalidArgumentError(f"{file} has nothing named {key!r}; it has {', '.join(map(repr, value))}")
        return value[key] if key in value else next(iter(value.values()))
    if spec is None or spec.dtype is dtypes.string:
        return as_one_example(file.read_bytes(), spec)
    return _pixels(file, spec) if file.name.lower().endswith(_IMAGES) else _numbers(file, spec)


def as_one_example(text: bytes, spec: Spec | None) -> np.ndarray:
    """One string, in as many axes as `spec` has."""
    return np.array(text, object).reshape((1,) * (spec and spec.rank or 0))


def _pixels(file: Location, spec: Spec) -> np.ndarray:
    shape = spec.shape or (None,) * 4
    channels_first = len(shape) == 4 and shape[1] in _MODES and shape[3] not in (None, *_MODES)
    channels = shape[1] if channels_first else shape[-1]
    is_grey = len(shape) < 4 and channels not in (None, *_MODES)  # there is no axis for channels
    library = require("PIL.Image", "run", "reading images")
    try:
        with library.open(io.BytesIO(file.read_bytes())) as image:
            pixels = np.asarray(image.convert("L" if is_grey else _MODES.get(channels or 3, "RGB")))
    except (OSError, ValueError, library.DecompressionBombError) as error:
        raise InvalidArgumentError(f"{file} cannot be read as an image: {error}") from None
    if not is_grey:
        pixels = np.atleast_3d(pixels).transpose((2, 0, 1) if channels_first else (0, 1, 2))
    elif len(shape) == 2 and pixels.size == shape[1]:
        pixels = pixels.ravel()
    return pixels[(None,) * (len(shape) - pixels.ndim)].astype(spec.dtype.numpy)


def _numbers(file: Location, spec: Spec) -> np.ndarray:
    data = file.read_bytes()
    try:
        values = np.frombuffer(data, spec.dtype.numpy)
        return values if spec.shape is None else values.reshape([-1 if size is None else size for size in spec.shape])
    except ValueError:
        raise InvalidArgumentError(f"the {len(data):,} bytes of {file} are not the raw values of a {spec}") from None
