"""A warp's tensor-core instructions, which round as a Hopper card does."""

from collections.abc import Sequence

import numpy as np

from labkit.language.promotion import UINT32
from labkit.language.warpgroups import COLS, ROWS, SUMS, WARPGROUP
from labkit.tracer.machine import work
from labkit.tracer.machine.state import Machine
from labkit.tracer.machine.values import (
    Value,
)
from labkit.tracer.machine.warps import from_warps, require_lanes, to_warps

KEPT_BITS = 25  # of each term, below the leading bit of the largest
_NO_EXPONENT = -200
# Where in C each of a warpgroup's sums lies: (warp, g, t, tile, half, n) in the order held.
_IN_C = np.arange(ROWS * COLS).reshape(4, 2, 8, COLS // 8, 4, 2).transpose(0, 2, 4, 3, 1, 5).ravel()


def multiply_add(machine: Machine, a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    """A Bᵀ + C for stacks of float16 A and B. Terms are lined up, cut off, summed and cut again."""
    if machine.is_disabled("tensor_flops"):
        return c
    exponents = _exponent(a, -14)[..., :, None, :] + _exponent(b, -14)[..., None, :, :]
    largest = np.maximum(exponents.max(axis=-1), _exponent(c, -126))
    scale = np.ldexp(1.0, KEPT_BITS - largest)
    products = a.astype(np.float64)[..., :, None, :] * b.astype(np.float64)[..., None, :, :]
    products *= scale[..., None]
    exact = (np.trunc(products, out=products).sum(axis=-1) + np.trunc(c * scale)) / scale
    machine.budget.charge(work.TENSOR_PRODUCT, products.size)
    nearest = exact.astype(np.float32)
    return np.where(abs(nearest) > abs(exact), np.nextafter(nearest, np.float32(0)), nearest)


def _exponent(values: np.ndarray, least: int) -> np.ndarray:
    exponents = np.maximum(np.frexp(values.astype(np.float32))[1] - 1, least)
    return np.where(values == 0, _NO_EXPONENT, exponents).astype(np.int16)


def warp_product(
    machine: Machine, a: Sequence[Value], b: Sequence[Value], c: Sequence[Value]
) -> tuple[Value, ...]:
    """`mma.m16n8k16`, on each lane's four and two words of float16 pairs and its four float32."""
    require_lanes(machine, "mma")
    machine.count("tensor_flops", machine.lanes.warp_count * 2 * 16 * 8 * 16)

    def eights(*registers: Value) -> np.ndarray:
        """The 8×8 matrix of which lane 4 g + t holds [g, 2t] and [g, 2t + 1]."""
        held = np.stack([to_warps(machine, register) for register in registers], axis=-1)
        held = held.view(np.float16) if held.dtype == UINT32 else held
        return held.reshape(*held.shape[:2], 8, 8)

    sums = multiply_add(
        machine,
        np.block([[eights(a[0]), eights(a[2])], [eights(a[1]), eights(a[3])]]),
        np.block([eights(b[0]), eights(b[1])]),
        np.block([[eights(*c[:2])], [eights(*c[2:])]]),
    )
    held = sums.reshape(*sums.shape[:2], 2, 32, 2)
    return tuple(from_warps(machine, held[:, :, half, :, n]) for half in (0, 1) for n in (0, 1))


def double_product(machine: Machine, *held: Value) -> tuple[Value, ...]:
    """`mma.m16n8k4` in float64, on each lane's two numbers of A, one of B and four of C."""
    require_lanes(machine, "double_mma")
    machine.count("tensor_flops", machine.lanes.warp_count * 2 * 16 * 8 * 4)
    # Lane 4 g + t's number goes to [g, t].
    *a, b = (to_warps(machine, x).reshape(machine.shape[0], -1, 8, 4) for x in held[:3])
    products = [(half @ b.swapaxes(-1, -2)).reshape(*b.shape[:2], 32, 2) for half in a]
    return tuple(
        c + from_warps(machine, products[n // 2][..., n % 2]) for n, c in enumerate(held[3:])
    )


def warpgroup_product(
    machine: Machine, rows: Sequence[Sequence[Value]], sums: Sequence[Value]
) -> tuple[Value, ...]:
    """`wgmma`. Each thread brings its sums, and eight steps of one row of A and of two of B."""

    def by_group(values: Sequence[Value]) -> np.ndarray:
        stacked = np.stack([machine.dense(value) for value in values], axis=-1)
        return stacked.reshape(-1, WARPGROUP, len(values))

    a, *b = (by_group(words).view(np.float16) for words in rows)
    c = np.zeros((len(a), ROWS * COLS), np.float32)
    c[:, _IN_C] = by_group(sums).reshape(len(a), -1)
    factors = np.block([a[:, :ROWS], a[:, ROWS:]]), np.block(b), c.reshape(-1, ROWS, COLS)
    products = [multiply_add(machine, *group) for group in zip(*factors, strict=True)]
    results = np.reshape(products, (len(a), -1))[:, _IN_C].reshape(*machine.shape, SUMS)
    return tuple(results[..., position] for position in range(SUMS))


def deal_matrices(machine: Machine, row: Sequence[Value]) -> tuple[Value, ...]:
    """`ldmatrix`: from the four words that each lane loaded, its word of each of four matrices."""
    require_lanes(machine, "load_matrices")
    words = np.stack([to_warps(machine, word) for word in row], axis=-1)
    matrices = words.reshape(*words.shape[:2], 4, 32)
    return tuple(from_warps(machine, matrices[:, :, matrix]) for matrix in range(4))
