"""Find the results of a tile that float16 cannot be trusted with, and compute a few of them again.

A result is trusted if it is large enough to hide all that its row and its column lost in packing.
Results are doubted in patches of SIDE × SIDE, one for each thread. Most doubts are over a lone
result that happens to cancel, so a patch can be computed on its own.
"""

from labkit.kernels.tensor.layout import CHUNK, THREADS, TILE
from labkit.kernels.tensor.scales import HAS_NAN, HIDES_A_LOSS, Facts
from labkit.kernels.tensor.split import STAGES, STEPS, read_stages
from labkit.language.guarded import load_if
from labkit.language.names import (
    ALL_LANES,
    WARP,
    Matrix,
    Scalar,
    cuda,
    float32,
    int32,
    uint32,
)
from labkit.language.unroll import unrolled
from labkit.language.vectors import load2

SIDE = 8
AREA = SIDE * SIDE
RUN = 16  # results that a thread reads at once
WARPS, TEAMS = THREADS // WARP, THREADS // SIDE
# Outside this range for the unit of a scaled sum, float32 arithmetic could underflow or overflow
# on the way, and only doing that arithmetic tells where.
LEAST_UNIT, GREATEST_UNIT_TIMES_K = float32(2.0**-126), float32(2.0**96)


@cuda.jit(device=True)
def patch_corner(patch: int) -> tuple[int, int]:
    """Its first row and column in the tile. SIDE successive patches go down half of the tile."""
    return patch // TILE * (TILE // 2) + patch % SIDE * SIDE, patch % TILE // SIDE * SIDE


@cuda.jit(device=True)
def is_doubted(result: float, row: Facts, col: Facts, greatest_unit: float) -> bool:
    unit, losses = row[0] * col[0], row[1] + col[1]
    is_large = abs(result) >= losses * HIDES_A_LOSS * unit  # false for NaN too
    is_trusted = is_large & (unit >= LEAST_UNIT) & (unit <= greatest_unit)
    # Zeros give zero, and a NaN gives NaN, in any arithmetic. Past the edge all is zero.
    is_exact = (losses == HAS_NAN) | ((losses < 0) & (result == 0))
    return not (is_trusted | is_exact)


@cuda.jit(device=True)
def doubts_own_patch(c: Matrix, top: int, left: int, edges: Matrix, k: int) -> bool:
    """`edges` holds the facts of each row of the tile, and then of each column.

    A thread reads half a column, and the SIDE lanes of a patch's columns then pool their doubts.
    """
    results = cuda.local.array(RUN, float32)
    half, x = divmod(uint32(cuda.threadIdx.x), TILE)
    greatest_unit, doubts = GREATEST_UNIT_TIMES_K / float32(k), int32(0)
    of_col, first = load2(edges, (TILE + x, 0)), int32(0)
    while first < TILE // 2:
        y = uint32(half * (TILE // 2) + first)
        room = int32(min(c.shape[0] - top - y, RUN)) if left + x < c.shape[1] else int32(0)
        for n in unrolled(range(RUN)):
            results[n] = load_if(int32(n) < room, c, (top + y + n, left + x))
        for n in unrolled(range(RUN)):
            of_row = load2(edges, (y + n, 0))
            if is_doubted(results[n], of_row, of_col, greatest_unit):
                doubts = int32(doubts | 1 << (first + n) // SIDE)
        first = int32(first + RUN)
    for level in unrolled(range(3)):
        doubts = int32(doubts | cuda.shfl_xor_sync(ALL_LANES, doubts, 1 << level))
    return doubts >> x % SIDE & 1 == 1


@cuda.jit(device=True)
def patch_product(a: Matrix, b: Matrix, top: int, left: int) -> Scalar:
    """A patch of A Bᵀ in float32. Thread SIDE × i + j gets its element (i, j).

    Warps share out k. A lane reads one row of each operand, and borrows B's other rows from its
    neighbours: `sums[n]` is for row r of A and row r ^ n of B.
    """
    from_a = cuda.local.array((STAGES, CHUNK), float32, alignment=16)
    from_b = cuda.local.array((STAGES, CHUNK), float32, alignment=16)
    sums = cuda.local.array(SIDE, float32)
    shares = cuda.shared.array((TEAMS, AREA), float32)
    team, r = cuda.threadIdx.x // SIDE, cuda.threadIdx.x % SIDE
    for n in unrolled(range(SIDE)):
        sums[n] = 0
    for start in range(cuda.threadIdx.x // WARP * STEPS, a.shape[1], WARPS * STEPS):
        k = start + cuda.threadIdx.x % WARP // SIDE * CHUNK
        read_stages(a, top + r, k, from_a)
        read_stages(b, left + r, k, from_b)
        for n in unrolled(range(SIDE)):
            run = float32(0)
            for step in unrolled(range(STAGES * CHUNK)):
                at = step // CHUNK, step % CHUNK
                run += from_a[at] * cuda.shfl_xor_sync(ALL_LANES, from_b[at], n)
            sums[n] += run

    cuda.syncthreads()  # the last patch's shares have been read
    for n in unrolled(range(SIDE)):
        shares[team, r * SIDE + (r ^ n)] = sums[n]
    cuda.syncthreads()
    total = float32(0)
    if cuda.threadIdx.x < AREA:
        for other in unrolled(range(TEAMS)):
            total += shares[other, cuda.threadIdx.x]
    return total
