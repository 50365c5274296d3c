"""Scales for rows that are read only once: each follows the largest magnitude seen so far.

When a row's scale changes, the sums that it has added to must be scaled to match.
"""

from labkit.kernels.tensor.layout import TILE
from labkit.kernels.tensor.levels import ONE_BITS
from labkit.kernels.tensor.scales import Facts, facts_for, power_of_two, shift_for
from labkit.kernels.tensor.split import count_losses, extremes, may_lose
from labkit.language.names import ALL_LANES, Array, Matrix, Vector, cuda, int32, uint32
from labkit.language.unroll import unrolled

HEADROOM = 2  # bits by which a row's first peak may grow before its scale changes
GREATEST_RISE = 40  # bits; if a row's peak grows by more, its early products may underflow
# Notes on each row, in shared memory: the bits of its peak so far, the first exponent that it was
# scaled for, the number of elements that lost bits, and the bits of the ratio of its new scale to
# the last.
NOTES = 4
PEAK, FIRST, LOSSES, RATIO = range(NOTES)


@cuda.jit(device=True)
def own_row() -> int:
    """In both panels. Lane ^ 16 has the same row."""
    return (cuda.threadIdx.x >> 5) * 16 + (cuda.threadIdx.x & 15)


@cuda.jit(device=True)
def clear_notes(exponents: Vector, notes: Matrix) -> None:
    """A barrier must follow."""
    for note in unrolled(range(NOTES)):
        notes[note, cuda.threadIdx.x] = ONE_BITS if note == RATIO else 0
    exponents[0] = exponents[1] = 0


@cuda.jit(device=True)
def adapt(values: Matrix, old: int, least: int, peak: int, notes: Matrix, row: int) -> int:
    """The exponent to scale a row for, given a stage with these extremes. A whole warp calls it."""
    peak = max(peak, cuda.shfl_xor_sync(ALL_LANES, peak, 16))
    new = int32(max(old, (peak >> 23) + (0 if old or peak >> 23 == 0 else HEADROOM)))
    if cuda.threadIdx.x & 16 == 0:
        notes[PEAK, row] = max(notes[PEAK, row], peak)
        notes[FIRST, row] = notes[FIRST, row] if old else new
        notes[RATIO, row] = power_of_two(max(shift_for(new) - shift_for(old), -126)).view(int32)
    if may_lose(least, power_of_two(shift_for(new))):
        cuda.atomic.add(notes, (LOSSES, row), count_losses(values, power_of_two(shift_for(new))))
    return new


@cuda.jit(device=True)
def weigh(coming: Array, exponents: Vector, notes: Matrix) -> bool:
    """Fit both rows' scales to a stage, and count what it will lose. True if a scale changes."""
    found, is_unusual, changes = cuda.local.array((2, 2), int32), False, False
    for side in unrolled(range(2)):
        least, peak = found[side, 0], found[side, 1] = extremes(coming[side])
        scale = power_of_two(shift_for(exponents[side]))
        is_unusual |= (int32(peak >> 23) > exponents[side]) | may_lose(least, scale)
    if cuda.any_sync(ALL_LANES, is_unusual):
        for side in unrolled(range(2)):
            old, row = exponents[side], uint32(side * TILE + own_row())
            exponents[side] = adapt(coming[side], old, found[side, 0], found[side, 1], notes, row)
            changes |= exponents[side] != old
    return changes


@cuda.jit(device=True)
def facts_from(exponent: int, notes: Matrix, row: int, inside: bool) -> Facts:
    losses = notes[LOSSES, row] + (exponent - notes[FIRST, row] > GREATEST_RISE)
    return facts_for(exponent, notes[PEAK, row] * inside, losses)
