"""Scale and store the sums that a warp holds. They are 16×8 tiles in `mma`'s layout, row by row.

In that layout a lane has two neighbours in every 8 columns of a row. Where C's rows are aligned, a
lane stores both at once and the warp fills whole sectors of memory. Elsewhere that would write each
sector in several pieces, so lanes first trade sums until each has one column of an 8×32 strip.
"""

from labkit.kernels.tensor.layout import SUMS, TILE
from labkit.language.names import (
    ALL_LANES,
    WARP,
    Kernel,
    Matrix,
    Vector,
    cuda,
    float32,
    int32,
    uint64,
)
from labkit.language.unroll import unrolled
from labkit.language.vectors import is_aligned, load2, store2


@cuda.jit(device=True)
def own_corner(y: int, x: int) -> tuple[int, int]:
    """The row and column of this lane's first sum, in a warp's tile that starts at (y, x)."""
    lane = cuda.threadIdx.x & (WARP - 1)
    return y + (lane >> 2), x + (lane & 3) * 2


def sums_scaler(warp_cols: int) -> Kernel:
    across = warp_cols // 8

    @cuda.jit(device=True)
    def scale_sums(total: Matrix, factors: Vector, y: int, x: int) -> None:
        """`factors` has one for each row of the block's tile, and then one for each column."""
        row, col = own_corner(y, x)
        for tile in unrolled(range(SUMS // 4)):
            of_cols = load2(factors, TILE + col + tile % across * 8)
            for n in unrolled(range(4)):
                of_row = factors[uint64(row + tile // across * 16 + n // 2 * 8)]
                total[tile, n] *= of_row * of_cols[n % 2]

    return scale_sums


@cuda.jit(device=True)
def trade(strip: Vector) -> None:
    """Transpose 8×8 values: lane 4 g + t gives its value n to lane 4 n + t, which keeps it as g."""
    for level in unrolled(range(3)):
        bit = 1 << level
        is_upper = cuda.threadIdx.x & 4 * bit != 0
        for n in unrolled(range(8)):
            if n & bit == 0:
                lower, upper = strip[n], strip[n + bit]
                other = cuda.shfl_xor_sync(ALL_LANES, lower if is_upper else upper, 4 * bit)
                strip[n], strip[n + bit] = (
                    other if is_upper else lower,
                    upper if is_upper else other,
                )


def sums_storer(warp_rows: int, warp_cols: int, symmetric: bool) -> Kernel:
    """A device function that stores what fits. A symmetric C gets its upper triangle, mirrored."""
    across, strips_across = warp_cols // 8, warp_cols // WARP

    @cuda.jit(device=True)
    def place_of(n: int, top: int, left: int) -> tuple[int, int]:
        row, col = own_corner(top, left)
        return row + (n // 4 // across * 16 + n // 2 % 2 * 8), col + (n // 4 % across * 8 + n % 2)

    @cuda.jit(device=True)
    def store_pairs(c: Matrix, total: Matrix, top: int, left: int) -> None:
        first_row, first_col = own_corner(top, left)
        above = int32(min(first_col - first_row, TILE))  # the diagonal, by this many rows
        for n in unrolled(range(0, SUMS, 2)):
            (row, col), sums = place_of(n, top, left), load2(total, (n // 4, n % 4))
            drop = int32(row - first_row - (col - first_col))  # a constant
            if not symmetric or drop <= above:
                store2(c, (row, col), sums)
                if symmetric:
                    c[uint64(col), uint64(row)], c[uint64(col + 1), uint64(row)] = sums
            elif drop == above + 1:
                c[uint64(row), uint64(row)] = sums[1]

    @cuda.jit(device=True)
    def store_strips(c: Matrix, total: Matrix, top: int, left: int) -> None:
        strip = cuda.local.array(8, float32)
        g, t = own_corner(0, 0)
        for number in unrolled(range(warp_rows // 8 * strips_across)):
            y, x = number // strips_across * 8, number % strips_across * WARP
            for n in unrolled(range(8)):
                strip[n] = total[y // 16 * across + x // 8 + n // 2, y // 8 % 2 * 2 + n % 2]
            trade(strip)
            col = left + (g >> 1) * 8 + t + (g & 1) + x
            rows = min(c.shape[0], col + 1) if symmetric else c.shape[0]
            room = int32(min(rows - top, TILE)) if col < c.shape[1] else int32(0)
            for n in unrolled(range(8)):
                if y + n < room:
                    c[uint64(top + y + n), uint64(col)] = strip[n]

    @cuda.jit(device=True)
    def store_sums(c: Matrix, total: Matrix, top: int, left: int) -> None:
        fits = top + warp_rows <= c.shape[0] and left + warp_cols <= c.shape[1]
        if fits and is_aligned(c, (0, 0), 2) and c.strides[0] % 8 == 0:
            store_pairs(c, total, top, left)
            return
        if symmetric:
            for n in unrolled(range(SUMS)):
                row, col = place_of(n, top, left)
                if row < col < c.shape[1]:
                    c[uint64(col), uint64(row)] = total[n // 4, n % 4]
        store_strips(c, total, top, left)

    return store_sums
