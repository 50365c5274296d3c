"""Add up the products of the slices of k, always in the same order.

This code runs once, so the time to fetch it from memory counts. It is kept short, with few guards.
"""

from labkit.kernels.tensor.layout import THREADS
from labkit.language.guarded import load_if
from labkit.language.names import Kernel, Matrix, Vector, cuda, float32, int32, uint64
from labkit.language.unroll import unrolled

LARGE = 2**18  # elements of C


def _adder(width: int, run: int) -> Kernel:
    """A thread has loads on their way for `width` elements of each of `run` slices."""
    span = width * THREADS

    @cuda.jit(device=True)
    def add(parts: Matrix, c: Vector) -> None:
        total, sums = cuda.local.array(width, float32), cuda.local.array(width, float32)
        wanted, count = cuda.blockIdx.x * span, int32(parts.shape[0])
        while wanted < c.size:
            # The last span overlaps the one before it, and stores the same sums there.
            first, start = uint64(max(min(wanted, c.size - span) + cuda.threadIdx.x, 0)), int32(0)
            for i in unrolled(range(width)):
                total[i] = 0
            while start < count:
                for piece in unrolled(range(run)):
                    inside = piece == 0 or int32(piece) < int32(count - start)
                    terms = parts[uint64(min(int32(start + piece), count - 1))][first:]
                    for i in unrolled(range(width)):
                        term = load_if(inside, terms, i * THREADS)
                        sums[i] = sums[i] + term if piece else term
                for i in unrolled(range(width)):
                    total[i] += sums[i]
                start = int32(start + run)
            for i in unrolled(range(width)):
                c[first + uint64(i * THREADS)] = total[i]
            wanted += cuda.gridDim.x * span

    return add


add_large, add_small = _adder(16, 2), _adder(1, 17)


@cuda.jit(device=True)
def add_slices(parts: Matrix, c: Vector) -> None:
    """The whole grid shares the work. Each row of `parts` is one slice's C, flattened."""
    if c.size >= LARGE:
        add_large(parts, c)
    else:
        add_small(parts, c)
