"""The products that operations leave to the device's library: cuBLAS, or NumPy with no GPU."""

from labkit.language.names import Matrix
from labkit.launching import current_device
from labkit.linalg.repeats import note_step


def gemm(a: Matrix, b: Matrix, c: Matrix) -> None:
    """C = A B, for matrices with no empty side, in any layout."""
    note_step(step := current_device().gemm, (a, b, c))
    step(a, b, c)


def gram_gemm(a: Matrix, c: Matrix) -> None:
    """C = AᵀA, likewise."""
    note_step(step := current_device().gram, (a, c))
    step(a, c)
