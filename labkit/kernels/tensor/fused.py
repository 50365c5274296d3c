"""A Hopper main loop that reads float32 and splits it on the way to shared memory.

Packing an operand costs a read and a write, and the product then reads it again. That pays only if
many tiles use each panel. Where C has few tiles along a side this kernel does better, although each
job splits its own panels and so takes three times as long.

A thread splits half a stage of one row of A and of one row of B. One warpgroup multiplies a stage
and then splits the next, and the other does those in the opposite order, so that the tensor cores
and the ordinary units are busy together.

The loop fills the registers. A spill in it costs a quarter of its speed, so a test looks for one.
"""

from labkit.kernels.edges import rows_are_aligned
from labkit.kernels.matmul.patch import clear
from labkit.kernels.tensor.frame import add_cross, in_any_thread, job_finisher
from labkit.kernels.tensor.growth import NOTES, RATIO, clear_notes, facts_from, own_row, weigh
from labkit.kernels.tensor.layout import (
    CHUNK,
    COUNTS,
    DEPTH,
    HIGH,
    STAGE_WORDS,
    THREADS,
    TILE,
    Jobs,
    Scales,
    word_at,
)
from labkit.kernels.tensor.levels import MOST_LEVELS, find_levels, level_chunks
from labkit.kernels.tensor.order import panels_in, tile_at
from labkit.kernels.tensor.scales import edge_row, power_of_two, shift_for
from labkit.kernels.tensor.split import (
    read_chunks,
    store_chunk,
)
from labkit.kernels.tensor.stages import SLOT_WORDS
from labkit.kernels.tensor.sums import sums_scaler
from labkit.kernels.tensor.warpgroup import add_stage, own_top
from labkit.language.buffers import AnyLayout
from labkit.language.launch_order import await_earlier_launches
from labkit.language.names import (
    Array,
    Kernel,
    Matrix,
    Vector,
    cuda,
    float32,
    int32,
    int64,
    uint32,
)
from labkit.language.unroll import unrolled
from labkit.language.vectors import load2, store2
from labkit.language.warpgroups import (
    ROWS,
    warpgroup_publish,
    warpgroup_wait,
)

CHUNKS = 2  # of a stage, for each thread and operand
SHARED_BYTES = 4 * 2 * SLOT_WORDS

Slices = tuple[Matrix, Matrix]  # of both operands
Corner = tuple[int, int]  # of a tile: its first row and column

scale_sums = sums_scaler(TILE)


@cuda.jit(device=True)
def own_chunk(matrix: Matrix) -> int:
    """The first of a stage; the second is this ^ 1. With wide loads, neighbours use other banks."""
    turn = cuda.threadIdx.x & 3 if rows_are_aligned(matrix) else 0
    return int32((cuda.threadIdx.x >> 4 & 1) * CHUNKS ^ turn)


@cuda.jit(device=True)
def fetch(matrix: Matrix, top: int, stage: int, coming: Matrix) -> None:
    """Past the last row it reads that one again, so that the whole warp takes one branch."""
    row, chunk = min(top + own_row(), matrix.shape[0] - 1), own_chunk(matrix)
    k = uint32(stage * DEPTH + (chunk & ~1) * CHUNK)
    read_chunks(matrix, row, k, CHUNK, int32(matrix.shape[1] - k), coming, chunk & 1)


@cuda.jit(device=True)
def stash(matrix: Matrix, values: Matrix, exponent: int, ring: Vector, at: int) -> None:
    for n in unrolled(range(CHUNKS)):
        to = uint32(at + word_at(own_chunk(matrix) ^ n, HIGH, own_row()))
        store_chunk(values[n], power_of_two(shift_for(exponent)), ring, to)


@cuda.jit(device=True)
def multiply_stage(total: Matrix, cross: Matrix, ring: Vector, stage: int, y: int) -> None:
    add_stage(total, cross, ring, (stage & 1) * SLOT_WORDS, y)
    warpgroup_wait(cross, 0)


