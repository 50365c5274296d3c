"""Launch a compiled kernel through CuPy, at the least cost that Python allows.

The arguments are packed into one buffer with one `struct` call and handed to the driver whole.
"""

import ctypes
import math
import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import cupy
from cuda.bindings import driver as bindings
from cupy.cuda import driver, get_current_stream, runtime

from labkit.gpu.arguments import HostArray, cards_of, flatten, numba_type, packer, with_read_only
from labkit.gpu.card import current_card
from labkit.gpu.cubins import cached_compile
from labkit.gpu.staging import on_device
from labkit.language.c_kernel import Code
from labkit.language.config import LaunchConfig, check_shared
from labkit.language.definition import Definition
from labkit.language.errors import LaunchError


class _Parameters(threading.local):
    """The driver's `extra` list, which points at this thread's buffer of arguments."""

    def __init__(self) -> None:
        buffer, size = ctypes.create_string_buffer(4096), ctypes.c_size_t()
        pointer_is, size_is, end = 1, 2, 0  # CU_LAUNCH_PARAM_*
        self._extra = (ctypes.c_void_p * 5)(
            pointer_is, ctypes.addressof(buffer), size_is, ctypes.addressof(size), end
        )
        self.parts = buffer, size, ctypes.addressof(self._extra)
        runtime.setDevice(runtime.getDevice())  # a new thread has no context until it asks


@lru_cache(maxsize=1024)
def _starting_early(grid: Any, block: Any, shared_bytes: int, stream: int) -> Any:
    """The driver's description of a launch that may start before the one before it ends."""
    overlap, early = bindings.CUlaunchAttribute(), bindings.CUlaunchConfig()
    overlap.id = bindings.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
    overlap.value.programmaticStreamSerializationAllowed = 1
    early.attrs, early.numAttrs = [overlap], 1
    early.gridDimX, early.gridDimY, early.gridDimZ = grid
    early.blockDimX, early.blockDimY, early.blockDimZ = block
    early.sharedMemBytes, early.hStream = shared_bytes, stream
    return early


class Loaded:
    """A kernel on one card, for one list of argument types."""

    def __init__(self, definition: Code, types: Sequence[Any]) -> None:
        self._name, self._card = definition.name, current_card()
        self.compiled = cached_compile(definition, types, self._card.capability)
        self._module = cupy.cuda.Module()
        self._module.load(self.compiled.cubin)
        self.pointer = self._module.get_function(self.compiled.entry).ptr
        self._layout = packer(types)
        self._dynamic_bytes = 0
        self._starts_early = "griddepcontrol.wait" in self.compiled.ptx
        self._max_threads = driver.funcGetAttribute(
            driver.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, self.pointer
        )

    def launch(self, config: LaunchConfig, values: Sequence[Any]) -> None:
        _, block, stream, shared_bytes = config
        if shared_bytes > self._dynamic_bytes:
            self._allow_shared(shared_bytes)
        if math.prod(block) > self._max_threads:
            raise LaunchError(
                f"The block has {math.prod(block):,} threads, but {self._name} fits at most "
                f"{self._max_threads:,} with {self.compiled.registers} registers a thread."
            )
        self.repeat(config, values, (stream or get_current_stream()).ptr)

    def repeat(self, config: LaunchConfig, values: Sequence[Any], stream: int) -> None:
        """Queue a launch like one that `launch` has already checked."""
        (grid, block, _, shared_bytes), (buffer, size, extra) = config, _parameters.parts
        self._layout.pack_into(buffer, 0, *values)
        size.value, extra = self._layout.size, extra if values else 0
        if self._starts_early:
            early = _starting_early(grid, block, shared_bytes, stream)
            if status := bindings.cuLaunchKernelEx(early, self.pointer, 0, extra)[0]:
                raise driver.CUDADriverError(status)
        else:
            driver.launchKernel(self.pointer, *grid, *block, shared_bytes, stream, 0, extra)

    def _allow_shared(self, dynamic_bytes: int) -> None:
        check_shared(self.compiled.shared_bytes, dynamic_bytes)
        most = self._card.limits.block_shared_bytes
        if (total := self.compiled.shared_bytes + dynamic_bytes) > most:
            raise LaunchError(
                f"The launch asks for {total:,} bytes of shared memory per block, "
                f"but the {self._card.name} offers {most:,}."
            )
        limit = driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        driver.funcSetAttribute(self.pointer, limit, dynamic_bytes)
        self._dynamic_bytes = dynamic_bytes


_parameters = _Parameters()
_loaded: WeakKeyDictionary[Definition, dict[tuple[Any, ...], Loaded]] = WeakKeyDictionary()


def run(definition: Definition, config: LaunchConfig, args: Sequence[Any]) -> None:
    """Queue the kernel. With a NumPy array among the arguments, also wait and copy it back."""
    values: list[Any] = []
    try:
        kinds = flatten(args, values)
    except HostArray:
        with on_device(args) as device_args:
            values.clear()
            kinds = with_read_only(flatten(device_args, values), args)
            _load(definition, kinds).launch(config, values)
            runtime.streamSynchronize((config.stream or get_current_stream()).ptr)
    else:
        _load(definition, kinds).launch(config, values)


def load(definition: Definition, args: Sequence[Any]) -> Loaded:
    """The kernel as compiled for these CuPy arguments."""
    return _load(definition, flatten(args, []))


def wrong_device(number: int) -> LaunchError:
    return LaunchError(f"An array is on GPU {number}, but GPU {runtime.getDevice()} is current.")


def _load(definition: Definition, kinds: tuple[Any, ...]) -> Loaded:
    key = (runtime.getDevice(), kinds)
    try:
        return _loaded[definition][key]
    except KeyError:
        pass
    for number in cards_of(kinds) - {runtime.getDevice()}:
        raise wrong_device(number)
    loaded = Loaded(definition, [numba_type(kind) for kind in kinds])
    _loaded.setdefault(definition, {})[key] = loaded
    return loaded
