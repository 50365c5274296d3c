"""`cp.async`. A copy's target counts as unwritten until its thread has waited for it."""

from collections.abc import Sequence

import numpy as np

from labkit.tracer.machine import memory
from labkit.tracer.machine.pending import Pending, uncounted
from labkit.tracer.machine.state import Machine
from labkit.tracer.machine.values import ArrayView, Stray, Value


class Copies(Pending):
    """The copies that a chunk's threads have started."""


def start_copy(
    machine: Machine,
    target: ArrayView,
    offset: Value,
    stray: Stray | None,
    values: Sequence[Value],
    copies: Copies | None = None,
) -> None:
    """Put values that were just loaded in shared memory, at some time before the wait."""
    if machine.is_disabled("async_copies"):
        values = [np.zeros_like(value)[()] for value in values]
    memory.store(machine, target, offset, stray, values)  # it may land at once, under a slow reader
    if machine.rehearsing:
        return
    machine.count("async_copies", machine.lanes.warp_count)
    storage = machine.launch.regions[target.allocation].storage
    span = len(values) * target.dtype.itemsize >> storage.shift
    cells = storage.positions(offset >> storage.shift, machine.lanes, span)
    np.put(storage.was_written, cells, False, mode="clip")

    def land() -> None:
        with uncounted(machine):
            memory.store(machine, target, offset, stray, values)

    (copies or machine.part(Copies)).start(land)
