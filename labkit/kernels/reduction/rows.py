"""Sum each row of a table of terms, for any shape, layout and element type, in a fixed order.

Several lanes of a block share a row, and so may several blocks, which then leave partial sums.
"""

from functools import cache
from typing import NamedTuple

from labkit.language.guarded import load_if
from labkit.language.launch_order import await_earlier_launches
from labkit.language.names import Kernel, Matrix, Scalar, cuda, int32, uint32
from labkit.language.unroll import unrolled


class Team(NamedTuple):
    """How the threads of a block lie on the table."""

    rows: int
    lanes: int  # per row; a power of two
    by_column: bool  # neighbouring threads take neighbouring rows, as Fortran order needs
    turns: int  # terms that a thread fetches before it waits for the first

    @property
    def span(self) -> int:
        """The terms of a row that a block takes in one round."""
        return self.turns * self.lanes


@cuda.jit(device=True)
def element(operands: tuple[Matrix], row: int, k: int, inside: bool) -> Scalar:
    return load_if(inside, operands[0], (row, k))


@cuda.jit(device=True)
def product(operands: tuple[Matrix, Matrix], row: int, k: int, inside: bool) -> Scalar:
    a, b = operands
    return load_if(inside, a, (row, k)).conjugate() * load_if(inside, b, (row, k))


@cuda.jit(device=True)
def real_product(operands: tuple[Matrix, Matrix], row: int, k: int, inside: bool) -> Scalar:
    return product(operands, row, k, inside).real


@cache
def row_reducer(term: Kernel, team: Team) -> Kernel:
    """A kernel that sums `term(operands, row, k, inside)` over k. Unless `inside`, that is zero."""
    rows, lanes, by_column, turns = team
    threads, span = rows * lanes, team.span
    gap = rows if by_column else 1  # between the lanes of a row
    levels = lanes.bit_length() - 1

    @cuda.jit(launch_bounds=threads)
    def reduce_rows(operands: tuple[Matrix, ...], length: int, partials: Matrix) -> None:
        await_earlier_launches()
        cells = cuda.shared.array(threads, partials.dtype)
        thread = uint32(cuda.threadIdx.x)  # unsigned, so that // and % are shifts and masks
        lane = thread // gap % lanes
        row = cuda.blockIdx.x * rows + (thread % rows if by_column else thread // lanes)
        height = partials.shape[1]

        total = partials.dtype.type(0)
        first = cuda.blockIdx.y * span + lane
        while row < height and first < length:
            left = int32(min(length - first, span))
            for turn in unrolled(range(turns)):
                total += term(operands, row, first + turn * lanes, turn * lanes < left)
            first += cuda.gridDim.y * span

        for level in unrolled(range(levels)):
            half = lanes >> (level + 1)
            if half <= lane < 2 * half:
                cells[thread] = total
            cuda.syncthreads()
            if lane < half:
                total += cells[thread + half * gap]

        if row < height and lane == 0:
            partials[cuda.blockIdx.y, row] = total

    return reduce_rows
