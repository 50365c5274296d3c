"""Launches that are repeated on other arrays of the same shapes, at the driver's own cost.

Everything that the driver is given is worked out once, except for the *words*: two for each
operand, an array's address and nothing, or a number's real and imaginary parts.
"""

from collections.abc import Sequence
from itertools import accumulate
from operator import itemgetter
from typing import Any

from cupy import ndarray
from cupy.cuda import alloc, get_current_stream, runtime
from numpy import generic

from labkit.gpu.arguments import ADDRESS_AT, values_of
from labkit.gpu.launcher import load
from labkit.language.buffers import ALIGNMENT, leaves_of
from labkit.language.config import LaunchConfig, blocks_for
from labkit.language.definition import Definition


class PreparedLaunches:
    """A series of launches on one device. Scratch arrays count as operands after the given ones."""

    def __init__(self, operands: int, scratch_bytes: Sequence[int]) -> None:
        self._device = runtime.getDevice()
        # One allocation holds all the scratch arrays, since each would cost the host a microsecond.
        sizes = (ALIGNMENT * blocks_for(size, ALIGNMENT) for size in scratch_bytes)
        *self._scratch_starts, self._scratch_bytes = accumulate(sizes, initial=0)
        self._word_count = 2 * (operands + len(scratch_bytes))
        self._constants: list[Any] = []
        self._launches: list[tuple[Any, LaunchConfig, Any]] = []

    def add(
        self,
        kernel: Definition,
        config: LaunchConfig,
        args: Sequence[Any],
        origins: Sequence[int | None],
    ) -> None:
        """Append a launch that has just been made. `origins` has each leaf's operand, or None."""
        places = []
        for leaf, operand in zip(leaves_of(args), origins, strict=True):
            for at, value in enumerate(values_of(leaf)):
                if operand is not None and isinstance(leaf, generic):
                    places.append(2 * operand + at)
                elif operand is not None and at == ADDRESS_AT:
                    places.append(2 * operand)
                else:
                    places.append(self._word_count + len(self._constants))
                    self._constants.append(value)
        self._launches.append((load(kernel, args).repeat, config, itemgetter(*places)))

    def queue(self, operands: Sequence[Any]) -> bool:
        """Queue them all. If an array or the caller is not on this device, do nothing: False."""
        device, words = runtime.getDevice(), []
        if device != self._device:
            return False
        for operand in operands:
            if type(operand) is ndarray and (memory := operand.data).device_id == device:
                words += [memory.ptr, None]
            elif isinstance(operand, generic):
                words += [operand.real, operand.imag]
            else:
                return False
        if self._scratch_starts:
            scratch = alloc(self._scratch_bytes)  # held until the launches are queued
            for start in self._scratch_starts:
                words += scratch.ptr + start, None
        words += self._constants
        stream = get_current_stream().ptr
        for repeat, config, values in self._launches:
            repeat(config, values(words), stream)
        return True
