"""`lk.quadratic_form`: xᴴAx, for one vector or for each column of a matrix."""

from functools import partial

from labkit.kernels.quadratic_form.panel import upper_panel
from labkit.kernels.quadratic_form.tiles import MOST_ROWS, TURNS, WIDTH, FormVariant, tiled_form
from labkit.kernels.reduction.rows import real_product
from labkit.language.config import blocks_for
from labkit.language.names import Array, Matrix, Vector
from labkit.launching import current_device
from labkit.linalg.matmul_blas import gemm
from labkit.linalg.operands import (
    REAL_OR_COMPLEX,
    OperandError,
    check_ndim,
    check_operands,
    empty,
    execute,
)
from labkit.linalg.plans import ArrayView, Plan, planned, power_of_two
from labkit.linalg.repeats import operation
from labkit.linalg.row_sums import add_up, partials_for, sum_products

BATCH_BYTES = 64  # of each row of x, for the vectors that share one read of A
TILES_PER_MULTIPROCESSOR = 16
# With more vectors gemm is faster. It suits a Hermitian A less, since that must first be copied.
MOST_FUSED, MOST_FUSED_HERMITIAN = 8, 64
SMALL_X, MOST_FUSED_SMALL = 2**17, 1024  # elements, and vectors
PANEL_ROWS, MOST_PANELS = 1024, 4  # lower panels would cost more launches than they save
PANEL_BLOCK = (32, 8)


@operation(inputs=2)
def quadratic_form(a: Matrix, x: Array, hermitian: bool = False) -> Array:
    """xᴴAx as a 0-D array, or K of them for the columns of an (N, K) x.

    With `hermitian=True` only A's upper triangle is read, and only the real part of its diagonal.
    The result has the type of the operands.
    """
    check_operands(REAL_OR_COMPLEX, a=a, x=x)
    check_ndim("a", a, 2)
    check_ndim("x", x, 1, 2)
    n = a.shape[0]
    if a.shape[1] != n:
        raise OperandError(f"a must be square, but its shape is {a.shape}.")
    if x.shape[0] != n:
        raise OperandError(
            f"a has shape {a.shape}, so x needs {n} rows, but its shape is {x.shape}."
        )
    out = empty(x, x.shape[1:])
    return execute(_quadratic_form, a, x, bool(hermitian), out, multiplies=n * x.size)


def path_for(x: Array, hermitian: bool) -> str:
    """Which way `quadratic_form` goes for these vectors: "fused" or "cuBLAS".

    With no GPU, NumPy's product stands in for cuBLAS's.
    """
    if x.ndim == 1:
        return "fused"
    most = MOST_FUSED
    if hermitian or current_device().is_traced:
        most = MOST_FUSED_SMALL if x.size <= SMALL_X else MOST_FUSED_HERMITIAN
    return "fused" if x.shape[1] <= most else "cuBLAS"


def _quadratic_form(a: Matrix, x: Array, hermitian: bool, out: Array) -> None:
    if x.size == 0:
        out.fill(0)
    elif path_for(x, hermitian) == "fused":
        _FUSED[hermitian](a, x, out)
    elif hermitian:
        by_panels(a, x, out)
    else:
        products = empty(x, x.shape)
        gemm(a, x, products)
        _column_dots(x, products, out)


def _fused(plan: Plan, a: ArrayView, x: ArrayView, out: ArrayView, hermitian: bool) -> None:
    if len(x.shape) == 1:
        x, out = x.as_row().T, out.flat()
    n, vectors = x.shape
    batch = min(power_of_two(vectors), BATCH_BYTES // a.dtype.itemsize)
    batches, across = blocks_for(vectors, batch), blocks_for(n, WIDTH)
    down = blocks_for(TILES_PER_MULTIPROCESSOR * plan.device.multiprocessors, batches * across)
    height = max(power_of_two(blocks_for(n, down)), 2 * TURNS)
    height = min(height, MOST_ROWS // 2 if batch == 1 else MOST_ROWS)
    down = blocks_for(n, height)

    kernel = tiled_form(FormVariant(a.dtype.kind == "c", hermitian, a.is_by_column, batch))
    partials = partials_for(plan, out, across * down)
    by_rows = a.T if a.is_by_column else a
    plan.launch(kernel, (batches, across, down), WIDTH, by_rows, x, height, partials)
    add_up(plan, partials, out)


_FUSED = {flag: planned(partial(_fused, hermitian=flag)) for flag in (False, True)}


def by_panels(a: Matrix, x: Matrix, out: Vector) -> None:
    """For a Hermitian A and many vectors: a matmul for each panel of the upper triangle."""
    n, products = x.shape[0], empty(x, x.shape)
    rows = max(PANEL_ROWS, blocks_for(n, MOST_PANELS))
    for top in range(0, n, rows):
        panel = empty(a, (min(rows, n - top), n - top))
        _copy_panel(a[top:, top:], panel)
        gemm(panel, x[top:], products[top : top + rows])
    _real_column_dots(x, products, out)


@planned
def _copy_panel(plan: Plan, a: ArrayView, panel: ArrayView) -> None:
    grid = tuple(map(blocks_for, panel.T.shape, PANEL_BLOCK))
    plan.launch(upper_panel, grid, PANEL_BLOCK, a, panel)


@planned
def _column_dots(plan: Plan, x: ArrayView, y: ArrayView, out: ArrayView) -> None:
    sum_products(plan, x.T, y.T, out)


@planned
def _real_column_dots(plan: Plan, x: ArrayView, y: ArrayView, out: ArrayView) -> None:
    sum_products(plan, x.T, y.T, out, real_product)
