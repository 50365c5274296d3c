"""Add up the float64 sums that a block's warps hold, one square of C at a time.

A square is BAND × BAND: two of `double_mma`'s tiles side by side, with an element for each thread.
"""

from labkit.language.names import WARP, Matrix, Scalar, cuda, float64, uint32
from labkit.language.unroll import unrolled

BAND = 16  # rows of C in one product
THREADS = BAND * BAND
WARPS = THREADS // WARP


@cuda.jit(device=True)
def own_element() -> tuple[int, int]:
    """This thread's row and column in a square."""
    warp, lane = divmod(uint32(cuda.threadIdx.x), WARP)
    return warp // 2 % 2 * 8 + lane // 4, warp // 4 * 8 + lane % 4 * 2 + warp % 2


@cuda.jit(device=True)
def square_total(sums: Matrix, first: int, turn: int) -> Scalar:
    """That element of tiles `first` and `first + 1`. From call to call, `turn` must alternate."""
    cells = cuda.shared.array((2, WARPS, THREADS), float64)
    thread = uint32(cuda.threadIdx.x)
    warp, lane = divmod(thread, WARP)
    for n in unrolled(range(8)):
        cells[turn, warp, n * WARP + lane] = sums[first + n // 4, n % 4]
    cuda.syncthreads()
    total = float64(0)
    for other in unrolled(range(WARPS)):
        total += cells[turn, other, thread]
    return total
