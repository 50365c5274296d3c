"""Decide an operation's launches once for each shape and layout, rather than at every call.

On small input the host's work is nearly the whole cost of a call. A planner is therefore given no
arrays, only their `ArrayView`s, and what it decides is kept:

    @planned
    def scale(plan, x, out):
        plan.launch(kernel, grid, block, x.T, out)

    scale(x, out)  # with arrays
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial, wraps
from typing import TYPE_CHECKING, Any

import numpy as np

from labkit.cards import Card
from labkit.devices.base import Device
from labkit.language.addresses import packed_strides
from labkit.language.buffers import is_cupy, leaves_of, replace_leaves
from labkit.language.config import parse_config
from labkit.language.definition import definition_of
from labkit.language.names import Kernel
from labkit.language.phantoms import Phantom
from labkit.launching import current_device, launch
from labkit.linalg.operands import Shape, empty
from labkit.linalg.repeats import note_step

if TYPE_CHECKING:
    from labkit.gpu.prepared import PreparedLaunches

KEPT_PLANS = 512  # for each planner


@dataclass(frozen=True)
class ArrayView:
    """A way to look at an operand, starting from its first element. A number has the shape ()."""

    operand: int  # its position among the planner's operands, or after them for scratch
    dtype: np.dtype
    shape: Shape
    strides: Shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def T(self) -> "ArrayView":
        return replace(self, shape=self.shape[::-1], strides=self.strides[::-1])

    @property
    def is_by_column(self) -> bool:
        """Whether going down a column takes shorter steps in memory than going along a row.

        Down a broadcast row there are no steps at all.
        """
        down, along = self.strides
        return 0 < abs(down) < abs(along) and self.shape[0] > 1

    @property
    def is_packed(self) -> bool:
        """Whether it is contiguous in C order."""
        axes = zip(self.shape, self.strides, packed_strides(self.shape, self.dtype), strict=True)
        return all(length == 1 or stride == packed for length, stride, packed in axes)

    def as_row(self) -> "ArrayView":
        """With a new first axis of length 1."""
        return replace(self, shape=(1, *self.shape), strides=(0, *self.strides))

    def reshaped(self, *shape: int) -> "ArrayView":
        """With another shape of the same size. It must be packed."""
        return replace(self, shape=shape, strides=packed_strides(shape, self.dtype))

    def flat(self) -> "ArrayView":
        return self.reshaped(self.size)


class Plan:
    """The launches and scratch arrays for operands of one type, shape and layout, on a device."""

    def __init__(self, device: Device, operands: int) -> None:
        self.device, self._operands = device, operands
        self._scratch: list[ArrayView] = []
        self._launches: list[tuple[Kernel, tuple[Any, ...], tuple[Any, ...]]] = []
        self._prepared: PreparedLaunches | None = None

    def scratch(self, dtype: np.dtype, *shape: int) -> ArrayView:
        strides = packed_strides(shape, dtype)
        self._scratch.append(ArrayView(self._operands + len(self._scratch), dtype, shape, strides))
        return self._scratch[-1]

    def launch(
        self, kernel: Kernel, grid: Any, block: Any, *args: Any, shared_bytes: int = 0
    ) -> None:
        """Add a launch. Its arguments are views, constants and tuples of those."""
        self._launches.append((kernel, (grid, block, 0, shared_bytes), args))

    def run(self, *operands: Any) -> None:
        if self._prepared and self._prepared.queue(operands):
            return
        out = operands[-1]
        arrays = [*operands, *(empty(out, view.shape, view.dtype) for view in self._scratch)]
        for kernel, config, args in self._launches:
            launch(kernel)[config](*replace_leaves(args, partial(_bind, arrays)))
        if not any(isinstance(operand, np.ndarray) for operand in operands):
            self._prepared = self._prepare(arrays)

    def _prepare(self, arrays: Sequence[Any]) -> "PreparedLaunches | None":
        sizes = [array.nbytes for array in arrays[self._operands :]]
        if not (prepared := self.device.prepare(self._operands, sizes)):
            return None
        for kernel, config, args in self._launches:
            bound = replace_leaves(args, partial(_bind, arrays))
            origins = [getattr(leaf, "operand", None) for leaf in leaves_of(args)]
            prepared.add(definition_of(kernel), parse_config(config), bound, origins)
        return prepared


def planned(planner: Callable[..., None]) -> Callable[..., None]:
    """Turn `planner(plan, *views)` into a function of arrays and NumPy numbers, the output last."""

    @lru_cache(maxsize=KEPT_PLANS)
    def plan_for(device: Device, card: Card, *forms: tuple[np.dtype, Shape, Shape]) -> Plan:
        plan = Plan(device, len(forms))
        planner(plan, *(ArrayView(operand, *form) for operand, form in enumerate(forms)))
        return plan

    @wraps(planner, assigned=("__name__", "__doc__"))
    def run(*operands: Any) -> None:
        device, forms = current_device(), [(x.dtype, x.shape, x.strides) for x in operands]
        plan = plan_for(device, device.card, *forms)  # the GPU device may change its card
        note_step(plan.run, operands)
        plan.run(*operands)

    return run


def power_of_two(least: int) -> int:
    """The first that is not under `least`."""
    return 1 << max(least - 1, 0).bit_length()


def _bind(arrays: Sequence[Any], arg: Any) -> Any:
    """The array or number that a view stands for. A constant stays as it is."""
    if not isinstance(arg, ArrayView):
        return arg
    operand = arrays[arg.operand]
    if is_cupy(operand):
        return type(operand)(arg.shape, arg.dtype, operand.data, arg.strides)
    if isinstance(operand, Phantom):
        return Phantom(arg.shape, arg.dtype, operand.address, arg.strides)
    if isinstance(operand, np.ndarray):
        return np.lib.stride_tricks.as_strided(operand, arg.shape, arg.strides)
    return operand
