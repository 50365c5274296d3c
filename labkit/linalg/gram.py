"""`lk.gram`: AᵀA, with both triangles filled."""

from collections.abc import Callable

from labkit.kernels.gram.doubles import MOST_COLUMNS
from labkit.language.config import blocks_for
from labkit.language.names import Matrix
from labkit.launching import current_device
from labkit.linalg import flat_gram
from labkit.linalg.matmul_blas import gram_gemm
from labkit.linalg.matmul_gram import REGISTER_TILES, TENSOR_CORES, TILING
from labkit.linalg.operands import REAL, check_ndim, check_operands, execute, output_for
from labkit.linalg.repeats import operation
from labkit.linalg.tensor_plan import WINNING_CARDS, tensor_cores_win

# Where one way overtakes another, as measured on an H100.
SMALL_ROWS, SMALL_COLUMNS, SMALL_WORK = 256, 128, 2**23  # the last is bytes times columns
SKINNY_COLUMNS = {4: 32, 8: 16}  # by bytes an element; the tall kernel beats cuBLAS at any height
TALL_ROWS, TALL_COLUMNS = 20_000, 120  # for wider float32
TILE_SETUP_ROWS = 160  # starting and storing a register tile takes as long as this many rows
TILE_SPEED = 0.8  # of cuBLAS, for each multiplication


@operation(inputs=1)
def gram(a: Matrix, out: Matrix | None = None) -> Matrix:
    """AᵀA for a float32 or float64 matrix in any layout. For AAᵀ, pass `a.T`."""
    check_operands(REAL, a=a)
    check_ndim("a", a, 2)
    n = a.shape[1]
    return execute(_gram, a, output_for(out, (n, n), a=a), multiplies=n * a.size)


def path_for(a: Matrix) -> str:
    """Which of `PATHS` `gram` takes for this matrix."""
    rows, n = a.shape
    if n == 1 or (rows <= SMALL_ROWS and n <= SMALL_COLUMNS and a.nbytes * n <= SMALL_WORK):
        return "dots"
    device, is_skinny = current_device(), n <= SKINNY_COLUMNS[a.itemsize]
    if device.is_traced:
        return "tall" if is_skinny else "dots"
    has_tensor_cores = device.card.capability in WINNING_CARDS
    if has_tensor_cores and n <= MOST_COLUMNS and not (is_skinny and rows >= TALL_ROWS):
        return "float64 tensor cores"
    if is_skinny:
        return "tall"
    if a.itemsize == 4:
        if rows >= TALL_ROWS and n <= TALL_COLUMNS:
            return "tall"
        if tensor_cores_win(n, rows, n, symmetric=True):
            return "tensor cores"
        if rows > TILE_SETUP_ROWS and n > 4 * TILING.cols and _one_triangle_wins(a):
            return "register tiles"
    return "cuBLAS"


def _one_triangle_wins(a: Matrix) -> bool:
    """Whether half the tiles, in whole waves over the card, take less than cuBLAS takes for all."""
    (rows, n), wave = a.shape, TILING.resident * current_device().multiprocessors
    side = blocks_for(n, TILING.cols)
    slots = blocks_for(side * (side + 1) // 2, wave) * wave
    ours = slots * TILING.rows * TILING.cols * (rows + TILE_SETUP_ROWS) / TILE_SPEED
    return a.flags.c_contiguous and ours < rows * n * n


def _gram(a: Matrix, c: Matrix) -> None:
    if a.size == 0:
        c.fill(0)
    else:
        PATHS[path_for(a)](a, c)


def _by_tensor_cores(a: Matrix, c: Matrix) -> None:
    try:
        TENSOR_CORES.run(a, c)
    except MemoryError:  # cuBLAS needs no scratch memory
        gram_gemm(a, c)


PATHS: dict[str, Callable[[Matrix, Matrix], object]] = {
    "dots": flat_gram.by_dots,
    "tall": flat_gram.by_chunks,
    "float64 tensor cores": flat_gram.by_doubles,
    "register tiles": REGISTER_TILES.run,
    "tensor cores": _by_tensor_cores,
    "cuBLAS": gram_gemm,
}