@cuda.jit(device=True)
def fused_loop(
    slices: Slices, corner: Corner, y: int, total: Matrix, exponents: Vector, notes: Matrix
) -> None:
    ring = cuda.shared.array(0, uint32, alignment=128)
    levels = cuda.shared.array(MOST_LEVELS, float32, alignment=16)
    ratios = notes[RATIO].view(float32)
    coming = cuda.local.array((2, CHUNKS, CHUNK), float32, alignment=16)
    cross = cuda.local.array((16, 4), float32, alignment=16)
    for side in unrolled(range(2)):
        fetch(slices[side], corner[side], 0, coming[side])
    clear_notes(exponents, notes)
    is_levelled = find_levels(slices[0], slices[1], levels)  # it has a barrier
    clear(cross)

    stage, count = int32(0), int32((slices[0].shape[1] + DEPTH - 1) // DEPTH)
    while stage <= count:
        changes = False
        if stage > 0 and y < ROWS:
            multiply_stage(total, cross, ring, stage - 1, y)
        if stage < count:
            if is_levelled:
                for side in unrolled(range(2)):
                    chunk = own_chunk(slices[side])
                    k, gap = stage * DEPTH + chunk * CHUNK, ((chunk ^ 1) - chunk) * CHUNK
                    level_chunks(coming[side], levels, k, gap, side == 1)
            changes = weigh(coming, exponents, notes)
            for side in unrolled(range(2)):
                at = (stage & 1) * SLOT_WORDS + side * STAGE_WORDS
                stash(slices[side], coming[side], exponents[side], ring, at)
            warpgroup_publish()  # it waits for any loads too, so they come after it
            for side in unrolled(range(2)):
                fetch(slices[side], corner[side], stage + 1, coming[side])
        if stage > 0 and y >= ROWS:
            multiply_stage(total, cross, ring, stage - 1, y)
        if in_any_thread(changes):
            if stage > 0:
                scale_sums(total, ratios, y, 0)
                scale_sums(cross, ratios, y, 0)
            cuda.syncthreads()
            ratios[cuda.threadIdx.x] = 1
            cuda.syncthreads()
        stage = int32(stage + 1)
    add_cross(total, cross)


def _fused_kernel(symmetric: bool) -> Kernel:
    finish_job = job_finisher(16, TILE, symmetric)

    @cuda.jit(launch_bounds=(THREADS, 1))
    def fused_product(operands: AnyLayout, scales: Scales, jobs: Jobs, parts: Array) -> None:
        await_earlier_launches()
        (a, b), (tiles, stages, flags), thread = operands, jobs, cuda.threadIdx.x
        edges = cuda.shared.array((THREADS, 2), float32, alignment=8)
        total = cuda.local.array((16, 4), float32, alignment=16)
        notes = cuda.shared.array((NOTES, THREADS), int32, alignment=16)
        exponents = cuda.local.array(2, int32)
        piece, tile = divmod(uint32(cuda.blockIdx.x), uint32(tiles.shape[0]))
        tile_row, tile_col = tile_at(int64(tile), panels_in(a), panels_in(b), symmetric)
        top, left, y = tile_row * TILE, tile_col * TILE, own_top()
        start, stop = piece * stages * DEPTH, (piece + 1) * stages * DEPTH
        clear(total)
        fused_loop((a[:, start:stop], b[:, start:stop]), (top, left), y, total, exponents, notes)

        for side in unrolled(range(2)):
            inside = left + own_row() < b.shape[0] if side else top + own_row() < a.shape[0]
            if thread & 16 == 0:
                row = uint32(side * TILE + own_row())
                store2(edges, (row, 0), facts_from(exponents[side], notes, row, inside))
        cuda.syncthreads()
        facts = load2(edges, (thread, 0))
        # Several jobs store these for `repair`. They agree, so it does not matter which is last.
        store2(scales[0], (piece, edge_row(scales, tile_row, tile_col), 0), facts)
        if thread == 0:
            tiles[tile, 0], tiles[tile, 1] = tile_row, tile_col
            flags[cuda.blockIdx.x] = 0
        if cuda.blockIdx.x == 0 and thread < COUNTS:
            flags[flags.size - COUNTS + thread] = 0
        finish_job(parts[piece], flags, cuda.blockIdx.x, facts, (top, left, y, 0), total, True)

    return fused_product


fused_matmul, fused_gram = _fused_kernel(False), _fused_kernel(True)
