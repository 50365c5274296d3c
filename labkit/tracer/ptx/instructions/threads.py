"""The instructions in which threads meet: barriers, fences, shuffles, votes and tensor cores."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from labkit.language.names import WARP
from labkit.language.promotion import BOOL, FLOAT32, FLOAT64, INT64, UINT32
from labkit.tracer.machine import signals, warps
from labkit.tracer.machine.barriers import Barriers
from labkit.tracer.machine.knowledge import Scope
from labkit.tracer.machine.state import Machine
from labkit.tracer.machine.tensor_cores import double_product, warp_product
from labkit.tracer.machine.values import Mask, Value, where
from labkit.tracer.ptx.code import Instruction
from labkit.tracer.ptx.instructions.table import Operation, decodes


@decodes("bar", "barrier", modifiers="cta sync aligned")
def barrier(instruction: Instruction) -> Operation:
    return Operation(lambda machine, name: machine.part(Barriers).wait(), UINT32, 1, 0, True)


@decodes("bar", "barrier", types="u32 pred", modifiers="cta red popc and or aligned")
def counting_barrier(instruction: Instruction) -> Operation:
    is_all = bool(instruction.has("and"))

    def run(machine: Machine, name: Value, predicate: Mask) -> Value:
        machine.part(Barriers).wait()
        votes = machine.dense((predicate ^ is_all) & machine.mask)
        count = votes.sum(axis=1, keepdims=True, dtype=UINT32)
        return count if instruction.has("popc") else (count > 0) ^ is_all

    return Operation(run, [UINT32, BOOL], on_machine=True)


@decodes("bar", modifiers="warp sync")
def sync_warp(instruction: Instruction) -> Operation:
    return Operation(warps.sync_warp, UINT32, 1, 0, on_machine=True)


@decodes("membar", "fence", modifiers="cta gl gpu sys sc acq_rel")
def fence(instruction: Instruction) -> Operation:
    run = partial(signals.fence, scope=scope_of(instruction))
    return Operation(run, [], outputs=0, on_machine=True)


def scope_of(instruction: Instruction) -> Scope:
    return "block" if instruction.has("cta") else "device"


@decodes("nanosleep", types="u32")
def sleep(instruction: Instruction) -> Operation:
    """The tracer has no time to let pass."""
    return Operation(lambda nanoseconds: None, UINT32, 1, 0)


@decodes("griddepcontrol", modifiers="wait launch_dependents")
def await_earlier_launches(instruction: Instruction) -> Operation:
    """The tracer finishes each launch before it starts the next."""
    return Operation(lambda: None, [], outputs=0)


@decodes("shfl", types="b32", modifiers="sync up down bfly idx")
def shuffle(instruction: Instruction) -> Operation:
    """The third input packs the width of the groups within which values move, and their limit."""
    mode, outputs = instruction.has("up", "down", "bfly", "idx"), len(instruction.outputs)

    def run(machine: Machine, value: Value, amount: Value, packed: Value, mask: Value) -> Value:
        lane, amount, fixed = machine.thread_ids % WARP, amount & 31, packed >> 8 & 31
        limit = lane & fixed | packed & 31 & ~fixed
        if mode == "idx":
            source = lane & fixed | amount & ~fixed
        else:
            source = (
                lane ^ amount if mode == "bfly" else lane + (-amount if mode == "up" else amount)
            )
        is_valid = source >= limit if mode == "up" else source <= limit
        result = warps.shuffle(machine, mask, value, where(is_valid, source, lane))
        return (result, is_valid) if outputs == 2 else result

    return Operation(run, [UINT32, INT64, INT64, UINT32], outputs=min(outputs, 2), on_machine=True)


_VOTES: dict[str, Callable[..., Value]] = {
    "ballot": warps.ballot,
    "any": warps.vote_any,
    "all": warps.vote_all,
    "uni": warps.vote_equal,
}


@decodes("vote", types="pred b32", modifiers=" ".join(("sync", *_VOTES)))
def vote(instruction: Instruction) -> Operation:
    count = _VOTES[instruction.has(*_VOTES)]
    return Operation(
        lambda machine, predicate, mask: count(machine, mask, predicate),
        [BOOL, UINT32],
        on_machine=True,
    )


@decodes("match", types="b32 b64", modifiers="any all sync")
def match(instruction: Instruction) -> Operation:
    outputs = min(len(instruction.outputs), 1 + bool(instruction.has("all")))

    def run(machine: Machine, value: Value, mask: Value) -> Value:
        if instruction.has("any"):
            return warps.match_any(machine, mask, value)
        both = warps.match_all(machine, mask, value)
        return both if outputs == 2 else both[0]

    return Operation(run, [instruction.dtype, UINT32], outputs=outputs, on_machine=True)


_REDUCTIONS = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


@decodes("redux", types="u32 s32 b32", modifiers=" ".join(("sync", *_REDUCTIONS)))
def reduce_over_warp(instruction: Instruction) -> Operation:
    name, dtype = instruction.has(*_REDUCTIONS), instruction.dtype
    combine, limits = _REDUCTIONS[name], np.iinfo(dtype)
    neutral = dtype.type({"min": limits.max, "max": limits.min, "and": limits.max}.get(name, 0))

    def run(machine: Machine, value: Value, mask: Value) -> Value:
        warps.require_lanes(machine, "a reduction", mask)
        values, masks = (warps.to_warps(machine, each) for each in (value, mask))
        terms = (np.where(masks >> at & 1, values[..., at, None], neutral) for at in range(WARP))
        return warps.from_warps(machine, reduce(combine, terms))

    return Operation(run, [dtype, UINT32], on_machine=True)


@decodes("activemask", types="b32")
def active_mask(instruction: Instruction) -> Operation:
    return Operation(warps.active_mask, [], on_machine=True)


@decodes("mma", types="f64", modifiers="sync aligned m16n8k4 row col")
def multiply_doubles(instruction: Instruction) -> Operation:
    return Operation(double_product, FLOAT64, 7, 4, on_machine=True)


@decodes("mma", types="f32 f16", modifiers="sync aligned m16n8k16 row col")
def multiply_matrices(instruction: Instruction) -> Operation:
    if instruction.types != ("f32", "f16", "f16", "f32"):
        raise ValueError

    def run(machine: Machine, *inputs: Value) -> Value:
        return warp_product(machine, inputs[:4], inputs[4:6], inputs[6:])

    return Operation(run, [UINT32] * 6 + [FLOAT32] * 4, outputs=4, on_machine=True)
