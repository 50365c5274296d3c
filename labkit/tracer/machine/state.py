"""The state that every operation shares: which threads run, at which line, and what they found."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from labkit.language.config import LaunchConfig
from labkit.tracer.findings import FAULT_KINDS, Access, Action, Fault, Finding, Index, Line, Site
from labkit.tracer.machine import work
from labkit.tracer.machine.lanes import Lanes, split
from labkit.tracer.machine.tally import Counters, Tally
from labkit.tracer.machine.values import (
    ALL,
    NOBODY,
    Allocation,
    Either,
    Mask,
    Record,
    Value,
    select,
)

if TYPE_CHECKING:
    from labkit.tracer.machine.budget import WorkBudget
    from labkit.tracer.machine.ledger import Ledger
    from labkit.tracer.machine.races import History
    from labkit.tracer.machine.releases import Releases
    from labkit.tracer.machine.storage import Region, Storage

MAX_FINDINGS_OF_A_KIND = 10
CAN_BE_DISABLED = (
    "async_copies",  # copy zeros
    "atomics",  # change nothing, and find zero
    "barriers",  # order nothing
    "shared_bytes_exchanged",  # are read as zeros; the trace needs `sharing`
    "shuffles",  # give each lane its own value
    "tensor_flops",  # add nothing to the sums
)


class Disabled(NamedTuple):
    """Operations that are to have no effect, to find out whether a kernel needs them."""

    counter: str  # one of CAN_BE_DISABLED
    calls: frozenset[tuple[Line, ...]]  # where, as the keys of `Report.calls`


class Observer(Protocol):
    """Is told of each access in place of the usual counting, as when a time is predicted."""

    def access(
        self,
        machine: "Machine",
        action: Action,
        region: "Region",
        offset: Value,
        size: int,
        lanes: Lanes,
    ) -> None:
        """The active lanes each touch `size` bytes, at an offset into the region's storage."""


class Launch:
    """What lasts from one chunk of blocks to the next.

    With a `sample`, only the blocks with those linear ids run. The machine numbers them from 0,
    and the kernel and the messages see their real ids.
    """

    def __init__(
        self,
        config: LaunchConfig,
        budget: "WorkBudget",
        kept_block: int | None = None,
        sample: np.ndarray | None = None,
    ) -> None:
        self.config, self.budget, self.kept_block, self.sample = config, budget, kept_block, sample
        self.blocks = math.prod(config.grid) if sample is None else len(sample)
        self.threads = math.prod(config.block)
        self.observer: Observer | None = None
        self.ledger: Ledger | None = None
        self.disabled: Disabled | None = None
        self.regions: dict[Allocation, Region] = {}
        self.declared: dict[Any, Allocation] = {}  # shared and local arrays, by declaration
        self.tally = Tally()
        self.computed_indices: dict[Allocation, Line] = {}  # of local arrays; see local_memory
        self.grid_axes: set[int] = set()  # see Program; a rehearsal finds them
        self.findings: dict[str, dict[Any, Finding]] = {}
        self.accesses: list[Access] = []
        self.moments: dict[tuple[Line, int], int] = {}  # see ordering
        self.moment_ticks = np.zeros(64, np.int64)
        self.has_fences = False
        self.has_polled = False  # whether a thread has used the result of an atomic
        self.releases: Releases | None = None
        self.histories: dict[Storage, History] = {}  # of global memory
        self.printed_lines = 0

    def is_news(self, kind: str, key: Any) -> bool:
        known = self.findings.get(kind, ())
        return key not in known and len(known) < MAX_FINDINGS_OF_A_KIND

    def record(self, key: Any, finding: Finding) -> None:
        """Keep the first finding of its kind with this key."""
        self.budget.charge(work.FINDING)
        if self.is_news(finding.kind, key):
            finding = replace(finding, kernel=self.budget.name)
            self.findings.setdefault(finding.kind, {})[key] = finding

    def faults(self) -> list[Fault]:
        """Those found so far, with the root cause first."""
        found = (x for kind in FAULT_KINDS for x in self.findings.get(kind, {}).values())
        return [finding for finding in found if isinstance(finding, Fault)]

    def site(self, line: Line, block: int, thread: int, does: str) -> Site:
        """A site such as "thread (1, 0) of block (0, 0) reads it"."""
        block = block if self.sample is None else int(self.sample[block])
        thread_at, block_at = _place(thread, self.config.block), _place(block, self.config.grid)
        of_block = f" of block {_shown(block_at)}" if self.config.grid != (1, 1, 1) else ""
        return Site(line, f"thread {_shown(thread_at)}{of_block} {does}", thread_at, block_at)


