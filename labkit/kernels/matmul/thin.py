"""A B for a small C, on the tensor cores in float64.

Such a C has too few tiles to fill a card, so warps and then blocks share out k. A lane loads its
operands straight from global memory, since no other warp of its block needs the same steps.
"""

from labkit.kernels.double_sums import BAND, THREADS, WARPS, own_element, square_total
from labkit.kernels.matmul.patch import clear
from labkit.language.buffers import AnyLayout
from labkit.language.double_cores import STEPS, double_mma
from labkit.language.guarded import load_if
from labkit.language.launch_order import await_earlier_launches
from labkit.language.names import WARP, Array, Matrix, cuda, float64, int32, uint32, uint64
from labkit.language.unroll import unrolled
from labkit.language.vectors import load4, store4

RESIDENT = 3  # blocks that must fit a multiprocessor at once
TURNS = 4  # products that a lane loads for, before it waits for the first
SPAN = WARPS * TURNS * STEPS  # steps of k that a block takes in one round


@cuda.jit(device=True)
def fetch(held: Matrix, operand: Matrix, top: int, k: int) -> None:
    """Past the last row it reads that one again. Past the last step it gives zeros."""
    left = int32(min(operand.shape[1] - k, SPAN))
    for n in unrolled(range(2)):
        row = min(top + 8 * n, operand.shape[0] - 1)
        for turn in unrolled(range(TURNS)):
            held[n, turn] = load_if(int32(turn * STEPS) < left, operand, (row, k + turn * STEPS))


@cuda.jit(launch_bounds=(THREADS, RESIDENT))
def thin_product(operands: AnyLayout, partials: Array) -> None:
    """The grid is (shares of k, squares down C, squares across). The operands are A and Bᵀ."""
    await_earlier_launches()
    a, b = operands
    from_a = cuda.local.array((2, TURNS), a.dtype)
    from_b = cuda.local.array((2, TURNS), a.dtype)
    sums = cuda.local.array((2, 4), float64, alignment=16)
    top, left = cuda.blockIdx.y * BAND, cuda.blockIdx.z * BAND
    warp, lane = divmod(uint32(cuda.threadIdx.x), WARP)
    clear(sums)

    start = cuda.blockIdx.x * SPAN + warp * TURNS * STEPS
    while start < a.shape[1]:
        fetch(from_a, a, top + lane // STEPS, start + lane % STEPS)
        fetch(from_b, b, left + lane // STEPS, start + lane % STEPS)
        for turn in unrolled(range(TURNS)):
            of_a = float64(from_a[0, turn]), float64(from_a[1, turn])
            for n in unrolled(range(2)):
                of_b = float64(from_b[n, turn])
                store4(sums, (n, 0), double_mma(of_a, of_b, load4(sums, (n, 0))))
        start += cuda.gridDim.x * SPAN

    (y, x), total = own_element(), square_total(sums, 0, 0)
    if top + y < a.shape[0] and left + x < b.shape[0]:
        partials[cuda.blockIdx.x, uint64(top + y), uint64(left + x)] = total
