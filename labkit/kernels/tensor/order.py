"""The order in which the tiles of C are worked on."""

from labkit.kernels.tensor.layout import TILE
from labkit.language.names import Matrix, cuda, uint32

BAND = 8  # rows of tiles that run side by side, so that the L2 cache serves their panels


@cuda.jit(device=True)
def panels_in(operand: Matrix) -> int:
    return (operand.shape[0] + TILE - 1) // TILE


@cuda.jit(device=True)
def tile_at(number: int, down: int, across: int, symmetric: bool) -> tuple[int, int]:
    """Tiles go band by band, and down each column of a band. A symmetric C has only upper ones."""
    top, left = 0, 0
    if symmetric:
        while number >= BAND * (across - top) - BAND * (BAND - 1) // 2 and top + BAND < down:
            number -= BAND * (across - top) - BAND * (BAND - 1) // 2
            top += BAND
        left = top
        while left - top < BAND and number > left - top:
            number -= left - top + 1
            left += 1
        if left - top < BAND:
            return uint32(top + number), uint32(left)
    else:
        top = uint32(number) // uint32(BAND * across) * BAND
        number -= top * across
    along, below = divmod(uint32(number), uint32(min(BAND, down - top)))
    return uint32(top + below), uint32(left + along)
