"""One submission for each student, or an error that says which files are in doubt."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from labkit.course.grading.errors import GradingError
from labkit.course.grading.files import File
from labkit.course.grading.owners.labels import Labeller, is_among_solutions
from labkit.course.grading.owners.layout import Layout
from labkit.course.grading.owners.matching import Matching
from labkit.course.grading.owners.names import folded, printable
from labkit.course.grading.owners.piles import Contents, Doubt, Notebooks, Pile
from labkit.course.grading.owners.platforms import Account, accounts_of, lookalikes
from labkit.course.grading.roster import FILES, Roster
from labkit.sources.lessons import SOLUTIONS

MAX_NOTEBOOKS = 50  # of one student
MAX_LISTED = 40  # of the files in doubt
GARBLED = "Their zip does not say which encoding its names have, so this name may be garbled."
ASSUMED = "These notebooks may be several students', since not all have a name typed in them."


class Submission(NamedTuple):
    student: str
    notebooks: dict[File, Contents]
    notes: list[str]
    roster_line: int | None = None


class Roll(NamedTuple):
    submissions: list[Submission]  # in order of name, and no two with the same
    left_out: list[str]  # files that are nobody's


def notebooks_among(files: Iterable[File]) -> list[File]:
    """Those that may earn a mark. A folder made by `labkit start` holds the course's solutions."""
    return [file for file in files if file.is_work and not is_among_solutions(file)]


def take_roll(
    files: Sequence[File],
    contents: Mapping[File, Contents],
    lesson_names: Sequence[str],
    roster: Roster | None = None,
    senders: Sequence[Account] = (),
) -> Roll:
    """`senders` are those who handed in every file, where that is known."""
    notebooks = Notebooks(contents)
    labeller = Labeller(notebooks, lesson_names)
    accounts = {one: list(files) for one in senders} or accounts_of(files, labeller.is_about_work)
    suspect = [file for one in lookalikes(accounts, notebooks) for file in accounts.pop(one)]
    accounted = {file for owned in accounts.values() for file in owned}
    # Beside a platform's download, a folder with no notebook is no student.
    loose = [file for file in (notebooks if accounts else files) if file not in accounted]
    found = (
        Matching(roster, accounts, loose, notebooks, labeller)
        if roster
        else Layout(accounts, loose, suspect, notebooks, labeller)
    )
    if any(doubt.files for doubt in found.doubts):
        raise GradingError(_explanation(found.doubts, roster))
    owned = {file for pile in found.piles for file in pile.files}
    left_out = [printable(file.name) for file in files if file.parts[-1] and file not in owned]
    return Roll(_submissions(found.piles, notebooks), left_out)


def _explanation(doubts: list[Doubt], roster: Roster | None) -> str:
    causes: dict[str, set[str]] = defaultdict(set)
    for doubt in doubts:
        causes[doubt.cause] |= {printable(file.name) for file in doubt.files}
    lines = []
    for cause, names in causes.items():
        lines += [f"Each of these {cause}:", *(f"  {name}" for name in sorted(names))]
    if len(lines) > MAX_LISTED:
        lines[MAX_LISTED:] = ["  and more"]
    column = f"a column `{FILES}`, with each of these paths in its student's row (| between two)"
    remedy = (
        f"Add to the --roster file {column}."
        if roster
        else "Give --roster a CSV of the class, such as your gradebook's export. "
        f"If names or ids do not settle it, add {column}."
    )
    return "\n".join(
        ["No marks were written, since it is not clear whose work this is.", *lines, remedy]
    )


def _submissions(piles: list[Pile], notebooks: Notebooks) -> list[Submission]:
    namesakes = Counter(folded(pile.name) for pile in piles)
    taken: set[str] = set()
    submissions = []
    for pile in sorted(piles, key=lambda pile: (folded(pile.name), pile.origin)):
        student, notes = pile.name, [*pile.notes]
        if namesakes[folded(student)] > 1:
            notes.append(f"Another student has the name {student} too.")
            student += f" ({printable(pile.origin)})"
        while student in taken:
            student += "*"
        taken.add(student)
        if (
            pile.roster_line is None
            and not student.isascii()
            and any(file.is_garbled for file in pile.files)
        ):
            notes.append(GARBLED)
        own = {file: notebooks[file] for file in sorted(pile.files) if file in notebooks}
        others = [file for file in pile.files if file.parts[-1] and file not in notebooks]
        if any(file.is_work for file in others):
            notes.append(f"The notebooks in a {SOLUTIONS} folder were left out.")
        elif not own:
            names = ", ".join(printable(file.parts[-1]) for file in others[:3])
            notes.append(f"No notebook was handed in{', only ' * bool(names)}{names}.")
        if len(own) > MAX_NOTEBOOKS:
            notes.append(
                f"{len(own):,} notebooks were handed in, and the limit is {MAX_NOTEBOOKS}."
            )
            own = {}
        elif pile.is_assumed:
            notes.append(ASSUMED)
        submissions.append(Submission(student, own, notes, pile.roster_line))
    return submissions
