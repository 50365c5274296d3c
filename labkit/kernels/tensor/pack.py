"""The first launch: scale and split both operands into the panels that tensor cores read.

A warp takes ROWS rows of an operand, STEPS steps at a time, and a team of warps shares one slice of
those rows. To find a row's peak before storing any of it would mean reading it twice. So its scale
comes from the team's first round, and only rows whose peak outgrows that are packed again.
"""

from labkit.kernels.tensor.layout import CHUNK, DEPTH, HIGH, TILE, Jobs, Scales, word_at
from labkit.kernels.tensor.levels import MOST_LEVELS, find_levels, level_chunks
from labkit.kernels.tensor.order import panels_in, tile_at
from labkit.kernels.tensor.scales import facts_for, power_of_two, shift_for
from labkit.kernels.tensor.split import (
    STAGES,
    STEPS,
    count_losses,
    extremes,
    may_lose,
    read_stages,
    store_chunk,
)
from labkit.language.buffers import AnyLayout
from labkit.language.launch_order import await_earlier_launches
from labkit.language.names import ALL_LANES, WARP, Matrix, cuda, float32, int32, uint32, uint64
from labkit.language.unroll import unrolled
from labkit.language.vectors import store2

HEADROOM = 1  # bits by which a peak may pass that of the first round
THREADS = 256
RESIDENT = 2  # blocks that must fit a multiprocessor at once
WARPS = THREADS // WARP
ROWS = WARP * CHUNK // DEPTH  # 8 rows by 4 chunks fill whole sectors in either memory order


@cuda.jit(device=True)
def row_total(value: int, adds: bool) -> int:
    """The sum, or else the greatest value, among the lanes that have this row."""
    whole = int32(value)
    for gap in unrolled(range(1, 3)):
        part = cuda.shfl_xor_sync(ALL_LANES, whole, gap * ROWS)
        whole = int32(whole + part if adds else max(whole, part))
    return whole


@cuda.jit(device=True)
def team_total(cells: Matrix, value: int, team: int, adds: bool) -> int:
    """Likewise, over the warps of a team."""
    warp, lane = divmod(uint32(cuda.threadIdx.x), WARP)
    cells[warp, lane] = row_total(value, adds)
    cuda.syncthreads()
    whole = int32(0)
    for first in unrolled(range(0, WARPS, WARP // ROWS)):
        other = uint32(first + lane // ROWS)
        part = cells[uint32((warp & -team) + other), lane] if other < team else int32(0)
        whole = int32(whole + part if adds else max(whole, part))
    return row_total(whole, adds)


@cuda.jit(device=True)
def row_of(a: Matrix, b: Matrix, first_of_b: int, row: int) -> tuple[Matrix, int]:
    """The operand that a row of the panels comes from, and its row there."""
    return (b, row - first_of_b * TILE) if row >= first_of_b * TILE else (a, row)


@cuda.jit(device=True)
def list_jobs(jobs: Jobs, a: Matrix, b: Matrix, symmetric: bool) -> None:
    (tiles, _, flags), n = jobs, cuda.grid(1)
    while n < flags.size:
        flags[n] = 0
        if n < tiles.shape[0]:
            tiles[n, 0], tiles[n, 1] = tile_at(n, panels_in(a), panels_in(b), symmetric)
        n += cuda.gridsize(1)


@cuda.jit(launch_bounds=(THREADS, RESIDENT))
def pack(operands: AnyLayout, words: Matrix, scales: Scales, jobs: Jobs, team: int) -> None:
    """The grid is (blocks that share a slice, slices). `team` is a power of two."""
    await_earlier_launches()
    (facts, first_of_b), stages, piece = scales, jobs[1], cuda.blockIdx.y
    levels = cuda.shared.array(MOST_LEVELS, float32, alignment=16)
    cells = cuda.shared.array((3, WARPS, WARP), int32)
    values = cuda.local.array((STAGES, CHUNK), float32, alignment=16)
    start, stop = piece * stages * DEPTH, (piece + 1) * stages * DEPTH
    a, b = operands[0][:, start:stop], operands[1][:, start:stop]
    (warp, lane), team = divmod(uint32(cuda.threadIdx.x), WARP), uint32(team)
    height, span = WARPS // team * ROWS, uint32(team * STEPS)
    steps = int32(a.shape[1])

    top, own_row = cuda.blockIdx.x * height, warp // team * ROWS + lane % ROWS
    own_step = uint32((warp & team - 1) * STEPS + lane // ROWS * CHUNK)

    matrix, row = row_of(a, b, first_of_b, top + own_row)
    read_stages(matrix, row, own_step, values)  # on their way during the sampling
    is_read, is_levelled = True, find_levels(a, b, levels)

    while top < facts.shape[1]:
        matrix, row = row_of(a, b, first_of_b, top + own_row)
        panel = words[uint64(top // TILE)][start // CHUNK * word_at(1, HIGH, 0) :]
        peak = losses = exponent = attempt = int32(0)
        while attempt == 0 or (attempt == 1 and cuda.any_sync(ALL_LANES, peak >> 23 > exponent)):
            start_step, losses, exponent = int32(0), int32(0), int32(peak >> 23)
            while start_step < steps:
                k = uint32(start_step + own_step)
                if not is_read:
                    read_stages(matrix, row, k, values)
                is_read = False
                if is_levelled and k < steps:
                    level_chunks(values, levels, k, DEPTH, top >= first_of_b * TILE)
                least, largest = extremes(values)
                peak = max(peak, largest)
                if attempt == 0 and start_step == 0:
                    peak = team_total(cells[0], peak, team, False)
                    exponent = int32((peak >> 23) + (HEADROOM if span < steps else 0))
                scale, fits = power_of_two(shift_for(exponent)), int32(peak >> 23) <= exponent
                if fits and may_lose(least, scale):
                    losses = int32(losses + count_losses(values, scale))
                for stage in unrolled(range(STAGES)):
                    if fits & ((k // DEPTH + stage) * DEPTH < steps):
                        at = word_at((k + stage * DEPTH) // CHUNK, HIGH, row % TILE)
                        store_chunk(values[stage], scale, panel, at)
                start_step = int32(start_step + span)
            if attempt == 0 and span < steps:
                peak = team_total(cells[1], peak, team, False)
            attempt = int32(attempt + 1)
        if cuda.syncthreads_or(losses):
            losses = team_total(cells[2], losses, team, True)
        if warp & team - 1 == 0 and lane < ROWS:
            store2(facts, (piece, top + own_row, 0), facts_for(exponent, peak, losses))
        top += cuda.gridDim.x * height

    if piece == 0:
        list_jobs(jobs, a, b, first_of_b == 0)
