"""A B where C is small or has a short side, so that its elements are the rows of a table of sums."""

from labkit.kernels.double_sums import BAND, THREADS
from labkit.kernels.matmul.thin import thin_matmul
from labkit.language.buffers import AnyLayout
from labkit.language.config import blocks_for
from labkit.linalg.row_sums import add_up, partials_for


def launch_thin(plan, a, b, c, down, across, turns, shares):
    (m, n), k = c.shape, a.shape[1]
    operands, pitches = (AnyLayout(a, b.T), (n, 1)) if m >= n else (AnyLayout(b.T, a), (1, n))
    tiles = blocks_for(max(m, n), down * BAND) * blocks_for(min(m, n), across * BAND)
    partials = partials_for(plan, c.flat(), shares)
    plan.launch(
        thin_matmul(down, across, turns), (tiles, shares), THREADS, operands, partials, pitches
    )
    add_up(plan, partials, c.flat())
