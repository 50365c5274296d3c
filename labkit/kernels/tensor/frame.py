"""What every tensor-core rung shares: a kernel around its main loop, and the way out to C."""

from labkit.kernels.matmul.patch import clear
from labkit.kernels.tensor.layout import (
    SUMS,
    THREADS,
    TILE,
    Jobs,
    Scales,
    job_at,
    panels_of,
)
from labkit.kernels.tensor.scales import HIDES_A_LOSS, Facts, edge_facts
from labkit.kernels.tensor.split import LOW_UNIT
from labkit.kernels.tensor.sums import sums_scaler, sums_storer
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
    uint64,
)
from labkit.language.unroll import unrolled

# With both of its units in this range, a sum is far from float32's underflow and overflow.
LEAST_SAFE_UNIT, GREATEST_SAFE_UNIT = float32(2.0**-63), float32(2.0**32)
FEW_LOSSES = float32(4)
HIDES_FEW_LOSSES = float32(2 * FEW_LOSSES * HIDES_A_LOSS)  # in a row and in a column


@cuda.jit(device=True)
def add_cross(total: Matrix, cross: Matrix) -> None:
    """To the sums of high × high, add those of high × low and low × high."""
    for n in unrolled(range(SUMS)):
        total[n // 4, n % 4] += cross[n // 4, n % 4] * LOW_UNIT


@cuda.jit(device=True)
def in_any_thread(holds: bool) -> bool:
    """A barrier too. The vote tells the compiler that all lanes of a warp get the same answer."""
    return cuda.any_sync(ALL_LANES, cuda.syncthreads_or(int32(holds)))


def job_finisher(warp_rows: int, warp_cols: int, symmetric: bool) -> Kernel:
    """A device function that scales a job's sums back and stores them.

    It flags the job for `repair` unless a quick test, far stricter than `repair`'s, passes it.
    The whole block calls it, even a warp that has no sums.
    """
    scale_sums = sums_scaler(warp_cols)
    store_sums = sums_storer(warp_rows, warp_cols, symmetric)

    @cuda.jit(device=True)
    def finish_job(
        c: Matrix,
        flags: Vector,
        job: int,
        facts: Facts,
        place: tuple[int, int, int, int],
        total: Matrix,
        has_sums: bool,
    ) -> None:
        top, left, y, x = place
        units = cuda.shared.array(THREADS, float32, alignment=16)
        unit, losses = facts
        units[cuda.threadIdx.x] = unit
        is_safe = (unit >= LEAST_SAFE_UNIT) & (unit <= GREATEST_SAFE_UNIT) & (losses <= FEW_LOSSES)
        is_flagged = in_any_thread((losses > 0) | (not is_safe))
        if is_flagged:
            least = HIDES_FEW_LOSSES
            for n in unrolled(range(SUMS)):
                least = min(least, abs(total[n // 4, n % 4]))
            is_flagged = in_any_thread((has_sums & (least < HIDES_FEW_LOSSES)) | (not is_safe))
        if is_flagged and cuda.threadIdx.x == 0:
            flags[uint64(job)] = 1
        if has_sums:
            scale_sums(total, units, y, x)
            store_sums(c, total, top + y, left + x)

    return finish_job


def tensor_kernel(
    main_loop: Kernel, warp_rows: int, warp_cols: int, symmetric: bool = False
) -> Kernel:
    """A kernel in which a block does one job, by `main_loop(a_panel, b_panel, y, x, total, cross)`.

    A warp's tile starts at row y and column x of the block's. `parts[s]` gets slice s's product.
    """
    finish_job = job_finisher(warp_rows, warp_cols, symmetric)
    mma_tiles = warp_rows // 16 * warp_cols // 8

    @cuda.jit(launch_bounds=(THREADS, 1))
    def tensor_matmul(words: Matrix, scales: Scales, jobs: Jobs, parts: Array) -> None:
        tiles, stages, flags = jobs
        piece, tile_row, tile_col = job_at(tiles, cuda.blockIdx.x)
        facts = edge_facts(scales, piece, tile_row, tile_col)
        warp = cuda.threadIdx.x // WARP
        # The masks change nothing, but they prove to the compiler that no index is negative.
        y = warp // (TILE // warp_cols) * warp_rows & (TILE - warp_rows)
        x = warp * warp_cols & (TILE - warp_cols)

        total = cuda.local.array((mma_tiles, 4), float32, alignment=16)
        cross = cuda.local.array((mma_tiles, 4), float32, alignment=16)
        clear(total)
        clear(cross)
        a, b = panels_of(words, tile_row, scales[1] + tile_col, piece, stages)
        main_loop(a, b, y, x, total, cross)
        add_cross(total, cross)
        place = tile_row * TILE, tile_col * TILE, y, x
        finish_job(parts[piece], flags, cuda.blockIdx.x, facts, place, total, True)

    return tensor_matmul
