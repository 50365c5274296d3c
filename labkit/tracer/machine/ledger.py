"""Note which thread makes each access, for a report's `sharing`.

Three kinds of table are kept: the bytes that each thread moves, the lowest and the highest thread
that stores each cell of global memory, and the last thread to write each cell of shared memory.
"""

import numpy as np

from labkit.tracer.machine.races import Touch
from labkit.tracer.machine.state import Launch, Machine
from labkit.tracer.machine.storage import Storage
from labkit.tracer.sharing import Sharing

GLOBAL_LOADS, GLOBAL_STORES, SHARED = range(3)
NO_WRITER = np.array([[np.iinfo(np.int64).max], [-1]])  # where the lowest and the highest start


class Ledger:
    def __init__(self, launch: Launch) -> None:
        launch.budget.reserve(3 * 8 * launch.blocks * launch.threads)
        self._bytes = np.zeros((3, launch.blocks, launch.threads), np.int64)
        self._writers: dict[Storage, np.ndarray] = {}
        self._exchanged = 0

    def add(self, machine: Machine, touch: Touch, written: np.ndarray | None) -> None:
        """Enter an access, with the positions that it writes, if any."""
        space = touch.region.whole.allocation.space
        if space == "shared":
            table = SHARED
            self._add_exchange(machine, touch, written)
        elif space == "global":
            table = GLOBAL_LOADS if written is None else GLOBAL_STORES
            if written is not None and touch.action == "store":
                self._add_writers(machine, touch, written)
        else:
            return
        blocks = slice(machine.first_block, machine.first_block + machine.shape[0])
        self._bytes[table, blocks] += touch.lanes.mask * (touch.span * touch.region.storage.grain)

    def sharing(self) -> Sharing:
        writers = np.concatenate([NO_WRITER, *self._writers.values()], axis=1)
        lowest, highest = writers[:, writers[1] >= 0]
        loads, stores, shared = self._bytes
        return Sharing(loads, stores, shared, lowest, highest, self._exchanged)

    def _add_writers(self, machine: Machine, touch: Touch, written: np.ndarray) -> None:
        storage = touch.region.storage
        if storage not in self._writers:
            machine.budget.reserve(NO_WRITER.nbytes * storage.length)
            self._writers[storage] = NO_WRITER.repeat(storage.length, axis=1)
        ids = (touch.lanes.ids + machine.first_block * machine.shape[1]).repeat(touch.span)
        lowest, highest = self._writers[storage]
        np.minimum.at(lowest, written, ids)
        np.maximum.at(highest, written, ids)

    def _add_exchange(self, machine: Machine, touch: Touch, written: np.ndarray | None) -> None:
        storage, tables = touch.region.storage, machine.part(_shared_writers)
        if storage not in tables:
            tables[storage] = np.zeros(storage.cells.size, np.int16)
        if written is not None:
            tables[storage][written] = touch.lanes.threads.repeat(touch.span)
        else:
            foreign = written_by_others(machine, touch)
            self._exchanged += int(np.count_nonzero(foreign)) * storage.grain


def written_by_others(machine: Machine, touch: Touch) -> np.ndarray:
    """For each cell of a load from shared memory, whether another thread wrote it last."""
    writers = machine.part(_shared_writers)[touch.region.storage]
    return writers.take(touch.positions()) != touch.lanes.threads.repeat(touch.span)


def _shared_writers(machine: Machine) -> dict[Storage, np.ndarray]:
    return {}
