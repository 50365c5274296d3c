"""Drive the tensor-core kernels: pack the operands, multiply, and repair the doubtful tiles."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from labkit.cards import Card
from labkit.kernels.tensor import doubles, fused, pack, pipelined, split, warpgroup
from labkit.kernels.tensor.layout import COUNTS, DEPTH, STAGE_WORDS, THREADS, TILE, Jobs, Scales
from labkit.kernels.tensor.repair import repair_gram, repair_matmul
from labkit.language.buffers import AnyLayout
from labkit.language.config import blocks_for
from labkit.language.definition import Definition, definition_of
from labkit.language.names import WARP, Kernel, Matrix
from labkit.linalg.operands import into_any_layout
from labkit.linalg.plans import ArrayView, Plan, planned, power_of_two
from labkit.linalg.tensor_plan import (
    FUSING,
    HOPPER,
    IN_HALVES,
    WHOLE,
    Shape,
    Way,
    best_way,
    slicing_for,
)

WORD = np.dtype(np.uint32)
REPAIRS = {False: repair_matmul, True: repair_gram}  # by whether C is symmetric


class MainLoop(NamedTuple):
    matmul: Kernel
    gram: Kernel = None
    shared_bytes: int = 0
    in_pairs: bool = False  # pairs of blocks share out the jobs, in place of a block for each
    way: Way = WHOLE


PIPELINED = MainLoop(pipelined.pipelined_matmul, pipelined.pipelined_gram, pipelined.SHARED_BYTES)
WARPGROUP = MainLoop(
    warpgroup.warpgroup_matmul, warpgroup.warpgroup_gram, warpgroup.SHARED_BYTES, in_pairs=True
)
FUSED = MainLoop(fused.fused_matmul, fused.fused_gram, fused.SHARED_BYTES, way=FUSING)
HALVED = WARPGROUP._replace(
    matmul=warpgroup.halved_matmul, gram=warpgroup.halved_gram, way=IN_HALVES
)
_HOPPER_LOOPS = {loop.way: loop for loop in (WARPGROUP, HALVED, FUSED)}


def best_loop(card: Card, shape: Shape) -> MainLoop:
    if card.capability != HOPPER:
        return PIPELINED
    return _HOPPER_LOOPS[best_way(shape, card)] if shape.tiles and shape.k else WARPGROUP


def tensor_matmul(loop: MainLoop, a: Matrix, b: Matrix, c: Matrix) -> None:
    """C = A B. If there is no room for scratch memory, it raises before writing to C."""
    _multiply(loop.matmul, loop, False, a, b, c)


def tensor_gram(loop: MainLoop, a: Matrix, c: Matrix) -> None:
    """C = AᵀA, from one operand and the upper tiles."""
    _multiply(loop.gram, loop, True, a, a, c)


def _multiply(
    kernel: Kernel, loop: MainLoop, symmetric: bool, a: Matrix, b: Matrix, c: Matrix
) -> None:
    product = _product(definition_of(kernel), loop, symmetric)
    if not (a.size and b.size):
        c.fill(0)
    else:
        product(a, b, c)


@lru_cache(maxsize=32)
def _product(multiply: Definition, loop: MainLoop, symmetric: bool) -> Callable[..., None]:
    @into_any_layout  # the kernels' stores, and the sum of the slices, run along rows
    @planned
    def product(plan: Plan, a: ArrayView, b: ArrayView, c: ArrayView) -> None:
        (m, n), k, multiprocessors = c.shape, b.shape[0], plan.device.multiprocessors
        operands = AnyLayout(a.T if symmetric else a, b.T)
        shape = Shape(m, k, n, symmetric)
        (_, count, stages), tiles = slicing_for(shape, multiprocessors, loop.way), shape.tiles
        first_of_b = 0 if symmetric else blocks_for(m, TILE)
        scales = plan.scratch(c.dtype, count, shape.panels * TILE, 2), first_of_b
        jobs = plan.scratch(WORD, tiles, 2), stages, plan.scratch(WORD, count * tiles + COUNTS)
        source = operands if loop.way.is_fused else _pack(plan, operands, scales, jobs)

        parts = plan.scratch(c.dtype, count, m, n) if count > 1 else c.as_row()
        blocks, work = count * tiles, (scales, jobs, parts)
        if loop.in_pairs:
            pairs = count * blocks_for(loop.way.blocks * tiles, 2)
            blocks = 2 * min(pairs, max(1, multiprocessors // 2))
        plan.launch(multiply, blocks, THREADS, source, *work, shared_bytes=loop.shared_bytes)

        blocks = multiprocessors if count > 1 else min(tiles, multiprocessors)
        args = operands, *work, (parts.reshaped(count, c.size), c.flat())
        plan.launch(REPAIRS[symmetric], blocks, THREADS, *args, shared_bytes=doubles.SHARED_BYTES)

    return product


def _pack(plan: Plan, operands: AnyLayout, scales: Scales, jobs: Jobs) -> ArrayView:
    (count, rows, _), stages, warps = scales[0].shape, jobs[1], pack.THREADS // WARP
    words = plan.scratch(WORD, rows // TILE, blocks_for(operands.a.shape[1], DEPTH) * STAGE_WORDS)
    wanted = blocks_for(pack.RESIDENT * plan.device.multiprocessors, count)
    # A small team leaves a block more rows, which suits memory, unless there are too few blocks.
    team = warps if rows // pack.ROWS <= wanted else warps // 2
    team = min(team, power_of_two(blocks_for(stages, split.STAGES)))
    groups = rows // (warps // team * pack.ROWS)
    grid = blocks_for(groups, blocks_for(groups, wanted)), count
    plan.launch(pack.pack, grid, pack.THREADS, operands, words, scales, jobs, team)
    return words