class Machine:
    """A chunk of blocks running in lock step. Every intrinsic gets it as its first argument.

    In a rehearsal no thread is active, every path is taken, and only the types of values matter.
    """

    def __init__(self, launch: Launch, blocks: range, rehearsing: bool = False) -> None:
        self.launch, self.budget, self.rehearsing = launch, launch.budget, rehearsing
        self.first_block, self.shape = blocks.start, (len(blocks), launch.threads)
        self.size = len(blocks) * launch.threads
        self.mask: Mask = NOBODY if rehearsing else ALL
        self.line = Line("", 0, "")
        self.callers: tuple[Line, ...] = ()  # the lines of the open calls, the kernel's first
        self.call: Any = None  # identifies the call being made, and the calls that led to it
        self.branches: list[tuple[Line, Mask]] = []  # open ifs, loops and calls, and who met them
        self.returns: dict[Line, Mask] = {}  # who has left the kernel, by the line of the `return`
        self.gone: Mask = NOBODY  # all of those
        self.polls: list[int] | None = None  # these two are for `waits`
        self.has_written = False
        self._lanes = self._all_lanes = Lanes(ALL, self.shape)
        self._parts: dict[Any, Any] = {}

    def part(self, make: Callable[["Machine"], Any]) -> Any:
        """State that some module keeps for this chunk, made on first use."""
        if make not in self._parts:
            self._parts[make] = make(self)
        return self._parts[make]

    def close(self) -> None:
        """Free the parts at once; they point back here, which would leave them to the collector."""
        self._parts.clear()

    @property
    def lanes(self) -> Lanes:
        if self._lanes.mask is not self.mask:
            self._lanes = self._all_lanes if self.mask is ALL else Lanes(self.mask, self.shape)
        return self._lanes

    @cached_property
    def thread_ids(self) -> Value:
        return (
            np.arange(self.shape[1], dtype=np.int64)[None, :] if self.shape[1] > 1 else np.int64(0)
        )

    @cached_property
    def block_ids(self) -> Value:
        ids = self.first_block + np.arange(self.shape[0], dtype=np.int64)
        if self.launch.sample is not None:
            ids = self.launch.sample[ids]
        return ids[0] if len(ids) == 1 else ids[:, None]

    @cached_property
    def thread_index(self) -> Record:
        return _coordinates(self.thread_ids, self.launch.config.block)

    @cached_property
    def block_index(self) -> Record:
        return _coordinates(self.block_ids, self.launch.config.grid)

    def dense(self, value: Value) -> np.ndarray:
        """A number as a (B, T) array."""
        return np.broadcast_to(value, self.shape)

    def split(self, condition: Mask) -> tuple[Mask | None, Mask | None]:
        """The active threads for which the condition holds, and the rest. None is no thread."""
        return (NOBODY, NOBODY) if self.rehearsing else split(self.mask, condition)

    def count(self, counter: str, amount: int, array: str | None = None) -> None:
        """Add to a field of `Counts`, on the present line."""
        self.launch.tally[self.line, array, self.callers][counter] += amount

    def is_disabled(self, counter: str) -> bool:
        off = self.launch.disabled
        return (
            off is not None and off.counter == counter and (*self.callers, self.line) in off.calls
        )

    def counters(self, array: str | Allocation | None = None) -> Counters:
        """All the counters of the present line, for a caller that adds to several."""
        return self.launch.tally[self.line, array, self.callers]

    def first(self, mask: Mask) -> tuple[int, int] | None:
        """The (block in the chunk, thread) of the first lane in a mask."""
        if not mask.any():
            return None
        return divmod(int(self.dense(mask).argmax()), self.shape[1])

    def site(self, lane: tuple[int, int], does: str, line: Line | None = None) -> Site:
        return self.launch.site(line or self.line, self.first_block + lane[0], lane[1], does)

    def for_each_choice(self, array: Either, operation: Callable[[Value], Value]) -> Value:
        """Apply an operation on views to each of an array's allocations, under its own mask."""
        outer, results = self.mask, []
        for chosen, view in array.choices.values():
            self.mask = outer
            if (mask := self.split(chosen)[0]) is not None:
                self.mask = mask
                results.append((chosen, operation(view)))
        self.mask = outer
        result = results.pop()[1]
        for chosen, value in results:
            result = select(chosen, value, result)
        return result


def _coordinates(linear: Value, sizes: Index) -> Record:
    parts, stride = [], 1
    for size in sizes:
        parts.append(np.int32(linear // stride % size if size > 1 else 0))
        stride *= size
    return Record.of("xyz", parts)


def _place(linear: int, sizes: Index) -> Index:
    rank = 3 if sizes[2] > 1 else 2 if sizes[1] > 1 else 1
    return tuple(map(int, _coordinates(linear, sizes)[:rank]))


def _shown(place: Index) -> str:
    return str(place if len(place) > 1 else place[0])
