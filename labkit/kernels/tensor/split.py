"""Read chunks of a row, and split each element into a high and a low float16."""

from labkit.kernels.edges import four_at_once, rows_are_aligned
from labkit.kernels.tensor.layout import CHUNK, DEPTH, LOW, word_at
from labkit.kernels.tensor.scales import INFINITY_BITS, magnitude_bits
from labkit.language.guarded import load_if
from labkit.language.names import Matrix, Vector, cuda, float32, int32, uint32
from labkit.language.tensor_cores import pack_halves, unpack_halves
from labkit.language.unroll import unrolled
from labkit.language.vectors import store4

# The low half is 2¹¹ times smaller than the high one. Stored that much larger, it stays clear of
# float16's subnormal numbers for as long as the high half does.
LOW_SCALE = float32(2**11)
LOW_UNIT = float32(2**-11)
LEAST_WHOLE = float32(2**-14)  # the halves hold 22 bits of a number that is at least this large

STAGES = 4
STEPS = STAGES * DEPTH


@cuda.jit(device=True)
def split_pair(x: float, y: float) -> tuple[int, int]:
    """The packed high halves, and the packed low halves."""
    high = pack_halves(x, y)
    x_high, y_high = unpack_halves(high)
    return high, pack_halves((x - x_high) * LOW_SCALE, (y - y_high) * LOW_SCALE)


@cuda.jit(device=True)
def read_chunks(
    matrix: Matrix, row: int, k: int, gap: int, left: int, values: Matrix, swap: int
) -> None:
    """Read chunks of a row, `gap` steps apart from step k on. After `left` steps, give zeros.

    Chunk n goes to `values[n ^ swap]`. `swap` must be 0 unless the rows are aligned.
    """
    chunks = values.shape[0]
    if left < (chunks - 1) * gap + CHUNK:
        for n in unrolled(range(chunks * CHUNK)):
            step = (n // CHUNK ^ swap) * gap + n % CHUNK
            values[n // CHUNK, n % CHUNK] = load_if(int32(step) < left, matrix, (row, k + step))
    elif rows_are_aligned(matrix):
        for n in unrolled(range(0, chunks * CHUNK, 4)):
            four = four_at_once(matrix, row, k + (n // CHUNK ^ swap) * gap + n % CHUNK)
            store4(values, (n // CHUNK, n % CHUNK), four)
    else:
        for n in unrolled(range(chunks * CHUNK)):
            step = n // CHUNK * gap + n % CHUNK
            values[n // CHUNK, n % CHUNK] = load_if(True, matrix, (row, k + step))


@cuda.jit(device=True)
def read_stages(matrix: Matrix, row: int, k: int, values: Matrix) -> None:
    """The chunk at step k of a row, and those at its place in the next stages. Outside is zero."""
    left = int32(min(matrix.shape[1] - k, STEPS)) if row < matrix.shape[0] else int32(0)
    read_chunks(matrix, row, k, DEPTH, left, values, 0)


@cuda.jit(device=True)
def extremes(values: Matrix) -> tuple[int, int]:
    """The bits of the greatest magnitude that is under all but the zeros, and of the peak."""
    least, peak = uint32(INFINITY_BITS), int32(0)
    for n in unrolled(range(values.size)):
        bits = magnitude_bits(values[n // CHUNK, n % CHUNK])
        least, peak = min(least, uint32(bits - 1)), max(peak, bits)
    return least, peak


@cuda.jit(device=True)
def may_lose(least: int, scale: float) -> bool:
    return uint32(least).view(float32) * scale < LEAST_WHOLE


@cuda.jit(device=True)
def count_losses(values: Matrix, scale: float) -> int:
    """How many elements are not zero, yet too small to be held whole."""
    losses = int32(0)
    for n in unrolled(range(values.size)):
        value = values[n // CHUNK, n % CHUNK]
        losses = int32(losses + ((abs(value * scale) < LEAST_WHOLE) & (value != 0)))
    return losses


@cuda.jit(device=True)
def store_chunk(values: Vector, scale: float, words: Vector, at: int) -> None:
    high, low = cuda.local.array(4, uint32), cuda.local.array(4, uint32)
    for i in unrolled(range(4)):
        high[i], low[i] = split_pair(values[2 * i] * scale, values[2 * i + 1] * scale)
    store4(words, at, (high[0], high[1], high[2], high[3]))
    store4(words, at + word_at(0, LOW, 0), (low[0], low[1], low[2], low[3]))
