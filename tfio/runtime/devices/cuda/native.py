"""Calling NVIDIA's C libraries, which CuPy either does not wrap or will not call while a CUDA graph is recorded."""

import ctypes
import weakref
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np

from tfio.errors import InternalError, UnimplementedError


class LibraryError(InternalError):
    """A call that a library refused, usually because it has no kernel for the problem."""


class Library:
    """A library whose functions all return a status. `lib.Name(...)` calls `prefixName`, and raises if it fails.

    Arrays are passed as their addresses, and Python ints as C ints.
    """

    def __init__(self, prefix: str, describe: str) -> None:
        from cuda import pathfinder  # CuPy's own way to find NVIDIA's wheels and toolkits

        try:
            self._library = ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib(prefix).abs_path)
        except (pathfinder.DynamicLibNotFoundError, OSError) as error:
            raise UnimplementedError(
                f"This op needs NVIDIA's {prefix} library on a GPU. Install tfio with its [cuda12] or [cuda13] extra."
            ) from error
        self._prefix = prefix
        self._describe = self._library[prefix + describe]
        self._describe.restype = ctypes.c_char_p

    def __getattr__(self, name: str) -> Callable[..., None]:
        function = self._library[self._prefix + name]

        def call(*args: Any) -> None:
            if status := function(*[ctypes.c_void_p(x.data.ptr) if isinstance(x, cupy.ndarray) else x for x in args]):
                raise LibraryError(f"{self._prefix}{name} failed: {self._describe(status).decode()}")

        setattr(self, name, call)
        return call


class Handle:
    """An opaque object of a library's, which is destroyed with this one."""

    def __init__(self, create: Callable[..., None], destroy: Callable[..., None], *args: Any) -> None:
        self._as_parameter_ = ctypes.c_void_p()
        create(ctypes.byref(self._as_parameter_), *args)
        weakref.finalize(self, destroy, self._as_parameter_).atexit = False


def current_stream() -> ctypes.c_void_p:
    return ctypes.c_void_p(cupy.cuda.get_current_stream().ptr)


def scale(value: float, dtype: np.dtype) -> Any:
    """A pointer to an `alpha` or a `beta` for arrays of this type."""
    return ctypes.byref((ctypes.c_double if dtype == np.float64 else ctypes.c_float)(value))


def workspace(size: int) -> tuple[Any, ctypes.c_size_t]:
    """Scratch memory for one call, and its size. The pool reuses it only for later work on the same stream."""
    return cupy.empty(size, np.uint8) if size else None, ctypes.c_size_t(size)


ALIGNMENT = 16  # the widest load; kernels that use it fault on an address that is not a multiple


def is_packed(array: cupy.ndarray) -> bool:
    """Whether an array is row-major and aligned."""
    return array.flags.c_contiguous and array.data.ptr % ALIGNMENT == 0


def packed(array: cupy.ndarray) -> cupy.ndarray:
    return array if is_packed(array) else array.copy("C")
