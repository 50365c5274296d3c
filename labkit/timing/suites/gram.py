"""AᵀA, from square to tall and skinny, against `a.T @ a` and `syrk`."""

from collections.abc import Callable

from labkit.language.names import Matrix
from labkit.launching import current_device
from labkit.linalg import gram
from labkit.linalg.gram_ladder import MOST_COLUMNS, RUNGS
from labkit.timing.suite import Contender, Problem, Source, Suite
from labkit.timing.suites._shared import count, cupy, double, rival

TALL = 2**22  # rows


def inputs(source: Source, m: int, n: int, order: str = "C") -> tuple[Matrix, Matrix]:
    return source.normal(m, n) if order == "C" else source.normal(n, m).T, source.output(n, n)


def reference(a: Matrix, c: Matrix) -> Matrix:
    a = double(a)
    return a.T @ a


def syrk(a: Matrix, c: Matrix) -> None:
    """It fills only the upper triangle. `with_lower_triangle` has filled the other, untimed."""
    out = c if a.flags.c_contiguous else c.T  # CuPy would copy A to the order of the output
    cupy().cublas.syrk("T", a, out, lower=out is not c)


def with_lower_triangle(a: Matrix, c: Matrix) -> tuple[Matrix, Matrix]:
    return a, cupy().tril(a.T @ a, -1)


def _suits_syrk(m: int, n: int, order: str) -> bool:
    """It does not share out the rows: over 2²² it takes a third of a second, and is 0.4% off."""
    return m <= 2**16


def _accepts(name: str) -> Callable[..., bool]:
    def accepts(m: int, n: int, order: str) -> bool:
        if name in MOST_COLUMNS:
            return n <= MOST_COLUMNS[name] and m > n
        if name == "tensor_cores" and current_device().card.capability < (8, 0):
            return False
        if name in ("register_tiles", "tensor_cores"):
            return m <= 4 * n
        # Over a tall A their few blocks take seconds, and their long sums lose most digits.
        return m <= 2**16 and m * n * n <= 4096**3

    return accepts


def _problem(m: int, n: int, sweep: str = "", x: int = 0, order: str = "C") -> Problem:
    label = f"{count(m)}×{n:,}" + (" F" if order == "F" else "")
    return Problem(
        label, {"m": m, "n": n, "order": order}, 2 * m * n * n, 4 * n * (m + n), sweep, x
    )


SUITE = Suite(
    "C = AᵀA in float32",
    [
        *(_problem(n, n, "n, for n×n matrices", n) for n in (256, 512, 1024, 2048, 4096, 8192)),
        *(_problem(TALL, n, "columns, for 2²² rows", n) for n in (2, 4, 7, 10, 16, 23, 32, 64)),
        *(_problem(2**p, 16, "rows, for 16 columns", 2**p) for p in (8, 12, 16, 20, 24)),
        _problem(TALL, 16, order="F"),
        _problem(TALL, 32, order="F"),
        _problem(5003, 3001),
        _problem(3001, 6007),
        _problem(20011, 1003),
        _problem(1900, 1100),
        _problem(2**20, 64),
        _problem(200_000, 256),
    ],
    [
        rival("cublas", "a.T @ a", lambda a, c: a.T @ a),
        rival("syrk", "syrk", syrk, prepare=with_lower_triangle, accepts=_suits_syrk),
        *(Contender.of(rung, accepts=_accepts(name)) for name, rung in RUNGS.items()),
        Contender("labkit", "lk.gram", gram.gram, path=lambda a, c: gram.path_for(a)),
    ],
    inputs,
    reference,
)
