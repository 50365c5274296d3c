"""A launch's arguments as the driver takes them, in Numba's calling convention. No GPU is needed.

`flatten` turns arguments into a flat list of numbers, and into *kinds*: small tuples that are quick
to hash and say which compiled kernel fits. An array becomes two null pointers, its size, its
element's size, its address, its shape and its strides. A complex number becomes its two parts, and
a tuple the values of its members. `packer` lays that list out as a C struct.
"""

import struct
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np

from labkit.language.buffers import AnyLayout, is_cupy
from labkit.language.config import is_passable, unsupported_argument
from labkit.language.phantoms import Phantom

ADDRESS_AT = 4  # among an array's values

Kind = tuple[Any, ...]

_STRUCT_CODES = {"complex64": "ff", "complex128": "dd"}
_SCALARS = {bool: np.dtype(bool), int: np.dtype(np.int64), float: np.dtype(np.float64)}


class HostArray(Exception):
    """An argument has yet to be copied to the device."""


def flatten(args: Sequence[Any], values: list[Any]) -> tuple[Kind, ...]:
    """Append the arguments' values to `values`, and return their kinds."""
    kinds: list[Kind] = []
    for arg in args:
        if is_cupy(arg):
            data, shape = arg.data, arg.shape
            kinds.append(("array", arg.dtype, len(shape), _layout(arg.flags), data.device_id))
            values += (0, 0, arg.size, arg.itemsize, data.ptr, *shape, *arg.strides)
        elif type(arg) in _SCALARS:
            kinds.append(("scalar", _SCALARS[type(arg)]))
            values.append(arg)
        elif isinstance(arg, (complex, np.complexfloating)):
            kinds.append(("scalar", np.result_type(arg)))
            values += (arg.real, arg.imag)
        elif isinstance(arg, (np.number, np.bool_)):
            kinds.append(("scalar", arg.dtype))
            values.append(arg)
        elif isinstance(arg, tuple):
            parts = flatten(arg, values)
            if type(arg) is AnyLayout:
                parts = tuple((*part[:3], "A", part[4]) for part in parts)
            kinds.append(("tuple", type(arg), *parts))
        elif isinstance(arg, np.ndarray):
            raise HostArray
        elif isinstance(arg, Phantom):  # enough to compile for, but it has no values to launch with
            kinds.append(("array", arg.dtype, arg.ndim, _layout(arg.flags), -1))
        else:
            raise unsupported_argument(arg)
    return tuple(kinds)


def values_of(arg: Any) -> list[Any]:
    """What the driver is given for one argument."""
    values: list[Any] = []
    flatten([arg], values)
    return values


def with_read_only(kinds: Sequence[Kind], args: Sequence[Any]) -> tuple[Kind, ...]:
    """Mark NumPy's read-only arrays, so that Numba refuses a store which would be lost."""
    marked = []
    for kind, arg in zip(kinds, args, strict=True):
        if isinstance(arg, tuple):
            kind = (*kind[:2], *with_read_only(kind[2:], arg))
        elif isinstance(arg, np.ndarray) and not arg.flags.writeable:
            kind = ("read-only", *kind[1:])
        marked.append(kind)
    return tuple(marked)


def cards_of(kinds: Sequence[Kind]) -> set[int]:
    """The numbers of the cards that hold the arrays. An empty array lies on none."""
    numbers: set[int] = set()
    for kind in kinds:
        if kind[0] == "tuple":
            numbers |= cards_of(kind[2:])
        elif kind[0] != "scalar":
            numbers.add(kind[-1])
    return numbers - {-1}


def numba_type(kind: Kind) -> Any:
    if kind[0] == "tuple":
        return numba.types.BaseTuple.from_types([numba_type(part) for part in kind[2:]], kind[1])
    if not is_passable(kind[1]):
        raise unsupported_argument(np.empty(0, kind[1]))
    element = numba.from_dtype(kind[1])
    if kind[0] == "scalar":
        return element
    return numba.types.Array(element, kind[2], kind[3], readonly=kind[0] == "read-only")


def packer(types: Sequence[Any]) -> struct.Struct:
    """What packs the values of arguments that have these Numba types."""
    return struct.Struct("".join(map(_struct_codes, types)))


def _layout(flags: Any) -> str:
    return "C" if flags.c_contiguous else "F" if flags.f_contiguous else "A"


def _struct_codes(kind: Any) -> str:
    if isinstance(kind, numba.types.Array):
        return "PPqqP" + "qq" * kind.ndim
    if isinstance(kind, numba.types.BaseTuple):
        return "".join(map(_struct_codes, kind))
    return _STRUCT_CODES.get(str(kind)) or np.dtype(str(kind)).char
