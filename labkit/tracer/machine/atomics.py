"""Atomics. The threads that meet at one address form a queue, and take turns in order of id.

All queues are served together, one thread of each at a time. A long queue is served by itself
where the operation allows a short cut, such as a running sum.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from labkit.language.names import WARP
from labkit.tracer.machine import memory, signals, work
from labkit.tracer.machine.queues import Queues
from labkit.tracer.machine.races import Touch
from labkit.tracer.machine.state import Machine
from labkit.tracer.machine.values import ArrayView, Stray, Value

Combine = Callable[..., Any]  # of the old values and the operands

_LONG_QUEUE = 32

OPERATIONS: dict[str, Combine] = {
    "add": np.add,
    "sub": np.subtract,
    "max": np.maximum,
    "min": np.minimum,
    "nanmax": np.fmax,
    "nanmin": np.fmin,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "exch": lambda old, new: new,
    "cas": lambda old, expected, new: np.where(old == expected, new, old),
    "inc": lambda old, limit: np.where(old >= limit, 0, old + 1),
    "dec": lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1),
}


def update(
    machine: Machine,
    operation: str | Combine,
    view: ArrayView,
    offset: Value,
    stray: Stray | None,
    operands: Sequence[Value],
    is_used: bool = True,
) -> Value:
    """Apply one of OPERATIONS, or a function like them. Gives the value that each thread found.

    `is_used` is false if the kernel throws that value away, and so learns nothing from it.
    """

    def apply(cells: np.ndarray, positions: np.ndarray, touch: Touch) -> np.ndarray:
        queues = Queues.at(positions)
        _count_meetings(machine, touch, queues)
        picked = list(map(touch.lanes.pick, operands))
        is_heeded, combine = signals.is_heeded(machine), _combiner(operation)
        machine.budget.charge(work.ATOMIC, len(positions))
        if isinstance(combine, np.ufunc) and not (is_used or is_heeded):
            combine.at(cells, positions, *picked)
            return picked[0]  # nobody looks at it
        found = _in_turn(machine, operation, cells, queues, picked)
        if is_heeded:
            changes = combine(found, *picked) != found
            signals.signal(machine, touch, found if is_used else None, changes)
        return found

    if machine.is_disabled("atomics"):
        return view.dtype.type(0)
    machine.launch.has_polled |= is_used
    return memory.update(machine, view, offset, stray, apply, "signal" if is_used else "plain")


def _combiner(operation: str | Combine) -> Combine:
    return OPERATIONS[operation] if isinstance(operation, str) else operation


def _count_meetings(machine: Machine, touch: Touch, queues: Queues) -> None:
    allocation, storage, lanes = touch.region.whole.allocation, touch.region.storage, touch.lanes
    if machine.launch.observer is not None:
        return
    counters = machine.counters(allocation.label)
    if len(queues.starts) < lanes.count:
        padding = -lanes.shape[1] % WARP  # of each block's last warp
        warps = (lanes.ids + lanes.blocks * padding if padding else lanes.ids)[queues.order] // WARP
        is_conflict = warps[1:] == warps[:-1]
        is_conflict[queues.starts[1:] - 1] = False
        counters[f"{allocation.space}_atomic_conflicts"] += int(np.count_nonzero(is_conflict))
    if touch.line not in storage.atomics_met:
        machine.budget.reserve(4 * storage.cells.size * (allocation.space == "global"))
        storage.atomics_met[touch.line] = np.zeros(storage.cells.size, np.uint32)
    met = storage.atomics_met[touch.line]
    met[queues.positions] = totals = met.take(queues.positions) + queues.lengths
    name = f"{allocation.space}_atomics_on_one_address"
    counters[name] = max(counters[name], int(totals.max()))


def _in_turn(
    machine: Machine, operation: Any, cells: np.ndarray, queues: Queues, operands: list[np.ndarray]
) -> np.ndarray:
    """Serve the queues. Gives the value that each thread found."""
    combine, (order, positions, starts, lengths) = _combiner(operation), queues
    found = np.empty(len(order), cells.dtype)
    has_short_cut = isinstance(combine, np.ufunc) or operation in ("exch", "cas")
    if has_short_cut and (long := lengths > _LONG_QUEUE).any():
        for at, start, length in zip(positions[long], starts[long], lengths[long], strict=True):
            queue = order[start : start + length]
            held = _held_in_turn(machine, operation, cells[at], *(x[queue] for x in operands))
            found[queue], cells[at] = held[:-1], held[-1]
        positions, starts, lengths = positions[~long], starts[~long], lengths[~long]
    while len(starts):
        heads = order[starts]
        found[heads] = old = cells[positions]
        cells[positions] = combine(old, *(operand[heads] for operand in operands))
        more = lengths > 1
        positions, starts, lengths = positions[more], starts[more] + 1, lengths[more] - 1
        machine.budget.charge(work.ATOMIC_TURN)
    return found


def _held_in_turn(machine: Machine, operation: str, first: Value, *operands: Value) -> np.ndarray:
    """What one address holds before a queue is served, and after each thread of it."""
    held = np.append(first, operands[-1])
    if operation == "exch":
        return held
    if operation != "cas":
        combine: Any = OPERATIONS[operation]
        return combine.accumulate(held, dtype=held.dtype)
    (expected, new), served = operands, 0
    while served < len(new):  # skip from one successful swap to the next
        swaps = (expected[served:] == held[served]) & (new[served:] != held[served])
        failures = int(swaps.argmax()) if swaps.any() else len(swaps)
        held[served + 1 : served + 1 + failures] = held[served]
        served += failures + 1
        machine.budget.charge(work.ATOMIC_TURN)
    return held
