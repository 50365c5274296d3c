"""A B where C is small, so that its elements are the rows of one table of sums."""

from labkit.kernels.double_sums import BAND, THREADS
from labkit.kernels.matmul.thin import RESIDENT, SPAN, thin_product
from labkit.language.buffers import AnyLayout
from labkit.language.config import blocks_for
from labkit.launching import current_device
from labkit.linalg.operands import into_any_layout
from labkit.linalg.plans import ArrayView, Plan, planned
from labkit.linalg.row_sums import add_up, partials_for
from labkit.linalg.tensor_plan import WINNING_CARDS

UNSHARED_ROUNDS = 3  # a block does this many sooner than a second launch could add up shares

# Where cuBLAS overtakes it, as measured on an H200, by bytes an element.
FEW_SQUARES = {4: 8, 8: 2}  # with so few, never
MOST_SQUARES = {4: 3, 8: 1}  # for each multiprocessor
MOST_ROUNDS = {4: 24, 8: 6}  # likewise


def doubles_win(m: int, k: int, n: int, itemsize: int) -> bool:
    """Whether `by_doubles` is faster than cuBLAS. Each square of C reads its operands again."""
    card, squares = current_device().card, blocks_for(m, BAND) * blocks_for(n, BAND)
    return card.capability in WINNING_CARDS and (
        squares <= FEW_SQUARES[itemsize]
        or (
            squares <= MOST_SQUARES[itemsize] * card.multiprocessors
            and squares * blocks_for(k, SPAN) <= MOST_ROUNDS[itemsize] * card.multiprocessors
        )
    )


@into_any_layout
@planned
def by_doubles(plan: Plan, a: ArrayView, b: ArrayView, c: ArrayView) -> None:
    """A block does one square of C for a share of k, and the shares are added in a fixed order."""
    down, across = (blocks_for(side, BAND) for side in c.shape)
    rounds, shares = blocks_for(a.shape[1], SPAN), 1
    if rounds > UNSHARED_ROUNDS:
        room = max(1, RESIDENT * plan.device.multiprocessors // (down * across))
        shares = blocks_for(rounds, blocks_for(rounds, room))
    partials = partials_for(plan, c.flat(), shares)
    args = AnyLayout(a, b.T), partials.reshaped(shares, *c.shape)
    plan.launch(thin_product, (shares, down, across), THREADS, *args)
    add_up(plan, partials, c.flat())
