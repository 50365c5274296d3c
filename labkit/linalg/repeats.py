"""Repeat an operation on GPU arrays of a familiar type, shape and layout, without deciding again.

On small input, checking the operands and choosing a way take as long as the launch. All of that
depends only on the operands' forms. So the first call with some forms is watched. If it came down
to one *step*, a plan or a library call, on just its operands and a new result, then later calls
make the result and take that step.
"""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import wraps
from operator import is_
from typing import Any, ParamSpec

import numpy as np

from labkit.devices.foreign import takes_any_array
from labkit.language.names import Array
from labkit.launching import current_device

Parameters = ParamSpec("Parameters")
Operation = Callable[Parameters, Array]
Step = Callable[..., object]  # of the operands, and then the result
Shortcut = tuple[Step, tuple[int, ...], np.dtype] | tuple[()]

MOST_FORMS = 512  # for each operation

_steps: ContextVar[list[tuple[Step, Sequence[Any]]] | None] = ContextVar("steps", default=None)


def note_step(step: Step, operands: Sequence[Any]) -> None:
    """Say that `step(*operands)` is being done."""
    if (steps := _steps.get()) is not None:
        steps.append((step, operands))


def operation(inputs: int) -> Callable[[Operation[Parameters]], Operation[Parameters]]:
    """For an operation that makes a new result when it is given this many arrays and no more."""

    def decorate(function: Operation[Parameters]) -> Operation[Parameters]:
        in_full: Callable[..., Array] = takes_any_array(function)
        shortcuts: dict[tuple[Any, ...], Shortcut] = {}

        @wraps(function)
        def run(*args: Any, **named: Any) -> Array:
            if named or len(args) != inputs:
                return in_full(*args, **named)
            device = current_device()
            try:
                forms = device, device.card, *[(type(x), x.dtype, x.shape, x.strides) for x in args]
                shortcut = shortcuts.get(forms)
                if shortcut:
                    step, shape, dtype = shortcut
                    step(*args, result := type(args[0])(shape, dtype))
                    return result
            except (AttributeError, MemoryError, TypeError):  # the full call says what is wrong
                shortcut = ()
            if shortcut is not None:
                return in_full(*args)
            if len(shortcuts) >= MOST_FORMS:
                shortcuts.clear()
            result, shortcuts[forms] = _watched(in_full, args)
            return result

        return run

    return decorate


def _watched(function: Callable[..., Array], args: Sequence[Any]) -> tuple[Array, Shortcut]:
    steps: list[tuple[Step, Sequence[Any]]] = []
    token = _steps.set(steps)
    try:
        result = function(*args)
    finally:
        _steps.reset(token)
    if len(steps) == 1 and not isinstance(result, np.ndarray):  # the tracer's limits need checks
        step, operands = steps[0]
        if len(operands) == len(args) + 1 and all(map(is_, operands, (*args, result))):
            return result, (step, result.shape, result.dtype)
    return result, ()
