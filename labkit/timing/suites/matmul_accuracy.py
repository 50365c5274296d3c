"""Speed and error side by side, on data that tests a split into float16 halves."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from labkit.language.names import Matrix
from labkit.linalg.matmul_ladder import TENSOR_RUNGS
from labkit.timing.suite import Contender, Source, Suite
from labkit.timing.suites._products import product, public_call, reference, rung, sgemm, tf32

SIDE = 4096
WORST = "worst error / |A||B|"
DATA = (
    "normal",
    "positive",
    "A @ I",
    "30 decades across rows",
    "30 decades along K",
    "softmax rows",
    "Gaussian kernel",
    "one huge column",
    "cancelling halves",
)


def inputs(source: Source, m: int, k: int, n: int, data: str) -> tuple[Matrix, ...]:
    draw = source.uniform if data == "positive" else source.normal
    a, b = draw(m, k), draw(k, n)
    if data == "A @ I":
        b = source.xp.eye(k, n, dtype=np.float32)
    elif data == "30 decades across rows":
        a *= source.xp.logspace(-15, 15, m, dtype=np.float32)[:, None]
    elif data == "30 decades along K":
        decades = source.xp.logspace(-15, 15, k, dtype=np.float32)
        a, b = a * decades, b / decades[:, None]
    elif data == "softmax rows":
        a = np.exp(4 * a)
        a /= a.sum(axis=1)[:, None]
    elif data == "Gaussian kernel":
        rows, cols = (source.xp.arange(length, dtype=np.float32) for length in (m, k))
        a = np.exp(-(((rows[:, None] - cols) / 200) ** 2))
    elif data == "one huge column":  # it meets zeros, and beside it float16 loses all the rest
        a[:, 0], b[0] = 1e30, 0
    elif data == "cancelling halves":  # the slowest: packed twice, multiplied, and all repaired
        half, tiny = k // 2, k // 8
        a[:, :tiny] *= 1e-12
        b[:tiny] *= 1e-12
        a[1:, half:], b[half:] = a[1:, :half], -b[:half]
        a[0] *= 1e4  # one row does not cancel, so that the norm-wise error has a meaning
    return a, b, source.output(m, n)


def _worst_error(run: Callable[..., object]) -> Callable[..., dict[str, float]]:
    def extras(a: Matrix, b: Matrix, c: Matrix) -> dict[str, float]:
        run(a, b, c)
        scale = reference(abs(a), abs(b), c).clip(np.finfo(np.float64).tiny)
        return {WORST: float((abs(c - reference(a, b, c)) / scale).max())}

    return extras


def _with_worst_error(contender: Contender) -> Contender:
    return replace(contender, extras=_worst_error(contender.run))


SUITE = Suite(
    "C = A B in float32, on several kinds of data",
    [
        *(product(SIDE, SIDE, SIDE, data, data=data) for data in DATA),
        *(
            replace(
                product(
                    SIDE, k, SIDE, f"positive, K = {k}", "K, on positive data", data="positive"
                ),
                x=k,
            )
            for k in (64, 256, 1024, 4096, 16384)
        ),
    ],
    [_with_worst_error(one) for one in (*map(rung, TENSOR_RUNGS), public_call(), tf32(), sgemm())],
    inputs,
    reference,
)
