"""Mark one student's notebooks, a step at a time, so that a failure costs only its step."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from labkit.course.grading.errors import NotGraded
from labkit.course.grading.files import File
from labkit.course.grading.owners.piles import Contents
from labkit.course.grading.owners.roll import ASSUMED, Submission
from labkit.course.grading.scheme import Scheme
from labkit.course.grading.verdicts import Verdict, survey, verdict_on, with_time
from labkit.course.grading.workers import Worker
from labkit.exercises import Challenge, Exercise, Stage, Status

# Of several notebooks' verdicts on one exercise, the earliest here counts.
_BEST_FIRST = (Status.PASSED, None, Status.FAILED, Status.NOT_ATTEMPTED)


@dataclass
class Sheet:
    """All that was found for one student."""

    student: str
    notes: list[str]
    roster_line: int | None
    has_notebooks: bool
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    lessons: set[str] = field(default_factory=set)  # those that the notebooks are copies of
    attempted: set[str] = field(default_factory=set)
    has_unread: bool = False  # whether work may lie in something that could not be read
    # If the notebooks may be several students': for each, the stage of each exercise attempted.
    apart: dict[str, dict[str, Stage]] = field(default_factory=dict)

    def verdict(self, exercise: Exercise) -> Verdict:
        """Work that was not found is a zero only if all that was handed in could be read."""
        found = self.verdicts.get(exercise.name)
        if found and (found.status is not Status.NOT_ATTEMPTED or not self.has_unread):
            return found
        if self.has_unread or not self.lessons:
            return Verdict(None)
        note = f"No cell defines {exercise.name}." * (exercise.lesson in self.lessons)
        return Verdict(Status.NOT_ATTEMPTED, note=note)

    def absences(self, lessons: Iterable[str]) -> str:
        absent = ", ".join(lesson for lesson in lessons if lesson not in self.lessons)
        return f"No notebook was found for lesson {absent}." if absent and self.lessons else ""


def contents_of(scheme: Scheme, worker: Worker, file: File) -> Contents:
    try:
        return Contents(problem=file.problem) if file.problem else worker.call(survey, scheme, file)
    except NotGraded as error:
        return Contents(problem=str(error))


def mark(scheme: Scheme, worker: Worker, submission: Submission) -> Sheet:
    student, notebooks, notes, roster_line = submission
    sheet = Sheet(student, list(notes), roster_line, bool(notebooks))
    sheet.lessons = {lesson for contents in notebooks.values() for lesson in contents.lessons}
    versions: dict[str, list[Verdict]] = defaultdict(list)
    for file, contents in notebooks.items():
        if contents.problem:
            sheet.notes.append(f"{file.name} was not graded, since {contents.problem}.")
            sheet.has_unread = True
        elif contents.unknown or not sheet.lessons:
            sheet.notes.append(_no_exercise(file, contents.unknown))
        sheet.attempted |= contents.attempted
        for name in contents.exercises:
            if scheme.covers(scheme.exercises[name].lesson) and name not in scheme.faults:
                versions[name].append(_verdict(scheme, worker, file, name))
    for name, verdicts in versions.items():
        sheet.verdicts[name] = min(verdicts, key=_rank)
        for one in verdicts if ASSUMED in notes else ():
            if one.status in (Status.PASSED, Status.FAILED):
                sheet.apart.setdefault(one.file, {})[name] = one.stage
    for name, fault in scheme.faults.items() if notebooks else ():
        sheet.verdicts[name] = Verdict(None, note=fault)
    sheet.notes += _rivals(versions)
    return sheet


def _verdict(scheme: Scheme, worker: Worker, file: File, name: str) -> Verdict:
    try:
        verdict = worker.call(verdict_on, scheme, file, name)
    except NotGraded as error:
        return Verdict(None, note=f"{name} was not graded, since {error}.", file=file.name)
    if verdict.status is not Status.PASSED or not isinstance(scheme.exercises[name], Challenge):
        return verdict
    try:  # a call of its own, so that a prediction that fails or is stopped leaves the mark alone
        return worker.call(with_time, scheme, file, name, verdict)
    except NotGraded as error:
        note = f"{verdict.note} {name} has no predicted time, since {error}."
        return verdict._replace(note=note.strip())


def _rank(verdict: Verdict) -> tuple[int, int, float]:
    seconds = verdict.award.seconds if verdict.award else math.inf
    return _BEST_FIRST.index(verdict.status), -verdict.stage, seconds


def _rivals(versions: Mapping[str, list[Verdict]]) -> list[str]:
    files = set()
    for verdicts in versions.values():
        if len(tried := [one for one in verdicts if one.status is not Status.NOT_ATTEMPTED]) > 1:
            files |= {one.file for one in tried}
    note = f"Several notebooks attempt the same exercises ({', '.join(sorted(files))})."
    return [f"{note} The best of each exercise counts."] * bool(files)


def _no_exercise(file: File, unknown: Iterable[str]) -> str:
    advice = f" It checks {', '.join(unknown)}; is a file missing from --exercises?"
    return f"{file.name} holds no known exercise.{advice if unknown else ''}"
