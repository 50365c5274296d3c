"""`labkit grade`: from a folder or zip of notebooks to marks and feedback."""

import itertools
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

from tqdm import tqdm

from labkit.course.grading.errors import GradingError
from labkit.course.grading.files import CLASS_PAGE, FEEDBACK, LEADERBOARD, MARKS, list_files
from labkit.course.grading.gradebook import Gradebook, figure
from labkit.course.grading.marking import contents_of, mark
from labkit.course.grading.owners.platforms import autograded
from labkit.course.grading.owners.roll import ASSUMED, GARBLED, Roll, notebooks_among, take_roll
from labkit.course.grading.reports import write_marks, write_pages
from labkit.course.grading.roster import read_roster
from labkit.course.grading.scheme import Scheme
from labkit.course.grading.uploads import UPLOADS, check_upload, write_uploads
from labkit.course.grading.weights import Weights, read_weights
from labkit.course.grading.workers import Limits, Pool, default_jobs
from labkit.exercises import DEFAULT_SEED
from labkit.gpu.compiler import has_compiler
from labkit.sources.lessons import SOLUTIONS, find_lessons

LIMITS = Limits()
UNFINISHED = "unfinished.csv"
_OUTPUTS = (FEEDBACK, CLASS_PAGE, LEADERBOARD, *UPLOADS, MARKS)  # if the last exists, all do


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("submissions", type=Path, metavar="SUBMISSIONS", help="a folder, a zip or one notebook")
    add("--out", type=Path, metavar="DIR", help="(default: marks, or marks-2 if that is taken)")
    add("--roster", type=Path, metavar="CSV", help="the class, as your gradebook exports it")
    add("--assignment", metavar="TITLE", help="the column of a Canvas roster that gets the marks")
    add("--weights", type=Path, metavar="FILE", help="what exercises and part marks are worth")
    add("--lessons", nargs="+", default=[], metavar="LESSON", help="(default: those attempted)")
    add("--seed", type=int, default=DEFAULT_SEED, metavar="N", help="of the inputs (%(default)s)")
    add("--exercises", nargs="+", default=[], type=Path, metavar="FILE", help="your own exercises")
    add("--jobs", type=int, metavar="N", help="how many processes (default: one for each core)")


def run(args: Namespace) -> None:
    if args.jobs is not None and args.jobs < 1:
        raise GradingError("--jobs must be at least 1.")
    scheme = _scheme(args)
    weights = read_weights(args.weights, scheme.exercises) if args.weights else Weights()
    roster = read_roster(args.roster) if args.roster else None
    check_upload(roster, args.assignment)
    files, senders = list_files(args.submissions), autograded(args.submissions)
    if not (notebooks := notebooks_among(files)) and not senders:
        aside = f", outside a {SOLUTIONS} folder" * any(file.is_work for file in files)
        raise GradingError(f"There are no notebooks to grade in {args.submissions}{aside}.")
    out = args.out or _free_folder()
    _require_unused(out)

    jobs = min(args.jobs or default_jobs(LIMITS), len(notebooks) or 1)
    with closing(Pool(jobs, LIMITS)) as pool:
        contents = _progress("Reading", pool, partial(contents_of, scheme), notebooks)
        lesson_names = [*(lesson.name for lesson in find_lessons()), *scheme.own_lessons]
        surveyed = dict(zip(notebooks, contents, strict=True))
        roll = take_roll(files, surveyed, lesson_names, roster, senders)
        out.mkdir(parents=True, exist_ok=True)
        with TemporaryFile(dir=out) as spool, TemporaryDirectory(prefix=".", dir=out) as name:
            book, draft = Gradebook(scheme, weights, spool), Path(name)
            _fill(book, roll, pool, out)
            write_marks(book, draft / MARKS)
            write_pages(book, roll.left_out, draft)
            write_uploads(book, roster, args.assignment, bool(senders) or book.size == 1, draft)
            _publish(draft, out)
            _summarise(book, roll, out)


