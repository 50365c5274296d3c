"""C = A B by one direct call to cuBLAS.

That costs the host less than `cupy.matmul`, and keeps full precision whatever `CUPY_TF32` says.
"""

from functools import lru_cache

import numpy as np
from cupy.cuda import cublas, runtime
from cupy.cuda.device import get_cublas_handle

from labkit.gpu.launcher import wrong_device
from labkit.language.names import Matrix

Strides = tuple[int, int]

_LONGEST = 2**31 - 1  # cuBLAS takes sizes as 32-bit integers
# cuBLAS has faster kernels for rows that start on 16 bytes. In a product of this many
# multiplications, they repay copying a sliced operand this many times smaller than the other.
_ALIGNED, _WORTH_ALIGNING, _SMALLER = 16, 2**28, 8
_ZERO_AND_ONE = {char: np.array([0, 1], char) for char in "fdFD"}
# For each type: gemm, and the addresses of a zero and a one.
_ROUTINES = {
    pair.dtype: (getattr(cublas, f"{letter}gemm"), pair.ctypes.data, pair[1:].ctypes.data)
    for letter, pair in zip("sdcz", _ZERO_AND_ONE.values(), strict=True)
}


def gemm(a: Matrix, b: Matrix, c: Matrix, add: bool = False) -> None:
    """For real or complex CuPy matrices with no empty side, in any layout."""
    at_a, at_b, at_c = _addresses(a, b, c)
    (m, k), n, dtype = a.shape, b.shape[1], c.dtype
    flip_a, a_pitch, flip_b, b_pitch, pitch = _ways(m, k, n, a.strides, b.strides, c.strides, dtype)
    if a_pitch and b_pitch and pitch:
        # cuBLAS reads a row-major matrix as its transpose, so ask it for Cᵀ = Bᵀ Aᵀ.
        routine, zero, one = _ROUTINES[dtype]
        routine(
            get_cublas_handle(), flip_b, flip_a, n, m, k,
            one, at_b, b_pitch, at_a, a_pitch, one if add else zero, at_c, pitch,
        )  # fmt: skip
    elif max(m, k, n) > _LONGEST:
        _in_halves(a, b, c, add)
    elif pitch:
        gemm(a if a_pitch else a.T.copy().T, b if b_pitch else b.copy(), c, add)
    elif _pitch(n, m, c.strides[::-1], dtype.itemsize):
        gemm(b.T, a.T, c.T, add)
    else:
        packed = c.copy()
        gemm(a, b, packed, add)
        c[...] = packed


def gram(a: Matrix, c: Matrix) -> None:
    """C = AᵀA. For the usual layouts it makes no views, which would cost a tenth of the call."""
    (at_a, at_c), (k, n) = _addresses(a, c), a.shape
    pitch = _pitch(k, n, a.strides, a.itemsize)
    if c.flags.c_contiguous and k <= _LONGEST and (pitch or a.flags.f_contiguous):
        routine, zero, one = _ROUTINES[c.dtype]
        flips, place = (0, 1) if pitch else (1, 0), (at_a, pitch or k)
        routine(get_cublas_handle(), *flips, n, n, k, one, *place, *place, zero, at_c, n)
    else:
        gemm(a.T, a, c)


def _in_halves(a: Matrix, b: Matrix, c: Matrix, add: bool) -> None:
    (m, k), n = a.shape, b.shape[1]
    if k > _LONGEST:
        gemm(a[:, : k // 2], b[: k // 2], c, add)
        gemm(a[:, k // 2 :], b[k // 2 :], c, add=True)
    elif m > _LONGEST:
        gemm(a[: m // 2], b, c[: m // 2], add)
        gemm(a[m // 2 :], b, c[m // 2 :], add)
    else:
        gemm(a, b[:, : n // 2], c[:, : n // 2], add)
        gemm(a, b[:, n // 2 :], c[:, n // 2 :], add)


def _addresses(*matrices: Matrix) -> list[int]:
    """cuBLAS is given bare addresses, and cannot tell whose they are."""
    current, addresses = runtime.getDevice(), []
    for matrix in matrices:
        if (memory := matrix.data).device_id != current:
            raise wrong_device(memory.device_id)
        addresses.append(memory.ptr)
    return addresses


@lru_cache(maxsize=512)
def _ways(
    m: int, k: int, n: int, a: Strides, b: Strides, c: Strides, dtype: np.dtype
) -> tuple[int, ...]:
    """Whether A lies transposed, and its pitch; the same for B; and C's pitch.

    A pitch of 0 means that cuBLAS cannot use the matrix as it lies, or is faster on a copy.
    """
    if max(m, k, n) > _LONGEST:
        return 0, 0, 0, 0, 0
    size = dtype.itemsize
    (flip_a, a_pitch), (flip_b, b_pitch) = _reading(m, k, a, size), _reading(k, n, b, size)
    if m * k * n >= _WORTH_ALIGNING:
        a_skew, b_skew = a_pitch * size % _ALIGNED, b_pitch * size % _ALIGNED
        if a_skew and not b_skew and m * size % _ALIGNED == 0 and _SMALLER * m <= n:
            a_pitch = a_pitch if a_pitch in (m, k) else 0
        if b_skew and not a_skew and n * size % _ALIGNED == 0 and _SMALLER * n <= m:
            b_pitch = b_pitch if b_pitch in (k, n) else 0
    return flip_a, a_pitch, flip_b, b_pitch, _pitch(m, n, c, size)


def _reading(rows: int, cols: int, strides: Strides, size: int) -> tuple[int, int]:
    if pitch := _pitch(rows, cols, strides, size):
        return 0, pitch
    return 1, _pitch(cols, rows, strides[::-1], size)


def _pitch(rows: int, cols: int, strides: Strides, size: int) -> int:
    """The distance between rows in elements, or 0 if cuBLAS cannot read the matrix by rows."""
    down, across = strides
    pitch = cols if rows == 1 else down // size
    return pitch if (across == size or cols == 1) and cols <= pitch <= _LONGEST else 0
