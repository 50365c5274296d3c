"""C = A B."""

from collections.abc import Callable

import numpy as np

from labkit.language.names import Matrix
from labkit.launching import current_device
from labkit.linalg.matmul_blas import gemm
from labkit.linalg.matmul_ladder import RUNGS
from labkit.linalg.operands import (
    REAL,
    OperandError,
    check_ndim,
    check_operands,
    execute,
    output_for,
)
from labkit.linalg.repeats import operation
from labkit.linalg.row_dots import row_dots
from labkit.linalg.tensor_plan import Shape, tensor_cores_win
from labkit.linalg.tensor_product import best_loop, tensor_matmul
from labkit.linalg.thin_product import by_doubles, doubles_win

THIN = 64  # longest side over C's shortest; past this, tiles leave the tracer's threads idle


@operation(inputs=2)
def matmul(a: Matrix, b: Matrix, out: Matrix | None = None) -> Matrix:
    """A B, for two float32 or two float64 matrices. Large float32 products use tensor cores."""
    check_operands(REAL, a=a, b=b)
    check_ndim("a", a, 2)
    check_ndim("b", b, 2)
    (m, k), (b_rows, n) = a.shape, b.shape
    if k != b_rows:
        raise OperandError(
            f"The shapes do not match: a {a.shape} has {k:,} columns "
            f"but b {b.shape} has {b_rows:,} rows."
        )
    out = output_for(out, (m, n), a=a, b=b)
    return execute(_PATHS[path_for(a, b)], a, b, out, multiplies=m * k * n)


def path_for(a: Matrix, b: Matrix) -> str:
    """Which way `matmul` goes for these matrices."""
    (m, k), n, is_float32 = a.shape, b.shape[1], a.itemsize == 4
    if k == 0:
        return "zeros"
    if current_device().is_traced:
        if max(m, k, n) > THIN * min(m, n):
            return "dots"
        # The tracer is quickest with few statements a thread; only the simplest rungs take float64.
        return "tiled" if is_float32 else "coalesced"
    if doubles_win(m, k, n, a.itemsize):
        return "float64 tensor cores"
    return "tensor cores" if is_float32 and tensor_cores_win(m, k, n) else "cuBLAS"


def _by_dots(a: Matrix, b: Matrix, c: Matrix) -> None:
    """A column of C at a time, or a row if there are fewer of those."""
    if c.shape[0] < c.shape[1]:
        a, b, c = b.T, a.T, c.T
    for factors, results in zip(b.T, c.T, strict=True):
        row_dots(a, np.broadcast_to(factors, a.shape), results)


def _by_tensor_cores(a: Matrix, b: Matrix, c: Matrix) -> None:
    try:
        tensor_matmul(
            best_loop(current_device().card, Shape(a.shape[0], b.shape[0], b.shape[1])), a, b, c
        )
    except MemoryError:  # cuBLAS needs no scratch memory
        gemm(a, b, c)


_PATHS: dict[str, Callable[..., object]] = {
    "zeros": lambda a, b, c: c.fill(0),
    "dots": _by_dots,
    "tiled": RUNGS["tiled"].run,
    "coalesced": RUNGS["coalesced"].run,
    "float64 tensor cores": by_doubles,
    "tensor cores": _by_tensor_cores,
    "cuBLAS": gemm,
}
