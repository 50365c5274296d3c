"""A class's sheets, kept on disk, and each student's marks once the lessons are known."""

import pickle
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import IO, NamedTuple

from labkit.course.grading.marking import Sheet
from labkit.course.grading.scheme import Scheme
from labkit.course.grading.verdicts import Verdict
from labkit.course.grading.weights import Weights
from labkit.exercises import Exercise, Stage

MAX_PAGE_NAME = 50  # characters, of up to four bytes each
MAX_NAMED = 5  # of the others who have the same kernel
_DEVICE = re.compile(r"(?i)aux|con|nul|prn|com\d|lpt\d")  # no file on Windows has such a name


class Row(NamedTuple):
    student: str
    page: str  # the file name of the feedback
    verdicts: dict[str, Verdict]
    marks: list[float | None]  # from 0 to 1, for each graded exercise
    weights: list[float]
    notes: list[str]
    flags: list[str]  # for the lecturer alone, since they name other students
    roster_line: int | None
    has_notebooks: bool

    @property
    def total(self) -> float | None:
        pairs = zip(self.marks, self.weights, strict=True)
        points = [mark * weight for mark, weight in pairs if mark is not None]
        return round(sum(points), 4) if points else None

    @property
    def is_complete(self) -> bool:
        """Whether every exercise that counts has a mark."""
        pairs = zip(self.marks, self.weights, strict=True)
        return self.total is not None and all(mark is not None for mark, weight in pairs if weight)


class Gradebook:
    """Sheets hold source and feedback, so they wait in `spool` and not in memory."""

    def __init__(self, scheme: Scheme, weights: Weights, spool: IO[bytes]) -> None:
        self.scheme, self.weights, self._spool = scheme, weights, spool
        self.size = 0
        self._seen: set[str] = set()
        self._attempted: set[str] = set()
        self._authors: dict[str, dict[str, str]] = defaultdict(dict)  # shape: student: file

    def add(self, sheet: Sheet) -> None:
        pickle.dump(sheet, self._spool)
        self._seen |= sheet.lessons
        self._attempted |= sheet.attempted
        for verdict in sheet.verdicts.values():
            if verdict.shape:
                self._authors[verdict.shape][sheet.student] = verdict.file
        self.size += 1

    @property
    def exercises(self) -> list[Exercise]:
        """Those of the lessons being graded, practice included."""
        lessons = {*(self.scheme.lessons or self._attempted), *self.scheme.own_lessons}
        return [
            one for one in self.scheme.exercises.values() if one.lesson in (lessons or self._seen)
        ]

    @property
    def graded(self) -> list[Exercise]:
        return [one for one in self.exercises if one.graded]

    @property
    def lessons(self) -> list[str]:
        return list(dict.fromkeys(one.lesson for one in self.graded))

    @property
    def out_of(self) -> float:
        return sum(map(self.weights.of, self.graded))

    def rows(self) -> Iterator[Row]:
        graded, lessons = self.graded, self.lessons
        weights = list(map(self.weights.of, graded))
        pages: Counter[str] = Counter()
        self._spool.seek(0)
        for _ in range(self.size):
            sheet: Sheet = pickle.load(self._spool)
            verdicts = {one.name: sheet.verdict(one) for one in graded}
            notes = [*sheet.notes, sheet.absences(lessons), *(v.note for v in verdicts.values())]
            notes += (self._alone(file, stages, graded) for file, stages in sheet.apart.items())
            stem = _file_stem(sheet.student)
            pages[key := unicodedata.normalize("NFKC", stem).casefold()] += 1
            yield Row(
                sheet.student,
                f"{stem}.html" if pages[key] == 1 else f"{stem}.{pages[key]}.html",
                verdicts,
                [
                    self.weights.share(one.stage) if one.status else None
                    for one in verdicts.values()
                ],
                weights,
                list(dict.fromkeys(filter(None, notes))),
                [flag for name, one in verdicts.items() if (flag := self._flag(name, one))],
                sheet.roster_line,
                sheet.has_notebooks,
            )

    def _alone(self, file: str, stages: dict[str, Stage], graded: list[Exercise]) -> str:
        marks = {one: self.weights.share(stages[one.name]) for one in graded if one.name in stages}
        total = sum(mark * self.weights.of(one) for one, mark in marks.items())
        listed = ", ".join(f"{one.name} {figure(mark)}" for one, mark in marks.items())
        return f"{file} alone earns {figure(total)} ({listed})." if marks else ""

    def _flag(self, name: str, verdict: Verdict) -> str:
        if verdict.is_published:
            return f"{name} is the same as the published solution."
        # Partners who handed in one file together have not copied it.
        authors = self._authors.get(verdict.shape, {})
        others = [student for student, file in authors.items() if file != verdict.file]
        more = f" and {len(others) - MAX_NAMED} more" * (len(others) > MAX_NAMED)
        return f"{name} is the same as that of {'; '.join(others[:MAX_NAMED])}{more}." * bool(
            others
        )


def figure(number: float | None, decimals: int = 4) -> str:
    """A mark with no trailing zeros, and nothing for none."""
    return "" if number is None else f"{round(number, decimals):.12g}"


def _file_stem(student: str) -> str:
    stem = re.sub(r"[^\w -]+", "_", student)[:MAX_PAGE_NAME].strip(" -")
    return f"{stem}_" if not stem or _DEVICE.fullmatch(stem) else stem
