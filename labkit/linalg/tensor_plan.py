"""Decide how to run a product on tensor cores, and whether they beat cuBLAS on its shape."""

from functools import lru_cache
from typing import NamedTuple

from labkit.cards import Card
from labkit.kernels.tensor.layout import DEPTH, LONGEST_SLICE, TILE
from labkit.language.config import blocks_for
from labkit.launching import current_device

# Cards whose tensor cores outrun their float32 units by far more than the three products cost.
# On the others (GeForce and workstation cards) the margin is two to four, so nothing is gained.
WINNING_CARDS = {(8, 0), (9, 0), (10, 0)}
HOPPER = (9, 0)

# A model of both times in microseconds, fitted on an H100. Only their ratio is used.
SGEMM_TIME = 12.0  # to start
SGEMM_MULTIPLIES, SGEMM_ELEMENTS = 166e3, 10e3  # for each microsecond and SM
MOVED_ELEMENTS = 5100  # read or written, for each microsecond and SM
START_TIME, PACKING_TIME, SUM_TIME = 7.5, 7.0, 3.5
TILE_TIME, AWKWARD_TILE_TIME = 4.2, 6.5  # the second if its stores are mirrored, or split sectors
MARGIN = 1.2  # for the model's errors, and for data that must be packed twice
HOST_TIME = 32.0  # to queue the launches; no call can be shorter
FEWEST_MULTIPLIES = 2**29  # below this, the answer is no without the model


class Shape(NamedTuple):
    m: int
    k: int
    n: int
    symmetric: bool = False

    @property
    def tiles(self) -> int:
        down, across = blocks_for(self.m, TILE), blocks_for(self.n, TILE)
        return down * (down + 1) // 2 if self.symmetric else down * across

    @property
    def panels(self) -> int:
        return blocks_for(self.n, TILE) + (0 if self.symmetric else blocks_for(self.m, TILE))


class Way(NamedTuple):
    """How a main loop goes about a job, as far as that decides its time."""

    stage_time: float
    blocks: int = 1  # that share the job
    is_fused: bool = False  # it splits the operands itself


WHOLE, IN_HALVES, FUSING = Way(0.47), Way(0.36, blocks=2), Way(1.6, is_fused=True)


class Slicing(NamedTuple):
    time: float
    slices: int
    stages: int  # in a slice


def tensor_cores_win(m: int, k: int, n: int, symmetric: bool = False) -> bool:
    """Whether a float32 product of this shape is faster here than in cuBLAS, on this card."""
    return m * k * n >= FEWEST_MULTIPLIES and _wins(
        Shape(m, k, n, symmetric), current_device().card
    )


@lru_cache(maxsize=256)
def _wins(shape: Shape, card: Card) -> bool:
    if card.capability not in WINNING_CARDS:
        return False
    ours = slicing_for(shape, card.multiprocessors, best_way(shape, card)).time
    m, k, n, _ = shape
    work = m * k * n / SGEMM_MULTIPLIES + (m * k + k * n + m * n) / SGEMM_ELEMENTS
    return SGEMM_TIME + work / card.multiprocessors > max(MARGIN * ours, HOST_TIME)


@lru_cache(maxsize=256)
def best_way(shape: Shape, card: Card) -> Way:
    ways = (WHOLE, IN_HALVES, FUSING) if card.capability == HOPPER else (WHOLE,)
    return min(ways, key=lambda way: slicing_for(shape, card.multiprocessors, way).time)


def slicing_for(shape: Shape, multiprocessors: int, way: Way) -> Slicing:
    """The quickest of the slicings with the fewest slices allowed, or enough to fill some waves."""
    stages, rate = blocks_for(shape.k, DEPTH), MOVED_ELEMENTS * multiprocessors
    one_pass = shape.panels * TILE * shape.k / rate
    stage_time, blocks, is_fused = way.stage_time, way.blocks * shape.tiles, way.is_fused
    blocks += 0 if is_fused else blocks % 2  # they work in pairs
    tile_time = AWKWARD_TILE_TIME if is_fused or shape.symmetric or shape.n % 8 else TILE_TIME

    def slicing(wanted: int) -> Slicing:
        length = blocks_for(stages, wanted)
        slices = blocks_for(stages, length)
        time = blocks_for(blocks * slices, multiprocessors) * (tile_time + stage_time * length)
        if not is_fused:
            time = PACKING_TIME + 2 * one_pass + max(time, tile_time + one_pass)
        if slices > 1:
            time += SUM_TIME + (slices + 1) * shape.m * shape.n / rate
        return Slicing(START_TIME + time, slices, length)

    fewest = blocks_for(stages, LONGEST_SLICE)
    waves = blocks_for(blocks * fewest, multiprocessors)
    filling = ((waves + more) * multiprocessors // blocks for more in range(4))
    return min(map(slicing, (fewest, *filling)))
