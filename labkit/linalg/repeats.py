"""Repeat an operation on GPU arrays of a familiar type, shape and layout, without deciding again.

On small input, checking the operands and choosing a way take as long as the launch. All of that
depends only on the operands' forms, unless the output overlaps an input. So the first call with
some forms is watched. If it came down to one *step*, a plan or a library call, on just its operands
and its result, then later calls take that step.
"""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import wraps
from typing import Any, NamedTuple, ParamSpec

import numpy as np

from labkit.devices.foreign import takes_any_array
from labkit.language.names import Array
from labkit.launching import current_device
from labkit.linalg.operands import in_separate_allocations

Parameters = ParamSpec("Parameters")
Operation = Callable[Parameters, Array]
Step = Callable[..., object]  # of the operands, and then the result
Forms = tuple[Any, ...]

MOST_FORMS = 512  # for each operation
NUMBERS = {int, float, complex}  # a step takes one of these in the result's type

_steps: ContextVar[list[tuple[Step, Sequence[Any]]] | None] = ContextVar("steps", default=None)


class Shortcut(NamedTuple):
    step: Step
    shape: tuple[int, ...]  # of the result
    dtype: np.dtype


def note_step(step: Step, operands: Sequence[Any]) -> None:
    """Say that `step(*operands)` is being done."""
    if (steps := _steps.get()) is not None:
        steps.append((step, operands))


def operation(inputs: int) -> Callable[[Operation[Parameters]], Operation[Parameters]]:
    """For an operation that takes this many inputs. An array after them is its output."""

    def decorate(function: Operation[Parameters]) -> Operation[Parameters]:
        in_full: Callable[..., Array] = takes_any_array(function)
        shortcuts: dict[Forms, Shortcut | None] = {}

        @wraps(function)
        def run(*args: Any, **named: Any) -> Array:
            given, device = (*args, *named.values()) if named else args, current_device()
            try:
                each = [
                    type(x) if type(x) in NUMBERS else (type(x), x.dtype, x.shape, x.strides)
                    for x in given
                ]
                forms = device, device.card, *each, *named
                if shortcut := shortcuts.get(forms):
                    step, shape, dtype = shortcut
                    if len(given) == inputs:
                        step(*given, result := type(given[0])(shape, dtype))
                        return result
                    if operands := _unless_they_may_overlap(given):
                        step(*operands)
                        return given[-1]
                is_new = forms not in shortcuts and inputs <= len(args) <= len(given) <= inputs + 1
            except (AttributeError, MemoryError, TypeError):  # the full call says what is wrong
                is_new = False
            if not is_new:
                return in_full(*args, **named)
            if len(shortcuts) >= MOST_FORMS:
                shortcuts.clear()
            result, shortcuts[forms] = _watched(in_full, args, named, inputs)
            return result

        return run

    return decorate


def _unless_they_may_overlap(given: Sequence[Any]) -> list[Any]:
    """A step's operands, or none if the output's memory must be checked in full."""
    *operands, out = given
    for at, x in enumerate(operands):
        if type(x) in NUMBERS:
            operands[at] = out.dtype.type(x)
        elif not in_separate_allocations(out, x):
            return []
    return [*operands, out]


def _watched(
    function: Callable[..., Array], args: Sequence[Any], named: dict[str, Any], inputs: int
) -> tuple[Array, Shortcut | None]:
    steps: list[tuple[Step, Sequence[Any]]] = []
    token = _steps.set(steps)
    try:
        result = function(*args, **named)
    finally:
        _steps.reset(token)
    given, wanted = (*args, *named.values()), (*args[:inputs], result)
    if len(steps) != 1 or isinstance(result, np.ndarray):  # the tracer's limits need checks
        return result, None
    (step, operands), is_output_last = steps[0], len(given) == inputs or given[-1] is result
    if is_output_last and len(operands) == len(wanted) and all(map(_is_from, operands, wanted)):
        return result, Shortcut(step, result.shape, result.dtype)
    return result, None


def _is_from(operand: Any, argument: Any) -> bool:
    return isinstance(operand, np.generic) if type(argument) in NUMBERS else operand is argument
