"""The twins of the predicated load and the prefetch."""

from labkit.language import guarded, prefetches
from labkit.tracer.machine.state import Machine
from labkit.tracer.machine.values import ArrayView, Refusal, Value, select, truth
from labkit.tracer.python import elements
from labkit.tracer.python.intrinsics.table import twin_of


@twin_of(guarded.load_if)
def load_if(machine: Machine, wanted: Value, array: ArrayView, index: Value) -> Value:
    parts, outer = elements.element_index(array, index), machine.mask
    if array.allocation.space != "global" or array.dtype.kind not in "fc":
        raise Refusal("load_if reads real or complex numbers from global memory")
    zero = array.dtype.type(0)
    loading, skipping = machine.split(truth(wanted))
    if loading is None:
        return zero
    machine.mask = loading
    value = elements.load(machine, array, parts)
    machine.mask = outer
    return value if skipping is None else select(truth(wanted), value, zero)


@twin_of(prefetches.prefetch)
def prefetch(machine: Machine, array: ArrayView, index: Value) -> None:
    """The tracer has no cache."""
    elements.element_index(array, index)
    if array.allocation.space != "global":
        raise Refusal("prefetch takes an array in global memory")
