# mypy: disable-error-code="empty-body"
"""A warp's tensor-core product in float64. It needs compute capability 8.0.

On an A100 or H100 it has the peak rate of ordinary float32 arithmetic, in far fewer instructions.
With `g, t = divmod(lane, 4)`, a lane holds these parts of the 16×4 A, 4×8 B and 16×8 C:

    a = A[g, t], A[g+8, t]
    b = B[t, g]
    c = C[g, 2t], C[g, 2t+1], C[g+8, 2t], C[g+8, 2t+1]
"""

from labkit.language.names import Scalar
from labkit.language.symbols import symbol

STEPS = 4  # of k, in one product


@symbol
def double_mma(
    a: tuple[Scalar, Scalar], b: Scalar, c: tuple[Scalar, ...]
) -> tuple[Scalar, Scalar, Scalar, Scalar]:
    """Give this lane's part of A B + C, all in float64. All 32 lanes must call it together."""
