"""Matrix products through cuBLASLt, with a bias, a residual and ReLU applied as the result is written."""

from __future__ import annotations

import ctypes
import functools
import math
import threading
from typing import Any, NamedTuple

import cupy
import numpy as np

from tfio.runtime.devices.cuda import native
from tfio.runtime.devices.cuda.native import ALIGNMENT, Handle
from tfio.runtime.devices.cuda.precision import allows_tf32
from tfio.runtime.devices.cuda.tuning import Choice

# From library_types.h, cublas_api.h and cublasLt.h.
_TYPES = {"float32": 0, "float64": 1, "float16": 2, "bfloat16": 14}
_COMPUTE_32F, _COMPUTE_64F, _COMPUTE_TF32 = 68, 70, 77
_TRANSA, _TRANSB, _EPILOGUE, _BIAS_POINTER = 3, 4, 7, 8
_EPILOGUES = {(False, False): 1, (False, True): 2, (True, False): 4, (True, True): 6}  # by bias, and by ReLU
_BATCH_COUNT, _BATCH_STRIDE = 5, 6
_MAX_WORKSPACE, _REDUCTION_SCHEMES, _MIN_ALIGNMENTS = 1, 3, (5, 6, 7, 8)
_REDUCE_IN_COMPUTE_TYPE = 2

_WORKSPACE_BYTES = 32 << 20
_ALGORITHMS = 8


class _Heuristic(ctypes.Structure):
    _fields_ = (("algorithm", ctypes.c_uint64 * 8), ("workspace", ctypes.c_size_t), ("rest", ctypes.c_int * 6))


class _Layout(NamedTuple):
    """A stack of matrices in memory, in elements."""

    rows: int
    columns: int
    transposed: bool  # whether it is the columns that are contiguous
    leading: int  # from one contiguous row or column to the next
    step: int  # from one matrix to the next


def matmul(a: Any, b: Any, bias: Any = None, residual: Any = None, relu: bool = False, scale: float = 1) -> Any:
    """`scale * a @ b + bias + residual`, for floats that are not empty. `bias` is a row."""
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    out = cupy.empty((*batch, a.shape[-2], b.shape[-1]), a.dtype)
    if math.prod(b.shape[:-2]) == 1:  # one large product is faster than many small ones
        a, b, batch = a.reshape(-1, a.shape[-1]), b.reshape(b.shape[-2:]), ()
    (a, a_layout), (b, b_layout) = _as_stack(a, batch), _as_stack(b, batch)
    bias, residual = (None if x is None else native.packed(x) for x in (bias, residual))
    epilogue, adds = _EPILOGUES[bias is not None, relu], residual is not None
    product = _product(out.device.id, a.dtype, a_layout, b_layout, math.prod(batch), epilogue, adds, allows_tf32())
    product(native.scale(scale, a.dtype), a, b, bias, residual, out)
    return out


