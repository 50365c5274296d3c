"""Trace a launch, a chunk of blocks at a time."""

import math
from collections.abc import Sequence
from contextlib import closing, suppress
from numbers import Integral
from typing import Any

import numpy as np

from labkit.language.config import LaunchConfig
from labkit.language.definition import Definition
from labkit.language.errors import LaunchError
from labkit.tracer.findings import Hint, Index
from labkit.tracer.machine import layout, local_memory
from labkit.tracer.machine.budget import MAX_MEMORY, MAX_WORK, WorkBudget
from labkit.tracer.machine.chunks import NeedsOneChunk, run_chunk
from labkit.tracer.machine.coverage import hint_at_small_launch
from labkit.tracer.machine.divergence import hint_at_divergence
from labkit.tracer.machine.hints import hint_at_traffic
from labkit.tracer.machine.ledger import Ledger
from labkit.tracer.machine.program import Program
from labkit.tracer.machine.state import Disabled, Launch
from labkit.tracer.python.program import python_program
from labkit.tracer.report import Report


def run(
    definition: Definition, config: LaunchConfig, args: Sequence[Any], **options: Any
) -> Report:
    """Run a Numba kernel from its Python source. `run_program` lists the options."""
    return run_program(python_program(definition, args), config, **options)


@np.errstate(all="ignore")
def run_program(
    program: Program,
    config: LaunchConfig,
    *,
    keep_block: int | Index | None = None,
    sharing: bool = False,
    disabled: Disabled | None = None,
    progress: bool = True,
    max_work: int = MAX_WORK,
    max_memory: int = MAX_MEMORY,
) -> Report:
    """Run a kernel on NumPy arguments, write its results into them, and report on it.

    `keep_block` names a block, by (x, y, z) or by linear id, whose accesses the report keeps.
    `sharing` asks for `Report.sharing`: how the work is divided among the threads.
    `disabled` is for the checker, which asks whether a kernel needs some of its operations.
    `max_work` is in the units of `Report.work`, and `max_memory` in bytes.
    """
    kept_block = None if keep_block is None else _coordinates(keep_block, config.grid)

    def attempt(one_chunk: bool) -> Report:
        budget = WorkBudget(program.name, max_work, max_memory, progress)
        return _trace(program, config, budget, kept_block, sharing, disabled, one_chunk)

    with suppress(NeedsOneChunk):
        return attempt(one_chunk=False)
    return attempt(one_chunk=True)


def _trace(
    program: Program,
    config: LaunchConfig,
    budget: WorkBudget,
    kept_block: Index | None,
    sharing: bool,
    disabled: Disabled | None,
    one_chunk: bool,
) -> Report:
    launch = Launch(config, budget, _linear(kept_block, config.grid) if kept_block else None)
    launch.ledger = Ledger(launch) if sharing else None
    launch.disabled = disabled
    block_memory = layout.BlockMemory(launch, program, one_chunk)
    storages = layout.place_arrays(launch, program)
    budget.reserve(sum(map(layout.table_bytes, storages)))
    budget.blocks, budget.elements = launch.blocks, sum(x.size for _, x in program.arguments)
    budget.bytes_seen = lambda: sum(each.bytes_read() + each.bytes_written() for each in storages)

    with closing(budget), layout.restored_on_error(storages):
        for first in range(0, launch.blocks, block_memory.chunk_blocks):
            blocks = range(first, min(first + block_memory.chunk_blocks, launch.blocks))
            budget.begin(blocks)
            if not run_chunk(launch, program, block_memory, blocks, block_memory.fits_one_chunk):
                break
        else:
            budget.reserve(budget.kept)
            hint_at_small_launch(launch, program)

    local_memory.settle(launch)
    hint_at_traffic(launch)
    hint_at_divergence(launch)
    findings = [finding for found in launch.findings.values() for finding in found.values()]
    faults = launch.faults()
    faulty_lines = {site.line for fault in faults for site in fault.sites}
    return Report(
        name=program.name,
        config=config,
        source=program.source,
        faults=faults,
        hints=[x for x in findings if isinstance(x, Hint) and x.sites[0].line not in faulty_lines],
        tally=launch.tally,
        unique_bytes_read=sum(storage.bytes_read() for storage in storages),
        unique_bytes_written=sum(storage.bytes_written() for storage in storages),
        shared_bytes=block_memory.shared_bytes,
        work=math.ceil(budget.work),
        kept_block=kept_block,
        accesses=launch.accesses,
        sharing=launch.ledger.sharing() if launch.ledger else None,
        is_compiled=program.is_compiled,
    )


def _coordinates(block: Any, grid: Index) -> Index:
    if isinstance(block, Integral) and 0 <= int(block) < math.prod(grid):
        return tuple(map(int, np.unravel_index(int(block), grid, order="F")))
    if isinstance(block, tuple) and len(block) <= 3:
        place = (*block, 0, 0, 0)[:3]
        if all(at in range(size) for at, size in zip(place, grid, strict=True)):
            return tuple(map(int, place))
    raise LaunchError(f"keep_block={block!r} is not a block of the grid {grid}.")


def _linear(block: Index, grid: Index) -> int:
    return block[0] + grid[0] * (block[1] + grid[1] * block[2])
