"""What is known of a notebook, and the files that belong to one person."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from labkit.course.grading.files import File


class Contents(NamedTuple):
    lessons: frozenset[str] = frozenset()  # those that the notebook is a copy of
    exercises: tuple[str, ...] = ()  # the graded ones that it may hold work on
    attempted: frozenset[str] = frozenset()  # the lessons that it holds work on
    typed_name: str = ""  # from the handout's first cell
    unknown: tuple[str, ...] = ()  # names that it checks, and that no exercise has
    problem: str = ""  # why it cannot be read


class Notebooks(dict[File, Contents]):
    """Those that may earn a mark. The methods take any files, and pass over the others."""

    def attempts(self, files: Iterable[File]) -> list[File]:
        """Those that hold work, or may do."""
        return [f for f in files if f in self and (self[f].attempted or self[f].problem)]

    def lessons(self, files: Iterable[File]) -> set[str]:
        return {lesson for file in files if file in self for lesson in self[file].lessons}

    def typed_name(self, files: Iterable[File]) -> str:
        """The fullest that was typed in them."""
        return max((self[file].typed_name for file in files if file in self), key=len, default="")

    def share_a_lesson(self, parts: Iterable[Iterable[File]]) -> bool:
        """Whether two of these sets of files hold the same lesson, as two people's would."""
        lessons = [lesson for files in parts for lesson in self.lessons(files)]
        return len(set(lessons)) < len(lessons)


@dataclass(eq=False)
class Pile:
    name: str
    files: list[File] = field(default_factory=list)
    origin: str = ""  # tells namesakes apart: an id or a folder
    notes: list[str] = field(default_factory=list)
    roster_line: int | None = None
    is_assumed: bool = False  # whether the files could as well be several people's


class Doubt(NamedTuple):
    files: list[File]
    cause: str  # a clause
