"""Compute a tile of C on the tensor cores in float64, which holds any product of float32 numbers.

A stage waits in shared memory a step of k at a time. Rows r and r + 8 are neighbours there, since a
lane needs both. Half of the warps fetch A and half B, at different moments, so that the others keep
the tensor cores busy meanwhile.
"""

from labkit.kernels.edges import rows_are_aligned
from labkit.kernels.matmul.patch import clear
from labkit.kernels.tensor.layout import CHUNK, SUMS, TILE
from labkit.kernels.tensor.split import read_chunks
from labkit.kernels.tensor.warp_product import B_TILES, WARP_COLS, WARP_ROWS
from labkit.language.double_cores import STEPS, double_mma
from labkit.language.names import (
    ALL_LANES,
    WARP,
    Matrix,
    Vector,
    cuda,
    float32,
    float64,
    int32,
    uint32,
)
from labkit.language.unroll import unrolled
from labkit.language.vectors import load2, load4, store2, store4

DEPTH = 4 * STEPS  # steps of k in a stage
A_MOMENT, B_MOMENT = 2, 0  # the products of a stage after which each half of the warps fetches
CHUNKS = DEPTH // CHUNK
PITCH = 2 * TILE + 4  # of a step; the padding spreads four steps over the banks
SHARED_BYTES = 2 * 8 * DEPTH * PITCH
A_ROWS = WARP_ROWS // 8  # that a lane reads
ROWS = A_ROWS + B_TILES
TILES = WARP_ROWS // 16 * B_TILES


@cuda.jit(device=True)
def warp_corner() -> tuple[int, int]:
    """Where this warp's part of the tile starts."""
    warp = uint32(cuda.threadIdx.x) // WARP
    return warp // (TILE // WARP_COLS) * WARP_ROWS, warp % (TILE // WARP_COLS) * WARP_COLS


@cuda.jit(device=True)
def fetch(matrix: Matrix, row: int, start: int, held: Matrix, swap: int) -> None:
    read_chunks(matrix, row, uint32(start), CHUNK, int32(matrix.shape[1] - start), held, swap)


@cuda.jit(device=True)
def stash(stages: Vector, start: int, held: Matrix, swap: int) -> None:
    row = uint32(cuda.threadIdx.x)
    at = uint32((start & DEPTH) * PITCH + row // 16 * 16 + row % 8 * 2 + row // 8 % 2)
    for n in unrolled(range(DEPTH)):
        chunk, step = n // CHUNK, n % CHUNK
        stages[uint32(at + (chunk ^ swap) * CHUNK * PITCH) + step * PITCH] = held[chunk, step]


@cuda.jit(device=True)
def read_steps(stages: Vector, start: int, first: int, values: Vector) -> None:
    """This lane's rows of A and then of B, for the product from step `first` of a stage."""
    (y, x), (g, t) = warp_corner(), divmod(uint32(cuda.threadIdx.x) % WARP, STEPS)
    at = uint32(((start & DEPTH) + t) * PITCH + 2 * g)
    for n in unrolled(range(0, ROWS, 2)):
        corner, row = (y, 8 * n) if n < A_ROWS else (x, TILE + 8 * (n - A_ROWS))
        store2(values, n, load2(stages, uint32(at + corner) + first * PITCH + row))


@cuda.jit(device=True)
def add_products(sums: Matrix, values: Vector) -> None:
    for tile in unrolled(range(TILES)):
        a, b = load2(values, tile // B_TILES * 2), values[A_ROWS + tile % B_TILES]
        store4(sums, (tile, 0), double_mma(a, b, load4(sums, (tile, 0))))


@cuda.jit(device=True)
def double_product(a: Matrix, b: Matrix, top: int, left: int, total: Matrix) -> None:
    """This warp's part of a tile of A Bᵀ, in `mma`'s layout."""
    stages = cuda.shared.array(0, float64, alignment=16)
    held = cuda.local.array((CHUNKS, CHUNK), float32, alignment=16)
    values = cuda.local.array(ROWS, float64, alignment=16)
    last = cuda.local.array(ROWS, float64, alignment=16)
    sums = cuda.local.array((TILES, 4), float64, alignment=16)
    for n in unrolled(range(ROWS)):
        last[n] = 0
    is_b = cuda.any_sync(ALL_LANES, cuda.threadIdx.x >= TILE)
    matrix, first = (b, left - TILE) if is_b else (a, top)
    row = min(first + cuda.threadIdx.x, matrix.shape[0] - 1)  # past the last, that one again
    swap = cuda.threadIdx.x & 1 if rows_are_aligned(matrix) else 0
    clear(sums)
    fetch(matrix, row, 0, held, swap)
    stash(stages, 0, held, swap)
    fetch(matrix, row, DEPTH, held, swap)
    start = int32(0)
    while start < int32(a.shape[1]):
        cuda.syncthreads()
        for step in unrolled(range(DEPTH // STEPS)):
            read_steps(stages, start, STEPS * step, values)
            add_products(sums, last)  # one behind, so that it need not wait for those reads
            for n in unrolled(range(ROWS)):
                last[n] = values[n]
            if (step == A_MOMENT and not is_b) or (step == B_MOMENT and is_b):
                stash(stages, start + DEPTH, held, swap)
                fetch(matrix, row, start + 2 * DEPTH, held, swap)
        start = int32(start + DEPTH)
    add_products(sums, last)
    for n in unrolled(range(SUMS)):
        total[n // 4, n % 4] = sums[n // 4, n % 4]