def _as_stack(x: Any, batch: tuple[int, ...]) -> tuple[Any, _Layout]:
    """`x` broadcast to `batch`, copied only if cuBLAS cannot follow its strides."""
    rows, columns = x.shape[-2:]
    if x.ndim > 2 and x.strides[-2] == x.itemsize < x.strides[-1]:  # copying, if need be, then keeps the order
        x = cupy.broadcast_to(x, (*batch, rows, columns)).swapaxes(-1, -2).reshape(-1, columns, rows).swapaxes(1, 2)
    else:
        x = cupy.broadcast_to(x, (*batch, rows, columns)).reshape(-1, rows, columns)
    step, down, across = (stride // x.itemsize for stride in x.strides)
    if x.data.ptr % ALIGNMENT == 0 and step >= 0:
        if across == 1 and down >= columns:
            return x, _Layout(rows, columns, False, down, step)
        if down == 1 and across >= rows:
            return x, _Layout(rows, columns, True, across, step)
    return x.copy("C"), _Layout(rows, columns, False, columns, rows * columns)


@functools.cache
def _library() -> Any:
    return native.Library("cublasLt", "GetStatusString")


@functools.cache
def _context(gpu: int) -> Handle:
    return Handle(_library().Create, _library().Destroy)


def _set(setter: Any, handle: Handle, attribute: int, value: Any) -> None:
    setter(handle, attribute, ctypes.byref(value), ctypes.c_size_t(ctypes.sizeof(value)))


@functools.lru_cache(maxsize=4096)
def _product(
    gpu: int, dtype: np.dtype, a: _Layout, b: _Layout, count: int, epilogue: int, adds: bool, tf32: bool
) -> Choice:
    """cuBLAS is column-major, so it is asked for the transpose of the result: b's transpose times a's."""
    lt, context = _library(), _context(gpu)
    is_double = dtype == np.float64
    compute = _COMPUTE_64F if is_double else _COMPUTE_TF32 if tf32 and dtype == np.float32 else _COMPUTE_32F
    operation = Handle(
        lt.MatmulDescCreate, lt.MatmulDescDestroy, compute, _TYPES["float64" if is_double else "float32"]
    )
    for attribute, value in (_TRANSA, b.transposed), (_TRANSB, a.transposed), (_EPILOGUE, epilogue):
        _set(lt.MatmulDescSetAttribute, operation, attribute, ctypes.c_int32(value))
    result = _Layout(a.rows, b.columns, False, b.columns, a.rows * b.columns)
    left, right, output = (_describe(layout, dtype, count) for layout in (b, a, result))
    beta = native.scale(adds, dtype)
    lock = threading.Lock()  # the address of the bias is part of the operation

    def run(found: _Heuristic, alpha: Any, a: Any, b: Any, bias: Any, residual: Any, out: Any) -> None:
        with lock:
            if bias is not None:
                _set(lt.MatmulDescSetAttribute, operation, _BIAS_POINTER, ctypes.c_void_p(bias.data.ptr))
            operands = alpha, b, left, a, right, beta, residual if adds else out, output, out, output
            scratch = native.workspace(found.workspace)
            lt.Matmul(context, operation, *operands, found.algorithm, *scratch, native.current_stream())

    preference = Handle(lt.MatmulPreferenceCreate, lt.MatmulPreferenceDestroy)
    _set(lt.MatmulPreferenceSetAttribute, preference, _MAX_WORKSPACE, ctypes.c_uint64(_WORKSPACE_BYTES))
    _set(lt.MatmulPreferenceSetAttribute, preference, _REDUCTION_SCHEMES, ctypes.c_uint32(_REDUCE_IN_COMPUTE_TYPE))
    for attribute in _MIN_ALIGNMENTS:
        _set(lt.MatmulPreferenceSetAttribute, preference, attribute, ctypes.c_uint32(ALIGNMENT))
    found, size = (_Heuristic * _ALGORITHMS)(), ctypes.c_int()
    layouts = left, right, output, output
    lt.MatmulAlgoGetHeuristic(context, operation, *layouts, preference, _ALGORITHMS, found, ctypes.byref(size))
    return Choice([functools.partial(run, each) for each in found[: size.value]])


def _describe(layout: _Layout, dtype: np.dtype, count: int) -> Handle:
    lt = _library()
    sizes = (layout.rows, layout.columns) if layout.transposed else (layout.columns, layout.rows)
    arguments = map(ctypes.c_int64, (*sizes, layout.leading))
    handle = Handle(lt.MatrixLayoutCreate, lt.MatrixLayoutDestroy, _TYPES[dtype.name], *arguments)
    if count > 1:
        _set(lt.MatrixLayoutSetAttribute, handle, _BATCH_COUNT, ctypes.c_int32(count))
        _set(lt.MatrixLayoutSetAttribute, handle, _BATCH_STRIDE, ctypes.c_int64(layout.step))
    return handle
