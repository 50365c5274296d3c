"""`lk.row_dots`: the dot product of each row of one matrix with the same row of another."""

from labkit.kernels.row_dots import single
from labkit.language.config import blocks_for
from labkit.language.names import Matrix, Vector
from labkit.linalg.operands import (
    REAL,
    check_ndim,
    check_operands,
    check_same_shape,
    execute,
    output_for,
)
from labkit.linalg.plans import ArrayView, Plan, planned
from labkit.linalg.repeats import operation
from labkit.linalg.row_sums import sum_products


@operation(inputs=2)
def row_dots(a: Matrix, b: Matrix, out: Vector | None = None) -> Vector:
    """out[i] = a[i] · b[i] for two (N, M) arrays of float32 or float64, in any layout."""
    check_operands(REAL, a=a, b=b)
    check_ndim("a", a, 2)
    check_same_shape("a", a, "b", b)
    return execute(_row_dots, a, b, output_for(out, a.shape[:1], a=a, b=b))


@planned
def _row_dots(plan: Plan, a: ArrayView, b: ArrayView, out: ArrayView) -> None:
    if a.shape[1] == 1:
        blocks = blocks_for(out.size, single.THREADS * single.TURNS)
        plan.launch(single.single_dots, blocks, single.THREADS, a, b, out)
    else:
        sum_products(plan, a, b, out)
