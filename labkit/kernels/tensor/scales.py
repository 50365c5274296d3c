"""The power of two by which each row is scaled, and what its float16 halves have lost.

A row is scaled so that its largest magnitude, its peak, lies a little under 2¹⁵. Exponents here are
float32's own, which are 127 too large.
"""

import math

from labkit.kernels.tensor.layout import TILE, Scales
from labkit.language.names import cuda, float32, int32, uint32, uint64
from labkit.language.vectors import load2

Facts = tuple[float, float]  # of a row: what 1 stands for in it; how many elements lost bits

GREATEST_SHIFT = 112  # so that a subnormal float32 always counts as too small
# An element too small to be held whole puts an error of at most 2⁻²⁰ into a scaled sum. That stays
# under float32's own rounding, 2⁻²⁴, if the sum is this large for each such element.
HIDES_A_LOSS = float32(16)
INFINITY_BITS = 0x7F800000  # NaN's are greater
# In place of a row's losses. Added to those of any column, they can still be told apart.
ALL_ZERO, HAS_NAN = float32(-(2.0**64)), float32(-math.inf)


@cuda.jit(device=True)
def magnitude_bits(x: float) -> int:
    """These compare as the magnitudes do, with NaN the largest of all."""
    return int32(float32(x).view(int32) & 0x7FFFFFFF)


@cuda.jit(device=True)
def power_of_two(power: int) -> float:
    return uint32((power + 127) << 23).view(float32)


@cuda.jit(device=True)
def shift_for(exponent: int) -> int:
    """The power of two that brings a peak with this exponent just under 2¹⁵."""
    return min(int32(127 + 14 - int32(exponent)), int32(GREATEST_SHIFT))


@cuda.jit(device=True)
def facts_for(exponent: int, peak: int, losses: int) -> Facts:
    """Of a row that was scaled for this exponent, and whose peak has these bits."""
    if peak == 0:
        return float32(1), ALL_ZERO
    return power_of_two(-shift_for(exponent)), HAS_NAN if peak > INFINITY_BITS else float32(losses)


@cuda.jit(device=True)
def edge_row(scales: Scales, tile_row: int, tile_col: int) -> int:
    """Half of a block's threads each see to a row of its tile, and half to a column."""
    panel = tile_row if cuda.threadIdx.x < TILE else scales[1] + tile_col
    return uint64(panel * TILE + (cuda.threadIdx.x & (TILE - 1)))


@cuda.jit(device=True)
def edge_facts(scales: Scales, piece: int, tile_row: int, tile_col: int) -> Facts:
    return load2(scales[0], (piece, edge_row(scales, tile_row, tile_col), 0))
