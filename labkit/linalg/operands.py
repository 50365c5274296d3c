"""What every operation does around its kernels: check the operands, and put them in place.

An operation reads like this:

    check_operands(REAL, a=a)
    check_ndim("a", a, 2)
    return execute(compute, a, output_for(out, shape, a=a))
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from labkit.language.addresses import array_at
from labkit.language.buffers import address_of, is_array, is_cupy
from labkit.language.errors import LabkitError
from labkit.language.names import Array
from labkit.launching import current_device

REAL = (np.dtype(np.float32), np.dtype(np.float64))
REAL_OR_COMPLEX = (*REAL, np.dtype(np.complex64), np.dtype(np.complex128))

# The most that an operation takes on with no GPU.
TRACER_ELEMENTS = 2**22  # in one array
TRACER_MULTIPLIES = 2**27

Shape = tuple[int, ...]


class OperandError(LabkitError, ValueError):
    """An operation cannot take these operands. Nothing has been written."""


class OperandTypeError(OperandError, TypeError):
    """An operand is the wrong kind of object, or has the wrong element type."""


class GpuMemoryError(LabkitError, MemoryError):
    """The GPU has no room for an operation's arrays."""


def check_operands(dtypes: tuple[np.dtype, ...], **arrays: Array) -> None:
    """Refuse anything but all NumPy or all CuPy arrays that share one of `dtypes`."""
    first = first_name = None
    for name, array in arrays.items():
        if first is not None and type(array) is type(first) and array.dtype is first.dtype:
            continue
        _check_array(name, array, dtypes)
        if first is None:
            first, first_name = array, name
        elif _place(array) != _place(first):
            raise OperandTypeError(
                f"{first_name} is {_place(first)} but {name} is {_place(array)}; move one of them."
            )
        elif array.dtype != first.dtype:
            raise OperandTypeError(
                f"{first_name} is {first.dtype} but {name} is {array.dtype}; "
                "convert one with .astype, since labkit never changes a type by itself."
            )


def check_ndim(name: str, array: Array, *ndims: int) -> None:
    if array.ndim not in ndims:
        wanted = " or ".join(f"{ndim}-D" for ndim in ndims)
        raise OperandError(f"{name} must be {wanted}, but its shape is {array.shape}.")


def check_same_shape(name: str, array: Array, other_name: str, other: Array) -> None:
    if array.shape != other.shape:
        raise OperandError(
            f"{name} and {other_name} must have the same shape, "
            f"but {name} is {array.shape} and {other_name} is {other.shape}."
        )


def check_writable(name: str, target: Array, **inputs: Array) -> None:
    """Refuse a target that is read-only, or has an element in common with itself or an input."""
    if isinstance(target, np.ndarray) and not target.flags.writeable:
        raise OperandError(f"{name} is read-only, so the result cannot be written to it.")
    if not target.flags.c_contiguous and _repeats_elements(target):
        raise OperandError(f"{name} overlaps itself, as a broadcast view does; pass a copy.")
    for input_name, array in inputs.items():
        if _overlap(target, array):
            raise OperandError(
                f"{name} overlaps {input_name} in memory, so writing the result would change "
                f"{input_name} while it is being read."
            )


def in_separate_allocations(first: Array, second: Array) -> bool:
    """A quick answer for the usual CuPy arrays. It cannot tell where borrowed memory begins."""
    if not is_cupy(first):
        return False
    one, other = first.data.mem, second.data.mem
    return one is not other and type(one) is type(other) and type(one).__name__ == "PooledMemory"


def output_for(out: Array | None, shape: Shape, **inputs: Array) -> Array:
    """`out` if it can hold the result, or a new array like the inputs if it is None."""
    name, like = next(iter(inputs.items()))
    if out is None:
        if isinstance(like, np.ndarray) and current_device().is_traced:
            _check_traceable(math.prod(shape), 0)  # before allocating it
        return empty(like, shape)
    check_operands(REAL_OR_COMPLEX, **{name: like, "out": out})
    if out.shape != shape:
        raise OperandError(f"out has shape {out.shape}, but the result has shape {shape}.")
    check_writable("out", out, **inputs)
    return out


def empty(like: Array, shape: Shape, dtype: Any = None) -> Array:
    """An uninitialised array in the same memory as `like`, and by default of the same type."""
    kind: Any = np.ndarray if isinstance(like, np.ndarray) else type(like)
    try:
        return kind(shape, dtype or like.dtype)
    except MemoryError as error:
        if kind is np.ndarray:
            raise
        raise _out_of_memory(error) from None


def into_any_layout(into_packed: Callable[..., None]) -> Callable[..., None]:
    """Let a function whose last operand must be contiguous in C order write to any array."""

    def run(*operands: Array) -> None:
        if (out := operands[-1]).flags.c_contiguous:
            into_packed(*operands)
        else:
            into_packed(*operands[:-1], packed := empty(out, out.shape))
            out[...] = packed

    return run


def execute(compute: Callable[..., object], *operands: Any, multiplies: int = 0) -> Array:
    """Call `compute(*operands)` where kernels run, and return the last operand, its output.

    With a GPU `compute` sees only CuPy arrays. It is not called for an empty output.
    """
    out = operands[-1]
    if out.size == 0:
        return out
    device = current_device()
    if device.is_traced:
        _check_traceable(max(item.size for item in operands if is_array(item)), multiplies)
    try:
        device.compute(compute, operands)
    except MemoryError as error:
        raise _out_of_memory(error) from None
    return out


def _check_array(name: str, array: Any, dtypes: tuple[np.dtype, ...]) -> None:
    if not is_array(array) or hasattr(array, "mask"):
        raise OperandTypeError(f"{name} must be a plain array, not a {type(array).__name__}.")
    if array.dtype not in dtypes:
        wanted = f"{', '.join(map(str, dtypes[:-1]))} or {dtypes[-1]}"
        raise OperandTypeError(
            f"{name} is {array.dtype}, but must be {wanted}; convert it with .astype."
        )


def _check_traceable(elements: int, multiplies: int) -> None:
    for amount, limit, what in (
        (elements, TRACER_ELEMENTS, "elements in an array"),
        (multiplies, TRACER_MULTIPLIES, "multiplications"),
    ):
        if amount > limit:
            raise OperandError(
                f"With no GPU this runs in the tracer, whose size limit is {limit:,} {what}, "
                f"and this is too large at {amount:,}; use a smaller size, or NumPy."
            )


def _place(array: Array) -> str:
    return "in host memory" if isinstance(array, np.ndarray) else "on the GPU"


def _out_of_memory(error: MemoryError) -> MemoryError:
    if not type(error).__module__.startswith("cupy"):
        return error
    return GpuMemoryError(
        f"The GPU is out of memory ({str(error).rstrip('.')}); "
        "delete arrays that you no longer need, or use a smaller size."
    )


def _repeats_elements(array: Array) -> bool:
    """Whether a step along some axis lands inside the span of the axes with shorter steps."""
    span = array.itemsize
    for stride, length in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if length > 1 and stride < span:
            return array.size > 0
        span += (length - 1) * stride
    return False


def _overlap(first: Array, second: Array) -> bool:
    if isinstance(first, np.ndarray):
        return np.shares_memory(first, second)
    if not (first.size and second.size) or in_separate_allocations(first, second):
        return False
    return np.shares_memory(_footprint(first), _footprint(second))


def _footprint(array: Array) -> np.ndarray:
    """A NumPy array at the same addresses, for NumPy's exact test. It must never be read."""
    return array_at(address_of(array), array.shape, array.dtype, array.strides)
