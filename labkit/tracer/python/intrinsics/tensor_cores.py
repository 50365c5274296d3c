"""The twins of a warp's tensor-core instructions."""

import numpy as np

from labkit.language import double_cores, tensor_cores
from labkit.language.promotion import FLOAT32, FLOAT64, UINT32
from labkit.tracer.machine.state import Machine
from labkit.tracer.machine.tensor_cores import deal_matrices, double_product, warp_product
from labkit.tracer.machine.values import (
    ArrayView,
    Refusal,
    Value,
    cast,
    dtype_of,
    integer,
    is_tuple,
)
from labkit.tracer.python import elements
from labkit.tracer.python.intrinsics.table import twin_of


@twin_of(tensor_cores.pack_halves)
def pack_halves(machine: Machine, first: Value, second: Value) -> Value:
    low, high = (np.uint32(np.float16(cast(x, FLOAT32)).view(np.uint16)) for x in (first, second))
    return low | high << np.uint32(16)


@twin_of(tensor_cores.unpack_halves)
def unpack_halves(machine: Machine, word: Value) -> Value:
    word = cast(integer(word, "a pair of halves"), UINT32)
    return tuple(np.float32(np.uint16(x).view(np.float16)) for x in (word, word >> np.uint32(16)))


@twin_of(tensor_cores.mma, role="warp")
def mma(machine: Machine, a: Value, b: Value, c: Value) -> Value:
    if [len(part) if is_tuple(part) else 0 for part in (a, b, c)] != [4, 2, 4] or any(
        dtype_of(word) != UINT32 for word in (*a, *b)
    ):
        raise Refusal("mma takes tuples of four uint32, of two uint32, and of four float32")
    c = tuple(cast(value, FLOAT32) for value in c)
    return c if machine.rehearsing else warp_product(machine, a, b, c)


@twin_of(double_cores.double_mma, role="warp")
def double_mma(machine: Machine, a: Value, b: Value, c: Value) -> Value:
    if [len(part) if is_tuple(part) else 0 for part in (a, b, c)] != [2, 0, 4]:
        raise Refusal("double_mma takes a tuple of two numbers, a number, and a tuple of four")
    doubles = [cast(value, FLOAT64) for value in (*a, b, *c)]
    return tuple(doubles[3:]) if machine.rehearsing else double_product(machine, *doubles)


@twin_of(tensor_cores.load_matrices, role="warp")
def load_matrices(machine: Machine, array: ArrayView, index: Value) -> Value:
    row = elements.load_vector(machine, array, index, 4)
    if array.allocation.space != "shared" or array.dtype != UINT32:
        raise Refusal("load_matrices reads a shared array of uint32")
    return deal_matrices(machine, row)
