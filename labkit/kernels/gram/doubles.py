"""AᵀA of a tall A with a few dozen columns, on the tensor cores in float64.

A warp keeps the whole upper triangle of C, and adds four rows of A at a time. Both operands of a
product are those rows, so the values that a lane loads serve as either, and no warp needs another.
"""

from functools import cache

from labkit.kernels.double_sums import BAND, THREADS, WARPS, own_element, square_total
from labkit.kernels.edges import lies_by_column, store_mirrored
from labkit.kernels.matmul.patch import clear
from labkit.language.double_cores import STEPS, double_mma
from labkit.language.guarded import load_if
from labkit.language.names import WARP, Array, Kernel, Matrix, Vector, cuda, float64, int32, uint32
from labkit.language.prefetches import prefetch
from labkit.language.unroll import unrolled
from labkit.language.vectors import load4, store4

MOST_COLUMNS = 4 * BAND  # any more would not fit the registers
AHEAD = 3  # rounds by which the prefetch leads the loads
ROWS = WARPS * STEPS  # of A, that a block adds in one turn


@cache
def double_gram(bands: int, turns: int) -> Kernel:
    """A kernel for `partials[block]` = AᵀA of that block's rows. Their sum is C.

    C has up to `bands` × BAND columns. A lane has loads on their way for `turns` products.
    """
    across, rows = 2 * bands, ROWS * turns

    @cuda.jit(device=True)
    def fetch(held: Vector, a: Matrix, row: int, g: int) -> None:
        """Past the last row or column it reads that one again, which needs no branch."""
        for j in unrolled(range(across)):
            col = g + 8 * j if j < across - 2 else min(g + 8 * j, a.shape[1] - 1)
            held[j] = load_if(True, a, (min(row, a.shape[0] - 1), col))

    @cuda.jit(device=True)
    def add_rows(sums: Array, values: Vector) -> None:
        for n in unrolled(range(bands * across)):
            i, j = n // across, n % across
            if j >= 2 * i:
                a = values[2 * i], values[2 * i + 1]
                store4(sums, (i, j, 0), double_mma(a, values[j], load4(sums, (i, j, 0))))

    @cuda.jit(device=True)
    def store_block_sums(c: Matrix, sums: Array) -> None:
        (row, col), turn = own_element(), 0
        for n in unrolled(range(bands * bands)):
            i, j = n // bands, n % bands
            if j >= i:
                total = square_total(sums[i], 2 * j, turn)
                store_mirrored(c, BAND * i + row, BAND * j + col, total)
                turn ^= 1

    @cuda.jit(launch_bounds=(THREADS, 1))
    def gram_in_doubles(a: Matrix, partials: Array) -> None:
        held = cuda.local.array((turns, across), a.dtype)
        values = cuda.local.array(across, float64)
        sums = cuda.local.array((bands, across, 4), float64, alignment=16)
        warp, lane = divmod(uint32(cuda.threadIdx.x), WARP)
        g, own_row = lane // STEPS, warp * STEPS * turns + lane % STEPS
        top = cuda.blockIdx.x * rows
        for turn in unrolled(range(turns)):
            fetch(held[turn], a, top + own_row + turn * STEPS, g)
        for band in unrolled(range(bands)):
            clear(sums[band])

        while top < a.shape[0]:
            left = int32(min(a.shape[0] - top, rows) - own_row)
            top += cuda.gridDim.x * rows
            later = top + AHEAD * cuda.gridDim.x * rows + own_row
            if later < a.shape[0] and not lies_by_column(a):
                prefetch(a, (later, min(8 * g, a.shape[1] - 1)))
            for turn in unrolled(range(turns)):
                for j in unrolled(range(across)):
                    values[j] = held[turn, j] if turn * STEPS < left else a.dtype.type(0)
                fetch(held[turn], a, top + own_row + turn * STEPS, g)
                add_rows(sums, values)
        store_block_sums(partials[cuda.blockIdx.x], sums)

    return gram_in_doubles
