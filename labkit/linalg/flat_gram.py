"""AᵀA where C is small, so that its elements are the rows of one table of sums."""

from labkit.kernels.gram import doubles
from labkit.kernels.gram.small import column_product
from labkit.kernels.gram.tall import Chunking, tall_gram
from labkit.language.config import blocks_for
from labkit.linalg.operands import into_any_layout
from labkit.linalg.plans import ArrayView, Plan, planned
from labkit.linalg.row_sums import add_up, partials_for, sum_terms

MOST_COLUMNS = 128  # for `by_chunks`
CHUNK_BYTES = 18 * 1024


@into_any_layout
@planned
def by_dots(plan: Plan, a: ArrayView, c: ArrayView) -> None:
    """A dot product for each element of C."""
    by_column = a.shape[1] > 1 and not a.is_by_column
    sum_terms(plan, column_product, (a,), a.shape[0], by_column, c.flat())


@into_any_layout
@planned
def by_chunks(plan: Plan, a: ArrayView, c: ArrayView) -> None:
    """Blocks share out the rows of a tall A, and their sums are added in a fixed order."""
    chunking = _chunking(a.shape[0], a.shape[1], a.is_by_column, a.dtype.itemsize)
    chunks = max(1, blocks_for(a.shape[0], chunking.rows))
    blocks = min(chunks, chunking.resident * plan.device.multiprocessors)
    partials = partials_for(plan, c.flat(), blocks)
    plan.launch(tall_gram(chunking), blocks, chunking.threads, a, partials)
    add_up(plan, partials, c.flat())


@into_any_layout
@planned
def by_doubles(plan: Plan, a: ArrayView, c: ArrayView) -> None:
    """As `by_chunks`, on the tensor cores in float64."""
    (rows, n), bands = a.shape, blocks_for(a.shape[1], doubles.BAND)
    # A second turn hides more of the wait, if there are registers for it or no prefetch does that.
    turns = 2 if a.dtype.itemsize == 4 and (n <= 3 * doubles.BAND or a.is_by_column) else 1
    blocks = min(max(1, blocks_for(rows, turns * doubles.ROWS)), plan.device.multiprocessors)
    partials = partials_for(plan, c.flat(), blocks)
    squares = partials.reshaped(blocks, n, n)
    plan.launch(doubles.double_gram(bands, turns), blocks, doubles.THREADS, a, squares)
    add_up(plan, partials, c.flat())


def _chunking(rows: int, columns: int, by_column: bool, itemsize: int) -> Chunking:
    """Narrow or short input waits on memory, and wants many threads; the rest, large patches."""
    if columns <= 24 or (columns <= 32 and rows < 2**15):
        span, threads, resident = 4, 256, 3 if itemsize == 4 else 2
    else:
        span, threads, resident = (8, 128, 3) if columns <= 64 else (8, 256, 2)
    return Chunking(columns, by_column, span, threads, CHUNK_BYTES // itemsize, resident)
