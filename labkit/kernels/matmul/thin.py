"""A B for a C that is small or has a short side, on the tensor cores in float64.

Such a C has too few tiles to fill a card, so warps and then blocks share out k. A lane loads its
operands straight from global memory, since no other warp of its block needs the same steps.
"""

from functools import cache

from labkit.kernels.double_sums import BAND, THREADS, WARPS, own_element, square_total
from labkit.kernels.matmul.patch import clear
from labkit.language.buffers import AnyLayout
from labkit.language.double_cores import STEPS, double_mma
from labkit.language.guarded import load_if
from labkit.language.launch_order import await_earlier_launches
from labkit.language.names import WARP, Kernel, Matrix, cuda, float64, int32, uint32, uint64
from labkit.language.unroll import unrolled
from labkit.language.vectors import load4, store4

RESIDENT = 2  # blocks that must fit a multiprocessor at once


def span_of(turns: int) -> int:
    """The steps of k that a block takes in one round."""
    return WARPS * STEPS * turns


@cuda.jit(device=True)
def fetch(held: Matrix, operand: Matrix, top: int, k: int, left: int) -> None:
    """Past the last row it reads that one again. After `left` steps it gives zeros."""
    for n in unrolled(range(held.shape[0])):
        row = min(top + 8 * n, operand.shape[0] - 1)
        for turn in unrolled(range(held.shape[1])):
            held[n, turn] = load_if(int32(turn * STEPS) < left, operand, (row, k + turn * STEPS))


@cache
def thin_matmul(down: int, across: int, turns: int) -> Kernel:
    """A kernel whose blocks each do `down` × `across` squares of C, for a share of k.

    The operands are A, and B transposed. `partials[share]` is C flattened, and `pitches` are the
    distances between its rows and between its columns. A lane loads for `turns` products at once.
    """
    rows, cols, span = down * BAND, across * BAND, span_of(turns)
    eights_of_a, eights_of_b = rows // 8, cols // 8

    @cuda.jit(launch_bounds=(THREADS, RESIDENT))
    def thin_product(operands: AnyLayout, partials: Matrix, pitches: tuple[int, int]) -> None:
        await_earlier_launches()
        a, b = operands
        from_a = cuda.local.array((eights_of_a, turns), a.dtype)
        from_b = cuda.local.array((eights_of_b, turns), a.dtype)
        sums = cuda.local.array((down, eights_of_b, 4), float64, alignment=16)
        tile_row, tile_col = divmod(
            uint32(cuda.blockIdx.x), uint32((b.shape[0] + cols - 1) // cols)
        )
        top, left = tile_row * int32(rows), tile_col * int32(cols)
        warp, lane = divmod(uint32(cuda.threadIdx.x), WARP)
        for i in unrolled(range(down)):
            clear(sums[i])

        start = cuda.blockIdx.y * span + warp * STEPS * turns
        while start < a.shape[1]:
            k = start + lane % STEPS
            steps = int32(min(a.shape[1] - k, span))
            fetch(from_a, a, top + lane // STEPS, k, steps)
            fetch(from_b, b, left + lane // STEPS, k, steps)
            for n in unrolled(range(turns * down * eights_of_b)):
                turn, i, j = n // (down * eights_of_b), n // eights_of_b % down, n % eights_of_b
                of_a = float64(from_a[2 * i, turn]), float64(from_a[2 * i + 1, turn])
                of_b = float64(from_b[j, turn])
                store4(sums, (i, j, 0), double_mma(of_a, of_b, load4(sums, (i, j, 0))))
            start += cuda.gridDim.y * span

        y, x = own_element()
        for n in unrolled(range(down * across)):
            total = square_total(sums[n // across], n % across * 2, n % 2)
            row, col = top + n // across * BAND + y, left + n % across * BAND + x
            if row < a.shape[0] and col < b.shape[0]:
                partials[cuda.blockIdx.y, uint64(row * pitches[0] + col * pitches[1])] = total

    return thin_product
