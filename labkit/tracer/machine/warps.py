"""Shuffles, votes and `syncwarp`.

These work across the 32 lanes of a warp, so a value is first arranged as (B, warps, 32). A set of
lanes is a uint32 with one bit for each, as in CUDA's masks.
"""

import numpy as np

from labkit.language.names import ALL_LANES, WARP
from labkit.language.promotion import UINT32
from labkit.tracer.findings import Fault
from labkit.tracer.machine import work
from labkit.tracer.machine.barriers import report_absent
from labkit.tracer.machine.lanes import by_warp
from labkit.tracer.machine.ordering import Clock
from labkit.tracer.machine.races import Races
from labkit.tracer.machine.state import Machine
from labkit.tracer.machine.values import ALL, Mask, Value, cast, dtype_of, integer, truth

_LANES = np.arange(WARP)
_BITS = np.uint32(1) << _LANES.astype(np.uint32)


def to_warps(machine: Machine, value: Value) -> np.ndarray:
    """A number as (B, warps, 32), with zero where the last warp has no thread."""
    machine.budget.charge(work.WARP_LAYOUT, machine.size)
    return by_warp(machine.dense(value), machine.shape[1], 0)


def from_warps(machine: Machine, value: np.ndarray) -> Value:
    """The opposite of `to_warps`. The last axis may have one value for the whole warp."""
    value = np.broadcast_to(value, (*value.shape[:2], WARP))
    return value.reshape(len(value), -1)[:, : machine.shape[1]]


def require_lanes(machine: Machine, what: str, mask: Value = ALL_LANES, excused: Value = 0) -> None:
    """Record a fault unless the callers are just the lanes that their masks name."""
    named = _named(mask)
    if machine.mask is ALL and not machine.shape[1] % WARP and np.all(named == ALL_LANES):
        return
    absent = named & ~_ballot(machine, machine.mask) & ~np.uint32(excused)
    if lane := machine.first((absent != 0) & machine.mask):
        bits = int(machine.dense(absent)[lane])
        missing = (bits & -bits).bit_length() - 1
        summary = f"{what} names lane {missing}, which is not there"
        if lane[1] // WARP * WARP + missing >= machine.shape[1]:
            advice = f"A block of {machine.shape[1]} threads leaves its last warp short of lanes."
        else:
            advice = "That lane has returned, or has taken another branch."
        advice += " Every lane in the mask must take part. Could the idle ones bring a zero?"
    elif lane := machine.first((named & _own_bit(machine) == 0) & machine.mask):
        summary = f"{what} is called by lane {lane[1] % WARP}, which its mask leaves out"
        advice = "The mask must name exactly the lanes that make the call. Which are they?"
    else:
        return
    fault = Fault("inactive-lane", summary, (machine.site(lane, "calls it"),), advice)
    machine.launch.record(machine.line, fault)


def shuffle(machine: Machine, mask: Value, value: Value, source: Value) -> Value:
    """The value that the lane `source` holds. A thread whose source is no lane keeps its own."""
    dtype = dtype_of(value)
    require_lanes(machine, "a shuffle", mask)
    machine.count("shuffles", machine.lanes.warp_count)
    own = machine.thread_ids % WARP
    source = own if machine.is_disabled("shuffles") else source
    sources = np.atleast_2d(np.where((source >= 0) & (source < WARP), source, own))
    if machine.mask is not ALL:  # what an absent lane gives is undefined, so let it show
        undefined = dtype.type(np.nan) if dtype.kind == "f" else ~dtype.type(0)
        value = np.where(machine.mask, value, undefined)
    values = to_warps(machine, value).reshape(machine.shape[0], -1)
    threads = machine.thread_ids - own + sources
    if len(threads) == 1:
        return values.take(threads[0], axis=1)
    return np.take_along_axis(values, threads, axis=1)


def ballot(machine: Machine, mask: Value, predicate: Value) -> Value:
    require_lanes(machine, "a vote", mask, excused=~_living(machine))
    return np.int32(_ballot(machine, truth(predicate) & machine.mask) & _named(mask))


def vote_any(machine: Machine, mask: Value, predicate: Value) -> Value:
    return ballot(machine, mask, predicate) != 0


def vote_all(machine: Machine, mask: Value, predicate: Value) -> Value:
    return ballot(machine, mask, ~truth(predicate)) == 0


def vote_equal(machine: Machine, mask: Value, predicate: Value) -> Value:
    return vote_all(machine, mask, predicate) | ~vote_any(machine, mask, predicate)


def match_any(machine: Machine, mask: Value, value: Value) -> Value:
    bits = to_warps(machine, value).view(f"u{dtype_of(value).itemsize}")
    alike = np.zeros(bits.shape, np.uint32)
    for lane in range(WARP):
        alike |= (bits == bits[..., lane, None]) * _BITS[lane]
    machine.budget.charge(work.WARP_MATCH, machine.size)
    return np.int32(from_warps(machine, alike)) & ballot(machine, mask, ALL)


def match_all(machine: Machine, mask: Value, value: Value) -> Value:
    callers = ballot(machine, mask, ALL)
    same = match_any(machine, mask, value) == callers
    return callers * same, same


def active_mask(machine: Machine) -> Value:
    return _ballot(machine, machine.mask)


def lanes_below(machine: Machine) -> Value:
    return _own_bit(machine) - np.uint32(1)


def sync_warp(machine: Machine, mask: Value = ALL_LANES) -> None:
    named = _named(mask)
    if machine.rehearsing:
        return
    living, here = _living(machine), to_warps(machine, machine.mask)
    awaited = np.bitwise_or.reduce(to_warps(machine, named) * here, axis=2, keepdims=True)
    absent = from_warps(machine, awaited & _BITS != 0) & ~machine.mask & ~machine.gone
    report_absent(machine, absent, "warp")
    require_lanes(machine, "syncwarp", mask, excused=ALL_LANES)
    machine.part(Races).examine()
    whole = to_warps(machine, living & ~named == 0) & here
    machine.part(Clock).sync_warps(whole.any(axis=2))
    if (partly := here & ~whole).any():
        masks = to_warps(machine, named)
        for group in np.unique(masks[partly]):
            machine.part(Clock).sync_lanes(partly & (masks == group))
            machine.budget.charge(work.PARTIAL_WARP_SYNC, machine.size)


def lacks_lanes(machine: Machine, mask: Value, absent: Mask) -> Mask:
    """The threads whose mask names a lane of their warp that is `absent`."""
    return _ballot(machine, absent) & _named(mask) != 0


def _named(mask: Value) -> Value:
    return cast(integer(mask, "a mask of lanes"), UINT32)


def _own_bit(machine: Machine) -> Value:
    return _BITS[machine.thread_ids % WARP]


def _ballot(machine: Machine, votes: Mask) -> Value:
    """For each thread, the lanes of its warp that are in `votes`, as bits."""
    packed = np.packbits(by_warp(votes, machine.shape[1], False), axis=2, bitorder="little")
    return from_warps(machine, np.ascontiguousarray(packed).view("<u4"))


def _living(machine: Machine) -> Value:
    return _ballot(machine, ~machine.gone)
