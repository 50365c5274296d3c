"""What a run of a suite found, whether it has just ended or is read from a file."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from labkit.cards import Card
from labkit.timing.suite import Problem

SKIPPED = "skipped"  # how a failure begins when only memory or a library was lacking
STALE = "edited since it was timed"


@dataclass(frozen=True)
class Entrant:
    """What is kept of a contender."""

    name: str
    label: str = ""
    library: bool = False
    clock: str = "gpu"
    fingerprint: str = ""  # of the kernels that it names


@dataclass(frozen=True)
class TrialResult:
    problem: str  # its label
    contender: str  # its name
    median: float = 0  # seconds
    spread: float = 0
    samples: int = 0
    error: float | None = None  # norm-wise and relative, against double precision
    path: str = ""
    extras: Mapping[str, float] = field(default_factory=dict)
    failure: str = ""  # why there is no time
    launches: str = ""  # a hash of those that it made, from `launches.digest`
    # Where it came from, on a result that `Recording.times` gave.
    recording: "Recording | None" = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Recording:
    suite: str
    title: str
    device: str  # the card, or the processor
    date: str
    versions: Mapping[str, str]
    contenders: list[Entrant]
    problems: list[Problem]
    results: list[TrialResult]
    live: bool = False  # measured by this process, not read from a file
    card: Card | None = None  # that the launches were made on

    @property
    def provenance(self) -> str:
        """The label that must stand wherever one of these times is shown."""
        if self.live:
            return f"Measured just now on {self.device}"
        return f"Recorded on {self.device}, {self.date}"

    def entrant(self, name: str) -> Entrant:
        return next(one for one in self.contenders if one.name == name)

    def times(self, problem: str) -> dict[str, TrialResult]:
        """The results that have a time, by contender."""
        found = (one for one in self.results if one.problem == problem and not one.failure)
        return {one.contender: replace(one, recording=self) for one in found}

    def best_library(self, problem: str, clock: str | None = None) -> TrialResult | None:
        """The fastest rival, among those timed by `clock` if that is given."""
        rivals = {one.name for one in self.contenders if one.library and clock in (None, one.clock)}
        results = [one for name, one in self.times(problem).items() if name in rivals]
        return min(results, key=lambda one: one.median, default=None)

    def speed_ups(self, contender: str) -> dict[str, float]:
        """By problem, its speed over that of the fastest rival timed by the same clock."""
        clock = self.entrant(contender).clock
        own = (one for one in self.results if one.contender == contender and not one.failure)
        pairs = ((one, self.best_library(one.problem, clock)) for one in own)
        return {one.problem: rival.median / one.median for one, rival in pairs if rival}
