"""Block barriers, and the faults of threads that do not reach one.

In lock step the active threads reach a barrier together, so nobody has to wait. What is left is to
check that no living thread of their blocks is missing, and to tell the race checker that these
blocks' earlier accesses are now ordered.
"""

import numpy as np

from labkit.tracer.findings import Fault, Hint, Line, Site
from labkit.tracer.machine import work
from labkit.tracer.machine.ordering import Clock
from labkit.tracer.machine.races import Races
from labkit.tracer.machine.state import Machine
from labkit.tracer.machine.values import ALL, NOBODY, Mask


class Barriers:
    """The barriers of one chunk."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self.passed = np.zeros(machine.shape[0], np.int64)  # by each block
        self._short: list[tuple[Line, np.ndarray]] = []  # barriers, and blocks short of a thread
        self._is_short = np.zeros(machine.shape[0], bool)

    def wait(self) -> None:
        machine = self._machine
        if machine.rehearsing or machine.is_disabled("barriers"):
            return
        arrived: Mask = np.ones(machine.shape[0], bool)
        if machine.mask is not ALL:
            arrived = machine.lanes.dense.any(axis=1)
            self._check(arrived)
        if arrived.all() or (arrived | machine.dense(machine.gone).all(axis=1)).all():
            machine.part(Races).close()
        else:
            machine.part(Races).examine()
        machine.part(Clock).pass_barrier(arrived)
        self.passed += arrived
        machine.count("barriers", int(np.count_nonzero(arrived)))
        machine.budget.charge(work.BARRIER)

    def blame_return(self, block: int, read: Site) -> None:
        """If threads of this block returned before a barrier, blame an uninitialised read on it."""
        for line, blocks in self._short:
            if blocks[block]:
                sites = (*self._return_sites(line, block), read)
                summary = "some threads return before a barrier, and leave their work undone"
                advice = (
                    "A thread with no result of its own may still have loading to do for the "
                    "others. Which lines should the guard cover?"
                )
                fault = Fault("barrier-divergence", summary, sites, advice)
                self._machine.launch.record(line, fault)
                return

    def _check(self, arrived: np.ndarray) -> None:
        machine = self._machine
        report_absent(machine, arrived[:, None] & ~machine.mask & ~machine.gone, "block")
        if machine.gone is NOBODY:
            return
        short = arrived & machine.dense(machine.gone).any(axis=1) & ~self._is_short
        if short.any():
            self._short.append((machine.line, short))
            self._is_short |= short
            summary = "some threads return before a barrier"
            advice = (
                "Recent cards do not wait for a thread that has returned, but any share of the "
                "loading that it had is left undone. It is safer to guard the work than to return."
            )
            sites = self._return_sites(machine.line, int(short.argmax()))
            machine.launch.record(sites[0].line, Hint("early-return", summary, sites, advice))

    def _return_sites(self, barrier: Line, block: int) -> tuple[Site, Site]:
        machine = self._machine
        rows = ((line, machine.dense(mask)[block]) for line, mask in machine.returns.items())
        line, row = next((line, row) for line, row in rows if row.any())
        leaver = machine.site((block, int(row.argmax())), "returns", line)
        return leaver, Site(barrier, "the others go on without it")


def report_absent(machine: Machine, absent: np.ndarray, group: str) -> None:
    """Record a fault if there are threads for which the barrier on this line waits in vain."""
    if (lane := machine.first(absent)) is None:
        return
    waiting = machine.lanes.dense[lane[0]]
    nearest = min(np.flatnonzero(waiting).tolist(), key=lambda thread: thread ^ lane[1])
    parting = next(line for line, met in reversed(machine.branches) if machine.dense(met)[lane])
    sites = (
        machine.site((lane[0], nearest), "waits here"),
        machine.site(lane, "goes another way", parting),
    )
    summary = f"only some threads of a {group} reach a barrier"
    advice = (
        f"A barrier waits for the whole {group}, so all of its threads must reach the same one, "
        "equally often. Does the way to it depend on the thread?"
    )
    machine.launch.record(machine.line, Fault("barrier-divergence", summary, sites, advice))
