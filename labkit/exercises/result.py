"""The verdict on one piece of work."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import IntEnum, StrEnum
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from labkit.exercises.challenges.declaration import Medals
from labkit.exercises.declarations import Exercise, Size
from labkit.language.c_kernel import Code
from labkit.language.errors import LabkitError
from labkit.prediction.estimate import Estimate
from labkit.timing.results import TrialResult
from labkit.timing.samples import Timing
from labkit.timing.units import format_roughly, format_seconds
from labkit.tracer import Report


class CheckFailed(LabkitError, AssertionError):
    """Work that had to pass did not."""


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    NOT_ATTEMPTED = "not attempted"


class Stage(IntEnum):
    """How far a kernel got. Each stage includes those before it."""

    NONE = 0
    RIGHT_NUMBERS = 1  # at every size
    NO_FAULT = 2  # it also leaves its inputs alone
    COMPLETE = 3  # it meets its budgets and requirements, and compiles: a pass


class Mark(IntEnum):
    RIGHT = 0
    UNWRITTEN = 1
    WRONG = 2


class ElementMap(NamedTuple):
    caption: str
    marks: np.ndarray  # a Mark for each element of an output


class Forecast(NamedTuple):
    """How fast a kernel that passed should be, at its exercise's timed size."""

    size: Size
    kernel: Code
    yours: Estimate
    reference: Estimate | None  # of the course's kernel
    library: TrialResult | None  # recorded on the card that the estimates are for


class Timings(NamedTuple):
    size: Size
    times: Mapping[str, Timing]  # "yours", "reference" and "library"
    card: str


# A predicted time must beat a medal's by this factor. Nine in ten of the launches that the model
# was fitted to took no longer than their predictions times this.
MARGINS = {"measured": 1.0, "predicted": 1.15, "roughly predicted": 1.21}


class Award(NamedTuple):
    """The time of a challenge that passed, and what it earns."""

    seconds: float
    kind: Literal["measured", "predicted", "roughly predicted"]
    card: str
    medals: Medals
    estimates: tuple[Any, ...] = ()  # what `lk.predict` gave for each launch

    @property
    def margin(self) -> float:
        return MARGINS[self.kind]

    @property
    def medal(self) -> str | None:
        return self.medals.earned_by(self.seconds * self.margin)

    @property
    def time(self) -> str:
        return (format_seconds if self.kind == "measured" else format_roughly)(self.seconds)

    @property
    def provenance(self) -> str:
        return f"{self.kind} {'now on' if self.kind == 'measured' else 'for'} the {self.card}"


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    exercise: Exercise
    status: Status
    summary: str  # a clause
    details: str = ""  # lines of source, then what to think about
    mistake: str | None = None
    size: Size | None = None  # the smallest that fails
    elements: ElementMap | None = None
    notes: tuple[str, ...] = ()
    report: Report | None = None
    forecast: Forecast | None = None
    timings: Timings | None = None  # on a GPU
    source: str = ""  # the cell that the work was read from, in grading
    work: Any = None  # the kernel's Definition or the answer, in grading
    stage: Stage = Stage.NONE  # of a kernel
    award: Award | None = None  # of a challenge

    @property
    def passed(self) -> bool:
        return self.status is Status.PASSED

    @property
    def estimate(self) -> Estimate | None:
        """The prediction at the timed size. On a GPU it has the measured time too."""
        if self.forecast and self.timings:
            measured, card = self.timings.times["yours"], self.timings.card
            return replace(self.forecast.yours, measured=measured, measured_on=card)
        return self.forecast.yours if self.forecast else None

    def noted(self, note: str) -> Self:
        return replace(self, notes=(*self.notes, note))

    def require(self) -> Self:
        """Raise unless the work passed."""
        if not self.passed:
            raise CheckFailed(str(self))
        return self

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        from labkit.exercises.rendering import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from labkit.exercises.rendering import as_html

        return as_html(self)


def failure(exercise: Exercise, mistake: str, summary: str, details: str = "") -> Result:
    return Result(exercise, Status.FAILED, summary, details, mistake)


def not_attempted(exercise: Exercise) -> Result:
    return Result(exercise, Status.NOT_ATTEMPTED, "not attempted")


def not_repaired(fault: Result) -> Result:
    """Broken code that is as it was handed out: not attempted, but its fault is worth showing."""
    summary = f"not attempted. As it stands, {fault.summary}"
    return replace(
        fault, status=Status.NOT_ATTEMPTED, summary=summary, mistake=None, stage=Stage.NONE
    )


def describe(size: Size) -> str:
    return ", ".join(f"{name} = {value}" for name, value in size.items())
