"""Loads, stores and atomics, by all the active threads at once.

Each access is checked for faults, counted, shown to the race checker, and then made. Threads at
fault are left out, and the rest go on. In a rehearsal an access only notes what may be done to its
array. An element of a local array that all threads index alike takes a short cut, since kernels use
those as variables.
"""

from collections.abc import Callable, Sequence

import numpy as np

from labkit.language.vectors import WIDEST_ACCESS
from labkit.tracer.findings import Access, Action
from labkit.tracer.machine import memory_faults, signals, traffic, work
from labkit.tracer.machine.barriers import Barriers
from labkit.tracer.machine.lanes import Lanes
from labkit.tracer.machine.ledger import written_by_others
from labkit.tracer.machine.local_memory import by_row, count_access, differs
from labkit.tracer.machine.races import Mode, Races, Touch
from labkit.tracer.machine.state import Machine
from labkit.tracer.machine.storage import GlobalStorage, LocalStorage, Region, spanned
from labkit.tracer.machine.values import (
    ArrayView,
    Refusal,
    Stray,
    Value,
    cast,
)


def load(
    machine: Machine,
    view: ArrayView,
    offset: Value,
    stray: Stray | None,
    width: int = 1,
    mode: Mode = "plain",
) -> tuple[Value, ...]:
    """For each thread, `width` neighbouring elements of the view's type from a byte offset."""
    is_local = width == 1 and view.allocation.space == "local"
    if is_local and not stray and (local := by_row(machine, "load", view, offset)):
        row = local.read_row(offset >> local.shift, machine.mask)
        if row is not None:
            return (row,)
    touch = _touch(machine, "load", view, offset, stray, width, mode)
    if touch is None:
        return (view.dtype.type(0),) * width
    storage, cells = touch.region.storage, spanned(touch.cells, touch.span)
    memory_faults.check_written(machine, touch, cells)
    _remember(machine, touch)
    values = storage.gather(cells).view(view.dtype)
    machine.budget.charge(work.LOAD, values.size)
    if view.allocation.space == "shared" and machine.is_disabled("shared_bytes_exchanged"):
        foreign = written_by_others(machine, touch)[:: touch.span]
        values = np.where(touch.lanes.spread(foreign)[..., None], view.dtype.type(0), values)
    if mode == "signal" and signals.is_heeded(machine):
        found = touch.lanes.pick(machine.dense(values[..., 0]))
        signals.signal(machine, touch, found, np.zeros(len(found), bool))
    if values.size == width:
        return tuple(values[0, 0])
    if width == 1:
        return (values[..., 0],)
    return tuple(values[..., i] for i in range(width))


def store(
    machine: Machine,
    view: ArrayView,
    offset: Value,
    stray: Stray | None,
    values: Sequence[Value],
    mode: Mode = "plain",
) -> None:
    machine.has_written = True
    is_local = len(values) == 1 and view.allocation.space == "local"
    if is_local and not stray and (local := by_row(machine, "store", view, offset)):
        local.write_row(offset >> local.shift, machine.mask, cast(values[0], view.dtype))
        return
    values = [cast(value, view.dtype) for value in values]
    touch = _touch(machine, "store", view, offset, stray, len(values), mode)
    if touch is None:
        return
    cells, positions = touch.region.storage.cells, touch.positions()
    picked = [touch.lanes.pick(value) for value in values]
    words = np.ascontiguousarray(picked[0]) if len(picked) == 1 else np.stack(picked, axis=1)
    words = words.reshape(-1).view(cells.dtype)
    _remember(machine, touch._replace(before=cells.take(positions), after=words), positions)
    cells[positions] = words
    machine.budget.charge(work.STORE, positions.size)
    if mode == "signal" and signals.is_heeded(machine):
        signals.signal(machine, touch, None, np.ones(touch.lanes.count, bool))


def update(
    machine: Machine,
    view: ArrayView,
    offset: Value,
    stray: Stray | None,
    apply: Callable[[np.ndarray, np.ndarray, Touch], np.ndarray],
    mode: Mode,
) -> Value:
    """An atomic. `apply(memory, positions, touch)` changes memory, and gives what each lane saw."""
    touch = _touch(machine, "atomic", view, offset, stray, 1, mode)
    if touch is None:
        return view.dtype.type(0)
    storage, positions = touch.region.storage, touch.positions()
    memory_faults.check_written(machine, touch, spanned(touch.cells, touch.span))
    _remember(machine, touch, positions)
    memory = np.ndarray(
        (storage.cells.size - touch.span + 1,), view.dtype, storage.cells, strides=(storage.grain,)
    )
    return touch.lanes.spread(apply(memory, positions[:: touch.span], touch))


