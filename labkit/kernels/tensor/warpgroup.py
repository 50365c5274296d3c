"""Hopper's main loop: the copy engine fills shared memory, and `wgmma` multiplies from there.

A block stays on its SM and does one job after another, so the first stages of the next job arrive
while the last one is stored. Blocks work in pairs, on neighbouring tiles. Those mostly share a
panel, of which each block then fetches half for both. That spares L2 a quarter of its work.

Where C has too few tiles for the card, a pair does one tile in halves instead. Each block's first
warpgroup multiplies half of the rows, and its second only asks for the copies.

The loop is only just short enough to keep the tensor cores busy. It takes a tenth longer if the
compiler cannot tell that a warp's lanes agree on its branches, so read the SASS after a change.
"""

from labkit.kernels.matmul.patch import clear
from labkit.kernels.tensor.frame import add_cross, job_finisher
from labkit.kernels.tensor.layout import (
    CHUNK_WORDS,
    HIGH,
    LOW,
    STAGE_WORDS,
    THREADS,
    TILE,
    Jobs,
    Scales,
    panels_of,
    word_at,
)
from labkit.kernels.tensor.order import panels_in, tile_at
from labkit.kernels.tensor.scales import edge_facts
from labkit.kernels.tensor.stages import SLOT_WORDS
from labkit.language.bulk_copies import copy_bulk, init_signal, pair_arrive, pair_wait, wait_signal
from labkit.language.launch_order import await_earlier_launches
from labkit.language.names import (
    ALL_LANES,
    WARP,
    Array,
    Kernel,
    Matrix,
    Vector,
    cuda,
    float32,
    int32,
    int64,
    uint32,
    uint64,
)
from labkit.language.unroll import unrolled
from labkit.language.vectors import load2
from labkit.language.warpgroups import (
    ROWS,
    warpgroup_begin,
    warpgroup_commit,
    warpgroup_mma,
    warpgroup_wait,
)

SLOTS = 6
AHEAD = SLOTS - 2  # the tensor cores may still be reading the stage before the one in use
SHARED_BYTES = 4 * SLOTS * SLOT_WORDS
# More than are used: the ring follows them in shared memory, and some linkers do not align it.
SIGNALS = 128 // 8

Place = tuple[int, int]  # a tile's row and column
Turn = tuple[int, int, Place, Place]  # a slice, a place in the list of tiles, its tile, the other's
Asks = tuple[bool, bool]  # whether this warp starts the copies of A, and those of B
Source = tuple[Vector, Vector, bool, bool]  # a job's words of A and B; whether the pair shares each


