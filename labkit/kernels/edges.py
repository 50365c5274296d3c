"""Reads and writes that are safe at the ragged edges of a matrix.

Where an index is cast to `uint64`, that spares the test with which Numba wraps a negative one.
"""

from labkit.language.names import Matrix, Scalar, cuda, float32, uint64
from labkit.language.vectors import is_aligned, load4, store4

Four = tuple[Scalar, Scalar, Scalar, Scalar]


@cuda.jit(device=True)
def element_or_zero(matrix: Matrix, row: int, col: int) -> Scalar:
    """Past the edge give zero, which adds nothing to a sum of products."""
    if row < matrix.shape[0] and col < matrix.shape[1]:
        return matrix[row, col]
    return float32(0)


@cuda.jit(device=True)
def rows_are_aligned(matrix: Matrix) -> bool:
    """Whether every row starts on a 16-byte boundary. All threads agree, so no warp diverges."""
    return is_aligned(matrix, (0, 0), 4) and matrix.strides[0] % 16 == 0


@cuda.jit(device=True)
def lies_by_column(matrix: Matrix) -> bool:
    """Whether going down a column takes shorter steps in memory than going along a row."""
    return abs(matrix.strides[0]) < abs(matrix.strides[1])


@cuda.jit(device=True)
def four_at_once(matrix: Matrix, row: int, col: int) -> Four:
    return load4(matrix, (row, col))


@cuda.jit(device=True)
def four_one_by_one(matrix: Matrix, row: int, col: int) -> Four:
    i, j = uint64(row), uint64(col)
    return (
        matrix[i, j],
        matrix[i, j + uint64(1)],
        matrix[i, j + uint64(2)],
        matrix[i, j + uint64(3)],
    )


@cuda.jit(device=True)
def four_or_zero(matrix: Matrix, row: int, col: int) -> Four:
    """Four neighbours from a column that is a multiple of 4, in one load where that is legal."""
    if row < matrix.shape[0] and col + 3 < matrix.shape[1]:
        if rows_are_aligned(matrix):
            return four_at_once(matrix, row, col)
        return four_one_by_one(matrix, row, col)
    return (
        element_or_zero(matrix, row, col),
        element_or_zero(matrix, row, col + 1),
        element_or_zero(matrix, row, col + 2),
        element_or_zero(matrix, row, col + 3),
    )


@cuda.jit(device=True)
def store_inside(matrix: Matrix, row: int, col: int, value: Scalar) -> None:
    if row < matrix.shape[0] and col < matrix.shape[1]:
        matrix[uint64(row), uint64(col)] = value


@cuda.jit(device=True)
def store_four_inside(matrix: Matrix, row: int, col: int, values: Four) -> None:
    """Write four neighbours from a column that is a multiple of 4, or those of them that fit."""
    if rows_are_aligned(matrix) and row < matrix.shape[0] and col + 3 < matrix.shape[1]:
        store4(matrix, (row, col), values)
    else:
        store_inside(matrix, row, col, values[0])
        store_inside(matrix, row, col + 1, values[1])
        store_inside(matrix, row, col + 2, values[2])
        store_inside(matrix, row, col + 3, values[3])


@cuda.jit(device=True)
def store_mirrored(matrix: Matrix, row: int, col: int, value: Scalar) -> None:
    """Write an element of a symmetric matrix's upper triangle, and its twin below."""
    if row <= col < matrix.shape[1]:
        matrix[uint64(row), uint64(col)] = value
        if row < col:
            matrix[uint64(col), uint64(row)] = value