def _touch(
    machine: Machine,
    action: Action,
    view: ArrayView,
    offset: Value,
    stray: Stray | None,
    width: int,
    mode: Mode,
) -> Touch | None:
    """Check and count an access. Threads at fault are left out of it; None if that leaves none."""
    if machine.rehearsing:
        _rehearse(machine, action, view, offset)
        return None
    region, lanes = machine.launch.regions[view.allocation], machine.lanes
    mask = memory_faults.check_place(machine, action, region, view, offset, stray, width)
    if mask is not lanes.mask:
        lanes = Lanes(mask, machine.shape)
        if not lanes.count:
            return None
    size = width * view.dtype.itemsize
    machine.budget.charge(work.ACCESS)
    if machine.launch.observer is not None:
        machine.launch.observer.access(machine, action, region, offset, size, lanes)
    elif view.allocation.space == "local":
        count_access(machine, action, view.allocation, offset, size, lanes)
    elif view.allocation.space != "constant":
        _count(machine, action, region, offset, size, lanes)
        if machine.launch.kept_block is not None:
            _keep(machine, action, region, offset, size, lanes)
    shift = region.storage.shift
    return Touch(action, machine.line, region, lanes, offset >> shift, size >> shift, mode)


def _rehearse(machine: Machine, action: Action, view: ArrayView, offset: Value) -> None:
    allocation = view.allocation
    if action != "load" and allocation.read_only:
        raise Refusal(f"{allocation.label} is read-only, so the kernel cannot write to it")
    if action == "atomic" and allocation.space == "local":
        raise Refusal("an atomic needs global or shared memory, not a local array")
    if allocation.space == "local" and differs(offset):
        allocation.computed_at = allocation.computed_at or machine.line
    allocation.actions.add(action)
    allocation.grain = min(allocation.grain, view.dtype.itemsize)


def _remember(machine: Machine, touch: Touch, positions: np.ndarray | None = None) -> None:
    """Note what an access reads, and the `positions` that it writes."""
    storage = touch.region.storage
    if positions is not None:
        storage.mark_written(positions)
    if isinstance(storage, GlobalStorage) and touch.action != "store":
        storage.mark_read(touch.cells, touch.lanes, touch.span)
    if not isinstance(storage, LocalStorage):
        machine.part(Races).add(touch, positions)
    if machine.launch.ledger is not None:
        machine.launch.ledger.add(machine, touch, positions)


def _count(
    machine: Machine, action: Action, region: Region, offset: Value, size: int, lanes: Lanes
) -> None:
    space, counters = region.whole.allocation.space, machine.counters(region.whole.allocation.label)
    if action == "atomic":
        counters[f"{space}_atomics"] += lanes.count
        return
    prefix = f"{space}_{action}_"
    counters[prefix + "bytes"] += lanes.count * size
    for start in range(0, size, WIDEST_ACCESS):
        skew = (region.storage.address + start) % traffic.PERIOD
        addresses, piece = offset + skew if skew else offset, min(size, WIDEST_ACCESS)
        counters[prefix + "requests"] += lanes.warp_count
        if space == "global":
            reach = region.storage.cells.nbytes + skew
            sectors, used = traffic.global_cost(addresses, piece, lanes, reach)
            counters[prefix + "sectors"] += sectors
            counters[prefix + "bytes_used"] += used
        else:
            wavefronts, conflicts = traffic.shared_cost(addresses, piece, lanes, action == "load")
            counters[prefix + "wavefronts"] += wavefronts
            counters[prefix + "conflicts"] += conflicts
        if type(offset) is np.ndarray:
            machine.budget.charge(work.TRAFFIC, max(offset.size, lanes.mask.size))


def _keep(
    machine: Machine, action: Action, region: Region, offset: Value, size: int, lanes: Lanes
) -> None:
    launch, whole = machine.launch, region.whole
    assert launch.kept_block is not None
    block = launch.kept_block - machine.first_block
    if not 0 <= block < machine.shape[0] or not (threads := lanes.dense[block].nonzero()[0]).size:
        return
    offsets = machine.dense(offset)[block, threads]
    if not machine.budget.may_keep(500 + offsets.nbytes * (2 + len(whole.shape))):
        return
    launch.accesses.append(
        Access(
            line=machine.line,
            array=whole.allocation.label,
            shape=whole.shape,
            itemsize=whole.dtype.itemsize,
            space=whole.allocation.space,
            action=action,
            epoch=int(machine.part(Barriers).passed[block]),
            step=len(launch.accesses),
            threads=threads,
            indices=region.indices(offsets),
            addresses=offsets + region.storage.address,
            size=size,
        )
    )