@cuda.jit(device=True)
def own_top() -> int:
    """This warp's first row in the tile. The shuffle tells the compiler that all lanes agree."""
    return cuda.shfl_sync(ALL_LANES, int32(cuda.threadIdx.x // WARP * 16), 0) & (TILE - 16)


@cuda.jit(device=True)
def start_product(sums: Matrix, stage: Vector, y: int, halves: Place, add: bool) -> None:
    """One half of A times one half of B, for this warpgroup's rows."""
    a_at = word_at(0, halves[0], y & ROWS)
    b_at = STAGE_WORDS + word_at(0, halves[1], 0)
    warpgroup_mma(sums, stage, a_at, b_at, CHUNK_WORDS, add)
    warpgroup_mma(sums, stage, a_at + 2 * CHUNK_WORDS, b_at + 2 * CHUNK_WORDS, CHUNK_WORDS, True)


@cuda.jit(device=True)
def add_stage(total: Matrix, cross: Matrix, ring: Vector, slot: int, y: int) -> None:
    """Add the products of the stage at word `slot`. Those for `cross` are left running."""
    part, stage = cuda.local.array((16, 4), float32, alignment=16), ring[uint32(slot) :]
    warpgroup_begin()
    start_product(part, stage, y, (HIGH, HIGH), False)
    warpgroup_commit()
    start_product(cross, stage, y, (HIGH, LOW), True)
    start_product(cross, stage, y, (LOW, HIGH), True)
    warpgroup_commit()
    warpgroup_wait(part, 1)
    for tile in unrolled(range(16)):
        for n in unrolled(range(4)):
            total[tile, n] += part[tile, n]


@cuda.jit(device=True)
def places_at(count: int, number: int, in_halves: bool) -> tuple[int, int, int, int]:
    """A slice, a place in a list of `count` tiles, and the tiles of this block and of the other.

    A pair must be in one slice, so both its blocks do an odd last tile, and one stores it.
    """
    if in_halves:
        piece, place = divmod(uint32(number >> 1), uint32(count))
        return int64(piece), int64(place), int64(place), int64(place)
    piece, place = divmod(uint32(number), uint32((count - 1 | 1) + 1))
    return (
        int64(piece),
        int64(place),
        min(int64(place), count - 1),
        min(int64(place) ^ 1, count - 1),
    )


@cuda.jit(device=True)
def turn_at(tiles: Matrix, number: int, in_halves: bool) -> Turn:
    piece, place, mine, other = places_at(tiles.shape[0], number, in_halves)
    return piece, place, load2(tiles, (mine, 0)), load2(tiles, (other, 0))


@cuda.jit(device=True)
def first_turn(count: int, c: Matrix, symmetric: bool, in_halves: bool) -> Turn:
    """The same, worked out before the list of tiles is ready."""
    piece, place, mine, other = places_at(count, cuda.blockIdx.x, in_halves)
    down, across = panels_in(c), panels_in(c.T)
    return (
        piece,
        place,
        tile_at(mine, down, across, symmetric),
        tile_at(other, down, across, symmetric),
    )


@cuda.jit(device=True)
def source_for(words: Matrix, first_of_b: int, stages: int, turn: Turn) -> Source:
    piece, _, (row, col), (other_row, other_col) = turn
    a, b = panels_of(words, row, first_of_b + col, piece, stages)
    return a, b, row == other_row, col == other_col


@cuda.jit(device=True)
def later_slot(slot: int, by: int) -> int:
    return uint32(slot + by if uint32(slot + by) < uint32(SLOTS) else slot + by - SLOTS)


@cuda.jit(device=True)
def request(ring: Vector, full: Vector, source: Source, asks: Asks, stage: int, slot: int) -> None:
    """Start copying a stage, if the job has that many."""
    a, b, shares_a, shares_b = source
    to, at = uint32(slot * SLOT_WORDS), uint32(stage * STAGE_WORDS)
    if at < uint32(a.size):
        copy_bulk(ring, to, a, at, STAGE_WORDS, full, slot, shares_a, asks[0])
        copy_bulk(ring, to + STAGE_WORDS, b, at, STAGE_WORDS, full, slot, shares_b, asks[1])


def _warpgroup_kernel(symmetric: bool, in_halves: bool) -> Kernel:
    finish_job = job_finisher(16, TILE, symmetric)

    @cuda.jit(launch_bounds=(THREADS, 1))
    def warpgroup_product(words: Matrix, scales: Scales, jobs: Jobs, parts: Array) -> None:
        tiles, stages, flags = jobs
        ring = cuda.shared.array(0, uint32, alignment=128)
        full = cuda.shared.array(SIGNALS, uint64)  # a slot's fires when both of its copies are in
        total = cuda.local.array((16, 4), float32, alignment=16)
        cross = cuda.local.array((16, 4), float32, alignment=16)
        y, number, slot, parity = own_top(), int64(cuda.blockIdx.x), uint32(0), int32(0)
        asks, multiplies = (y == (ROWS if in_halves else 0), y == ROWS + 16), True
        if in_halves:
            multiplies, y = y < ROWS, y & ROWS - 16 | (cuda.blockIdx.x & 1) * ROWS
        turn = first_turn(tiles.shape[0], parts[0], symmetric, in_halves)
        for signal in range(SLOTS):
            init_signal(full, signal, 2)
        pair_arrive()
        pair_wait()
        source = source_for(words, scales[1], stages, turn)
        await_earlier_launches()
        for first in range(AHEAD):
            request(ring, full, source, asks, first, later_slot(slot, first))
        pair_arrive()

        while source[0].size:
            piece, place, (row, col), _ = turn
            # Nothing waits for these loads until the loop is over.
            number += cuda.gridDim.x
            facts, turn = edge_facts(scales, piece, row, col), turn_at(tiles, number, in_halves)
            clear(total)
            clear(cross)
            stage, count = uint32(0), uint32(source[0].size // STAGE_WORDS)
            while stage < count:
                wait_signal(full, slot, parity)
                if multiplies:
                    add_stage(total, cross, ring, slot * SLOT_WORDS, y)

                pair_wait()  # both blocks have finished with the stage before the last
                pair_arrive()  # and this warp with the last
                request(ring, full, source, asks, stage + AHEAD, later_slot(slot, AHEAD))
                stage, slot = uint32(stage + 1), later_slot(slot, 1)
                parity = int32(parity ^ (slot == 0))

            source = source_for(words, scales[1], stages, turn)
            for first in range(AHEAD):
                request(ring, full, source, asks, first, later_slot(slot, first))
            warpgroup_wait(cross, 0)
            add_cross(total, cross)
            cuda.syncthreads()  # everyone has finished the last job
            if place < tiles.shape[0]:
                job, corner = piece * tiles.shape[0] + place, (row * TILE, col * TILE, y, 0)
                finish_job(parts[piece], flags, job, facts, corner, total, multiplies)
        pair_wait()

    return warpgroup_product


warpgroup_matmul, warpgroup_gram = _warpgroup_kernel(False, False), _warpgroup_kernel(True, False)
halved_matmul, halved_gram = _warpgroup_kernel(False, True), _warpgroup_kernel(True, True)
