"""The last launch: compute again what cannot be trusted, and add up the slices of k.

Blocks take the next flagged job until none is left, and on most data there are none. A tile with
few doubted patches has just those computed again; any other is done whole.
"""

from labkit.kernels.edges import store_inside, store_mirrored
from labkit.kernels.tensor.doubles import TILES, double_product, warp_corner
from labkit.kernels.tensor.doubts import SIDE, doubts_own_patch, patch_corner, patch_product
from labkit.kernels.tensor.layout import (
    COUNTS,
    DEPTH,
    DONE,
    TAKEN,
    THREADS,
    TILE,
    Jobs,
    Scales,
    job_at,
)
from labkit.kernels.tensor.scales import edge_facts
from labkit.kernels.tensor.slices import add_slices
from labkit.kernels.tensor.sums import sums_storer
from labkit.kernels.tensor.warp_product import WARP_COLS, WARP_ROWS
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
    uint32,
)

MOST_PATCHES = 16  # a whole row or column; about 23 take as long as the whole tile does
# Words for one number in shared memory. Some linkers do not align the dynamic array that follows.
PADDED = 16

Flat = tuple[Matrix, Vector]  # the slices' products and C, with each matrix flattened


@cuda.jit(device=True)
def any_flagged(flags: Vector) -> int:
    found, job = uint32(0), uint32(cuda.threadIdx.x)
    while uint32(job + COUNTS) < uint32(flags.size) and not found:
        found, job = flags[job], uint32(job + THREADS)
    return cuda.syncthreads_or(int32(found))


@cuda.jit(device=True)
def take_job(flags: Vector, count: int) -> int:
    """The next flagged job that no block has taken, or `count` or more if there is none."""
    taken = cuda.shared.array(PADDED, uint32)
    if cuda.threadIdx.x == 0:
        taken[0] = cuda.atomic.add(flags, count + TAKEN, 1)
        while taken[0] < count and not flags[taken[0]]:
            cuda.atomic.add(flags, count + DONE, 1)
            taken[0] = cuda.atomic.add(flags, count + TAKEN, 1)
    cuda.syncthreads()
    return taken[0]


@cuda.jit(device=True)
def await_jobs(flags: Vector, count: int) -> None:
    """Only blocks that are running have jobs left, so this wait must end."""
    if cuda.threadIdx.x == 0:
        while cuda.atomic.add(flags, count + DONE, 0) < count:
            cuda.nanosleep(uint32(200))
        cuda.threadfence()
    cuda.syncthreads()


def _repair_kernel(symmetric: bool) -> Kernel:
    store_sums = sums_storer(WARP_ROWS, WARP_COLS, symmetric)
    store = store_mirrored if symmetric else store_inside

    @cuda.jit(device=True)
    def repair_job(operands: AnyLayout, scales: Scales, jobs: Jobs, parts: Array, job: int) -> None:
        (tiles, stages, _), thread = jobs, cuda.threadIdx.x
        edges = cuda.shared.array((THREADS, 2), float32, alignment=8)
        doubted = cuda.shared.array(THREADS, int32)
        count = cuda.shared.array(PADDED, int32)
        total = cuda.local.array((TILES, 4), float32, alignment=16)
        piece, tile_row, tile_col = job_at(tiles, job)
        edges[thread, 0], edges[thread, 1] = edge_facts(scales, piece, tile_row, tile_col)
        if thread == 0:
            count[0] = 0
        cuda.syncthreads()

        start, stop = piece * stages * DEPTH, (piece + 1) * stages * DEPTH
        a, b, c = operands[0][:, start:stop], operands[1][:, start:stop], parts[piece]
        top, left = tile_row * TILE, tile_col * TILE
        if doubts_own_patch(c, top, left, edges, a.shape[1]):
            doubted[cuda.atomic.add(count, 0, 1)] = thread
        cuda.syncthreads()

        if count[0] > MOST_PATCHES:
            double_product(a, b, top, left, total)
            y, x = warp_corner()
            store_sums(c, total, top + y, left + x)
        else:
            for n in range(count[0]):
                y, x = patch_corner(doubted[n])
                result = patch_product(a, b, top + y, left + x)
                if thread < SIDE * SIDE:
                    store(c, top + y + thread // SIDE, left + x + thread % SIDE, result)

    @cuda.jit(launch_bounds=(THREADS, 1))
    def repair(operands: AnyLayout, scales: Scales, jobs: Jobs, parts: Array, flat: Flat) -> None:
        await_earlier_launches()
        flags, is_sliced = jobs[2], parts.shape[0] > 1
        has_work = any_flagged(flags)
        if not (has_work or is_sliced):
            return
        if has_work:
            count = flags.size - COUNTS
            job = take_job(flags, count)
            while job < count:
                repair_job(operands, scales, jobs, parts, job)
                cuda.syncthreads()
                if cuda.threadIdx.x == 0:
                    cuda.threadfence()
                    cuda.atomic.add(flags, count + DONE, 1)
                job = take_job(flags, count)
            if is_sliced:
                await_jobs(flags, count)
        if is_sliced:
            add_slices(flat[0], flat[1])

    return repair


repair_matmul, repair_gram = _repair_kernel(False), _repair_kernel(True)
