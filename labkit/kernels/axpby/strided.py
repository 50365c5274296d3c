"""Several scalar loads on their way at once. Unlike 16-byte loads, these suit any stride."""

from functools import cache

from labkit.language.guarded import load_if
from labkit.language.names import Array, Index, Kernel, Matrix, Scalar, Vector, cuda, uint32, uint64
from labkit.language.unroll import unrolled

THREADS = 256


@cuda.jit(device=True)
def in_vector(y: Vector, n: int) -> Index:
    return n


@cuda.jit(device=True)
def in_matrix(y: Matrix, n: int) -> Index:
    return divmod(n, uint64(y.shape[1]))


@cuda.jit(device=True)
def in_small_matrix(y: Matrix, n: int) -> Index:
    """For under 2³² elements. The division is much shorter."""
    return divmod(uint32(n), uint32(y.shape[1]))


@cache
def axpby_kernel(index_of: Kernel, turns: int) -> Kernel:
    """A thread takes `turns` elements. `index_of(y, n)` finds element n, counting in C order."""

    @cuda.jit(launch_bounds=THREADS)
    def strided_axpby(alpha: Scalar, x: Array, beta: Scalar, y: Array) -> None:
        old_x, old_y = cuda.local.array(turns, y.dtype), cuda.local.array(turns, y.dtype)
        first = cuda.blockIdx.x * turns * THREADS + cuda.threadIdx.x
        # The compiler moves no load past a store that might alias it, so all loads come first.
        for turn in unrolled(range(turns)):
            n = first + turn * THREADS
            at = index_of(y, uint64(n))  # unsigned: no test for wrapping round
            old_x[turn], old_y[turn] = load_if(n < y.size, x, at), load_if(n < y.size, y, at)
        for turn in unrolled(range(turns)):
            n = first + turn * THREADS
            if n < y.size:
                y[index_of(y, uint64(n))] = alpha * old_x[turn] + beta * old_y[turn]

    return strided_axpby
