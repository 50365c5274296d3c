"""The first launch: from a small sample of A and B, choose how to scale them. List the tiles too.

Multiplying step k of A by a power of two, and step k of B by its inverse, leaves A B as it is.
That is called levelling here. It lets float16 hold features in very different units, where A's
large columns meet B's small rows. It is used only if the sample shows that pattern.

Every block looks at the same SAMPLES rows by SAMPLES steps of each operand, and so comes to the
same choices. A poor choice costs time but never accuracy, since packing counts what it loses.
"""

from labkit.kernels.tensor.layout import QUEUED, TAKEN, TILE, Jobs, Scales
from labkit.kernels.tensor.scales import FACTS, GUESS, magnitude_bits, power_of_two
from labkit.language.launch_order import await_earlier_launches
from labkit.language.names import ALL_LANES, WARP, Matrix, cuda, int32, uint64
from labkit.language.unroll import unrolled

THREADS = 256
WARPS = THREADS // WARP
SAMPLES = WARP
RUN = SAMPLES // WARPS
WORTH_LEVELLING = 12  # bits of range that it must save
HEADROOM = 1  # bits by which a row's peak may pass the sample's
FAR = 1000  # beyond any exponent
BAND = 8  # rows of tiles that run side by side, so that the L2 cache serves their panels


@cuda.jit(device=True)
def sample_at(run: int, n: int, length: int) -> int:
    """Runs of neighbours, which share a sector of memory, lie evenly along an axis."""
    return uint64(min((2 * run + 1) * length // (2 * WARPS * RUN) * RUN + n, length - 1))


@cuda.jit(device=True)
def largest_exponent(matrix: Matrix, run: int, k: int) -> int:
    """In one run of the sampled rows, at step k."""
    peak = int32(0)
    for n in unrolled(range(RUN)):
        peak = max(peak, magnitude_bits(matrix[sample_at(run, n, matrix.shape[0]), k]))
    return peak >> 23


@cuda.jit(device=True)
def warp_max(value: int) -> int:
    most = int32(value)
    for level in unrolled(range(5)):
        most = max(most, cuda.shfl_xor_sync(ALL_LANES, most, 1 << level))
    return most


@cuda.jit(device=True)
def spread(value: int, counts: bool) -> int:
    """The greatest value less the least, among the lanes that count."""
    return warp_max(value if counts else -FAR) + warp_max(-value if counts else -FAR)


@cuda.jit(device=True)
def level_for(in_a: int, in_b: int, middle: int) -> int:
    """The power of two for a step of A. It makes the exponents meet, or a lone one `middle`."""
    if in_a and in_b:
        return max(-126, min((in_b - in_a) >> 1, 126))
    return max(-126, min(middle - in_a if in_a else in_b - middle if in_b else 0, 126))


@cuda.jit(device=True)
def tile_at(number: int, down: int, across: int, symmetric: bool) -> tuple[int, int]:
    """Tiles go band by band, and down each column of a band. A symmetric C has only upper ones."""
    top, left = 0, 0
    if symmetric:
        while number >= BAND * (across - top) - BAND * (BAND - 1) // 2 and top + BAND < down:
            number -= BAND * (across - top) - BAND * (BAND - 1) // 2
            top += BAND
        left = top
        while left - top < BAND and number > left - top:
            number -= left - top + 1
            left += 1
        if left - top < BAND:
            return top + number, left
    else:
        top = number // (BAND * across) * BAND
        number -= top * across
    height = min(BAND, down - top)
    return top + number % height, left + number // height


@cuda.jit(launch_bounds=THREADS)
def survey(a: Matrix, b: Matrix, scales: Scales, jobs: Jobs, down: int, across: int) -> None:
    """Fill in levels[A or B, k], each row's first facts and the tiles, and empty the queue."""
    await_earlier_launches()
    (levels, facts, first_of_b), (tiles, _, queue) = scales, jobs
    found = cuda.shared.array((2, WARPS, SAMPLES), int32)
    warp, lane = cuda.threadIdx.x // WARP, cuda.threadIdx.x % WARP
    step = sample_at(lane // RUN, lane % RUN, a.shape[1])
    found[0, warp, lane] = largest_exponent(a, warp, step)
    found[1, warp, lane] = largest_exponent(b, warp, step)
    cuda.syncthreads()
    in_a = in_b = 0
    for other in unrolled(range(WARPS)):
        in_a, in_b = max(in_a, found[0, other, lane]), max(in_b, found[1, other, lane])

    has_both = in_a > 0 and in_b > 0
    is_levelled = spread(in_a - in_b, has_both) > spread(in_a + in_b, has_both) + WORTH_LEVELLING
    middle = warp_max(in_a + in_b if has_both else 0) >> 1
    level = level_for(in_a, in_b, middle) if is_levelled else 0
    headroom = HEADROOM + is_levelled  # levels are rough
    a_guess = min(warp_max(in_a + level if in_a else 0) + headroom, 255)
    b_guess = min(warp_max(in_b - level if in_b else 0) + headroom, 255)

    first, threads = cuda.grid(1), cuda.gridsize(1)
    for k in range(first, levels.shape[1], threads):
        level = 0
        if is_levelled and k < a.shape[1]:
            in_a = in_b = 0
            for run in range(WARPS):
                in_a = max(in_a, largest_exponent(a, run, uint64(k)))
                in_b = max(in_b, largest_exponent(b, run, uint64(k)))
            level = level_for(in_a, in_b, middle)
        levels[0, k], levels[1, k] = power_of_two(level), power_of_two(-level)
    for n in range(first, facts.shape[0] * facts.shape[2], threads):
        piece, row = divmod(n, facts.shape[2])
        guess = a_guess if row < first_of_b * TILE else b_guess
        for fact in unrolled(range(FACTS)):
            facts[piece, fact, row] = guess if fact == GUESS else 0
    for n in range(first, tiles.shape[0], threads):
        tiles[n, 0], tiles[n, 1] = tile_at(n, down, across, first_of_b == 0)
    if first == 0:
        queue[QUEUED] = queue[TAKEN] = 0
