"""`lk.axpby`: y = αx + βy in place, in one pass."""

import math
from numbers import Complex
from typing import Any

import numpy as np

from labkit.kernels.axpby import crossed, strided
from labkit.language.buffers import address_of, is_array
from labkit.language.config import blocks_for
from labkit.language.names import Array, Scalar
from labkit.linalg.operands import (
    REAL_OR_COMPLEX,
    OperandTypeError,
    check_operands,
    check_same_shape,
    check_writable,
    execute,
)
from labkit.linalg.plans import ArrayView, Plan, planned
from labkit.linalg.repeats import operation

BYTES = 16  # that a thread loads from each array, if they are LARGE; else it takes one element
LARGE = 2**18  # elements; below this, a short kernel starts sooner


@operation(inputs=3)
def axpby(alpha: Scalar, x: Array, beta: Scalar, y: Array) -> Array:
    """y = alpha x + beta y, for real or complex arrays of one shape. Returns y.

    x may be y itself, but may not overlap it in any other way.
    """
    check_operands(REAL_OR_COMPLEX, x=x, y=y)
    check_same_shape("x", x, "y", y)
    if x.strides == y.strides and address_of(x) == address_of(y):
        check_writable("y", y)
    else:
        check_writable("y", y, x=x)
    return execute(_axpby, _factor("alpha", alpha, y.dtype), x, _factor("beta", beta, y.dtype), y)


def _factor(name: str, value: Any, dtype: np.dtype) -> Scalar:
    """The number in the arrays' type, so that the kernel's arithmetic stays in that type."""
    if type(value) in (float, int):
        return dtype.type(value)
    if (is_array(value) or isinstance(value, np.generic)) and value.ndim == 0:
        value = value.item()
    if not isinstance(value, Complex):
        raise OperandTypeError(f"{name} must be a number, not a {type(value).__name__}.")
    if isinstance(value, complex) and dtype.kind != "c":
        raise OperandTypeError(f"{name} is complex, but y is {dtype} and cannot hold the result.")
    return dtype.type(value)


def _axpby(alpha: Scalar, x: Array, beta: Scalar, y: Array) -> None:
    if y.ndim <= 2 or (x.flags.c_contiguous and y.flags.c_contiguous):
        _in_place(alpha, x, beta, y)
    elif x.flags.f_contiguous and y.flags.f_contiguous:
        _in_place(alpha, x.T, beta, y.T)
    else:
        packed = y.copy()
        _in_place(alpha, x.ravel(), beta, packed.ravel())
        y[...] = packed


@planned
def _in_place(plan: Plan, alpha: ArrayView, x: ArrayView, beta: ArrayView, y: ArrayView) -> None:
    """For vectors and matrices in any layout, and for other arrays in C order."""
    if len(y.shape) == 2 and y.is_by_column:
        x, y = x.T, y.T
    if x.is_packed and y.is_packed:
        x, y = x.flat(), y.flat()
    if len(y.shape) == 1:
        index_of = strided.in_vector
    else:
        index_of = strided.in_small_matrix if y.size < 2**31 else strided.in_matrix
        if x.is_by_column and min(y.shape) >= crossed.TILE // 2 and y.size >= LARGE:
            tiles = math.prod(blocks_for(side, crossed.TILE) for side in y.shape)
            return plan.launch(crossed.crossed_axpby, tiles, crossed.BLOCK, alpha, x, beta, y)
    turns = max(1, BYTES // y.dtype.itemsize) if y.size >= LARGE else 1
    blocks = blocks_for(y.size, turns * strided.THREADS)
    plan.launch(strided.axpby_kernel(index_of, turns), blocks, strided.THREADS, alpha, x, beta, y)
