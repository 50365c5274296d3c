"""Where arrays lie in memory, so that strides, alignment and aliasing mean the same everywhere.

An allocation counts as starting on a 256-byte boundary, as CuPy's do. A view keeps its offset.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from labkit.language.names import Array
from labkit.language.phantoms import Phantom

ALIGNMENT = 256


@dataclass
class Buffer:
    """A run of bytes that holds one array, or several that overlap."""

    start: int  # addresses
    stop: int
    skew: int  # how far `start` counts as lying past a 256-byte boundary
    arrays: list[Array]


class AnyLayout(NamedTuple):
    """Two arrays as one argument, for which one compiled kernel serves whatever their strides."""

    a: Array
    b: Array


def is_cupy(value: Any) -> bool:
    return type(value).__module__ == "cupy" and hasattr(value, "strides")


def is_array(value: Any) -> bool:
    return isinstance(value, (np.ndarray, Phantom)) or is_cupy(value)


def leaves_of(args: Iterable[Any]) -> Iterator[Any]:
    """A launch's arguments, with each tuple replaced by its members."""
    for arg in args:
        yield from leaves_of(arg) if isinstance(arg, tuple) else [arg]


def replace_leaves(args: Sequence[Any], new: Callable[[Any], Any]) -> tuple[Any, ...]:
    """The arguments with `new(leaf)` for each leaf. Named tuples keep their class."""
    parts = [replace_leaves(arg, new) if isinstance(arg, tuple) else new(arg) for arg in args]
    return getattr(args, "_make", tuple)(parts)


def arrays_in(args: Iterable[Any]) -> Iterator[Array]:
    """The arrays among a launch's arguments, those inside tuples too."""
    return filter(is_array, leaves_of(args))


def address_of(array: Array) -> int:
    """The address of the element whose indices are all zero."""
    if isinstance(array, np.ndarray):
        return array.ctypes.data
    return array.address if isinstance(array, Phantom) else array.data.ptr


def offset_of(array: Array) -> int:
    """How many bytes into its allocation the array starts; this decides its alignment."""
    if not isinstance(array, np.ndarray):
        return address_of(array) % ALIGNMENT  # CuPy may not know where the allocation starts
    root = owner = array
    while (owner := getattr(owner, "base", None)) is not None:  # type: ignore[assignment]
        root = owner if isinstance(owner, np.ndarray) else root
    return address_of(array) - address_of(root)


def bounds_of(array: Array) -> tuple[int, int]:
    """The address of the array's lowest byte, and one past its highest."""
    start = stop = address_of(array)
    if array.size == 0:
        return start, stop
    for length, stride in zip(array.shape, array.strides, strict=True):
        start += min(0, (length - 1) * stride)
        stop += max(0, (length - 1) * stride)
    return start, stop + array.itemsize


def buffers_of(arrays: Iterable[Array]) -> list[Buffer]:
    """Group the arrays whose bounds overlap."""
    buffers: list[Buffer] = []
    for array in sorted(arrays, key=bounds_of):
        start, stop = bounds_of(array)
        if buffers and start < buffers[-1].stop:
            buffers[-1].stop = max(stop, buffers[-1].stop)
            buffers[-1].arrays.append(array)
        else:
            skew = (offset_of(array) + start - address_of(array)) % ALIGNMENT
            buffers.append(Buffer(start, stop, skew, [array]))
    return buffers
