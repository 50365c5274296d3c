"""The sum of a vector, and the dot product of two, with the same bits on every run."""

from labkit.kernels.reduction.rows import element
from labkit.language.names import Array, Vector
from labkit.linalg.operands import (
    REAL,
    check_ndim,
    check_operands,
    check_same_shape,
    empty,
    execute,
)
from labkit.linalg.plans import ArrayView, Plan, planned
from labkit.linalg.repeats import operation
from labkit.linalg.row_sums import sum_products, sum_terms


@operation(inputs=1)
def total(x: Vector) -> Array:
    """The sum of a float32 or float64 vector, as a 0-D array."""
    check_operands(REAL, x=x)
    check_ndim("x", x, 1)
    return execute(_total, x, empty(x, ()))


@operation(inputs=2)
def dot(x: Vector, y: Vector) -> Array:
    """x · y for float32 or float64 vectors, as a 0-D array."""
    check_operands(REAL, x=x, y=y)
    check_ndim("x", x, 1)
    check_same_shape("x", x, "y", y)
    return execute(_dot, x, y, empty(x, ()))


@planned
def _total(plan: Plan, x: ArrayView, out: ArrayView) -> None:
    sum_terms(plan, element, (x.as_row(),), x.size, False, out.flat())


@planned
def _dot(plan: Plan, x: ArrayView, y: ArrayView, out: ArrayView) -> None:
    sum_products(plan, x.as_row(), y.as_row(), out.flat())
