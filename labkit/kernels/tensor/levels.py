"""From a small sample of A and B, choose a power of two for each step of k.

Multiplying step k of A by a power of two, and step k of B by its inverse, leaves A B as it is.
That is called levelling here. It lets float16 hold features in very different units, where A's
large columns meet B's small rows. It is used only if the sample shows that pattern.

Every block of a slice looks at the same sample, and so comes to the same choice. A poor choice
costs time but never accuracy, since splitting counts what it loses.
"""

from labkit.kernels.tensor.layout import CHUNK, DEPTH, LONGEST_SLICE
from labkit.kernels.tensor.scales import magnitude_bits, power_of_two
from labkit.language.names import (
    ALL_LANES,
    WARP,
    Matrix,
    Vector,
    cuda,
    float32,
    int32,
    uint32,
    uint64,
)
from labkit.language.unroll import unrolled
from labkit.language.vectors import load4, store4

RUNS, RUN = 4, 4  # the sampled rows: runs of neighbours, which share a sector of memory
LONGEST_SAMPLED = 2**27  # rows, so that their numbers can be worked out in 32 bits
WORTH_LEVELLING = 12  # bits of range that it must save
FAR = 1000  # beyond any exponent
ROUND = 4 * DEPTH  # levels are filled in up to a multiple of this
MOST_LEVELS = LONGEST_SLICE * DEPTH
TINIEST = float32(2.0**-149)
ONE_BITS = 127 << 23


@cuda.jit(device=True)
def sample_at(run: int, runs: int, n: int, length: int) -> int:
    """The runs lie evenly along an axis."""
    last = uint32(min(length - 1, LONGEST_SAMPLED))
    return min(uint32(uint32((2 * run + 1) * last) // (2 * runs * RUN) * RUN + n), last)


@cuda.jit(device=True)
def largest_exponent(matrix: Matrix, run: int, k: int) -> int:
    """In one run of the sampled rows, at step k."""
    peak = int32(0)
    for n in unrolled(range(RUN)):
        peak = max(peak, magnitude_bits(matrix[sample_at(run, RUNS, n, matrix.shape[0]), k]))
    return int32(peak >> 23)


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
def find_levels(a: Matrix, b: Matrix, levels: Vector) -> bool:
    """Whether to level a slice. If so, the block fills in A's `levels`, in shared memory."""
    found = cuda.shared.array((2, RUNS, WARP), int32)
    (warp, lane), steps = divmod(uint32(cuda.threadIdx.x), WARP), a.shape[1]
    if warp < 2 * RUNS:
        step = sample_at(lane // RUN, WARP // RUN, lane % RUN, steps)
        side, run = divmod(warp, RUNS)
        found[side, run, lane] = largest_exponent(b if side else a, run, step)
    cuda.syncthreads()
    in_a = in_b = int32(0)
    for run in unrolled(range(RUNS)):
        in_a, in_b = max(in_a, found[0, run, lane]), max(in_b, found[1, run, lane])
    has_both = in_a > 0 and in_b > 0
    gain = spread(in_a - in_b, has_both) - spread(in_a + in_b, has_both)
    if not cuda.any_sync(ALL_LANES, gain > WORTH_LEVELLING):  # the vote shows that all lanes agree
        return False

    middle = warp_max(in_a + in_b if has_both else 0) >> 1
    k = cuda.threadIdx.x  # `range` would call a division, and a call makes every `wgmma` wait
    while k < (steps + ROUND - 1) // ROUND * ROUND:
        in_a = in_b = int32(0)
        for run in range(RUNS):
            in_a = max(in_a, largest_exponent(a, run, uint64(min(k, steps - 1))))
            in_b = max(in_b, largest_exponent(b, run, uint64(min(k, steps - 1))))
        levels[k] = power_of_two(level_for(in_a, in_b, middle))
        k += cuda.blockDim.x
    cuda.syncthreads()
    return True


@cuda.jit(device=True)
def level_chunks(values: Matrix, levels: Vector, k: int, gap: int, is_b: bool) -> None:
    """For chunks `gap` steps apart from step k on. No value vanishes, so each loss is counted."""
    four = cuda.local.array(4, float32, alignment=16)
    for n in unrolled(range(0, values.size, 4)):
        chunk, first = n // CHUNK, n % CHUNK
        store4(four, 0, load4(levels, uint32(k + chunk * gap + first)))
        for i in unrolled(range(4)):
            inverse = uint32(2 * ONE_BITS - float32(four[i]).view(uint32)).view(float32)
            value = values[chunk, first + i]
            levelled = value * (inverse if is_b else four[i])
            values[chunk, first + i] = TINIEST if (levelled == 0) & (value != 0) else levelled