def _scheme(args: Namespace) -> Scheme:
    scheme = Scheme(args.seed, tuple(path.resolve() for path in args.exercises))
    known = {exercise.lesson for exercise in scheme.exercises.values() if exercise.graded}
    lessons = []
    for selector in (part for given in args.lessons for part in given.split(",") if part):
        lesson = selector if selector in known else find_lessons([selector])[0].number
        if lesson not in known:
            raise GradingError(f"Lesson {selector} has no graded exercises.")
        lessons.append(lesson)
    return replace(scheme, lessons=tuple(lessons))


def _free_folder() -> Path:
    """An empty folder, as an interrupted run may leave, counts as free."""
    names = itertools.chain(["marks"], (f"marks-{number}" for number in itertools.count(2)))
    return next(
        path
        for path in map(Path, names)
        if not os.path.lexists(path) or (path.is_dir() and not any(path.iterdir()))
    )


def _require_unused(out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise GradingError(f"{out} is a file; --out takes a folder.")
    for name in reversed(_OUTPUTS):
        if os.path.lexists(out / name):
            raise GradingError(f"{out / name} exists, and is kept. Give --out another folder.")


def _progress(
    doing: str, pool: Pool, task: Callable[..., Any], items: Sequence[Any]
) -> Iterator[Any]:
    with tqdm(pool.each(task, items), doing, len(items), mininterval=0.5) as results:
        yield from results


def _fill(book: Gradebook, roll: Roll, pool: Pool, out: Path) -> None:
    try:
        for sheet in _progress("Grading", pool, partial(mark, book.scheme), roll.submissions):
            book.add(sheet)
    except KeyboardInterrupt:
        if book.size:
            write_marks(book, out / UNFINISHED)
            print(f"The marks so far are in {out / UNFINISHED}.", file=sys.stderr)
        raise


def _publish(draft: Path, out: Path) -> None:
    _require_unused(out)  # another run may have finished meanwhile
    for output in _OUTPUTS:
        if (draft / output).exists():
            (draft / output).rename(out / output)
    (out / UNFINISHED).unlink(missing_ok=True)


def _summarise(book: Gradebook, roll: Roll, out: Path) -> None:
    print(
        f"Students: {book.size}. Lessons: {', '.join(book.lessons) or 'none found'}. "
        f"Out of: {figure(book.out_of)}. Seed: {book.scheme.seed}."
    )
    faults = book.scheme.faults
    absent, flagged, garbled, assumed = [], [], [], []
    for row in book.rows():
        flagged += [row.student] * bool(row.flags)
        garbled += [row.student] * (GARBLED in row.notes)
        assumed += [row.student] * (ASSUMED in row.notes)
        if not row.has_notebooks:
            absent.append(row.student)
        elif not row.marks or any(not row.verdicts[n].status for n in row.verdicts.keys() - faults):
            print(f"Not fully graded: {row.student}. {' '.join(row.notes)}")
    for fault in faults.values():
        print(fault)
    for heading, names in [
        ("Handed in no notebook to grade", absent),
        ("Flagged for work that equals the solution or another's", flagged),
        ("Names that may be garbled, as their zip states no encoding", garbled),
        (
            "Rows that may join several students' unsigned notebooks "
            "(`note` has each notebook's own marks, and --roster settles it)",
            assumed,
        ),
        ("Left out, as they are nobody's work", roll.left_out),
    ]:
        if names:
            print(f"{heading}: {'; '.join(names[:10])}{'; ...' * (len(names) > 10)}")
    if not has_compiler():
        print("Kernels were traced but not compile-checked, since numba-cuda is not installed.")
    print(f"The marks are in {out / MARKS}. Open {out / CLASS_PAGE} for the class and feedback.")
    if (out / LEADERBOARD).exists():
        print(f"{out / LEADERBOARD} ranks the challenges by predicted time.")
    for name, platform in UPLOADS.items():
        if (out / name).exists():
            print(f"{platform} imports {out / name}.")
