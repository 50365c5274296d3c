"""`labkit site`: build the course as a static website."""

import tempfile
from argparse import ArgumentParser, Namespace
from importlib.util import find_spec
from pathlib import Path

from labkit.files import write_whole
from labkit.sources.lessons import LessonError, find_lessons

LISTING = ".labkit-site"  # the files of the last build, which the next one may remove


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("lessons", nargs="*", metavar="LESSON", help="a number or a name (default: all)")
    add("--out", type=Path, default=Path("site"), metavar="DIR", help="(%(default)s)")
    add("--no-solutions", action="store_true", help="leave the solutions off the pages")


def run(args: Namespace) -> None:
    lessons = [one for one in find_lessons(args.lessons) if one.number.isdigit()]
    if not lessons:
        raise LessonError("A site needs at least one numbered lesson.")
    _last_build(args.out)  # a refusal should come before the work
    if not all(map(find_spec, ["sphinx", "myst_parser", "furo", "pooch"])):
        raise LessonError("This needs the `site` extra: `uv run --extra site labkit site`.")
    from labkit.course.site.assembly import build_site

    with tempfile.TemporaryDirectory() as folder:
        publish(build_site(Path(folder), lessons, has_solutions=not args.no_solutions), args.out)
    print(f"The site is in {args.out}. To see it, run `python -m http.server` there.")
    if args.no_solutions:
        print("Its pages show no solutions, but any visitor can read them in _static/python-*.zip.")


def publish(built: Path, out: Path) -> None:
    """Copy a site to `out`, and remove what is left of the last one, which may be solutions."""
    old = _last_build(out)
    new = {path.relative_to(built).as_posix() for path in built.rglob("*") if path.is_file()}
    _list(out, old | new)  # so that an interrupted copy can be replaced too
    for name in new:
        write_whole(out / name, (built / name).read_bytes())
    for path in list(out.rglob("*")):
        if path.relative_to(out).as_posix() in old - new:
            path.unlink()
    _list(out, new)


def _last_build(out: Path) -> set[str]:
    if (out / LISTING).is_file():
        return set((out / LISTING).read_text(encoding="utf-8").splitlines())
    if out.exists() and (others := [one for one in out.iterdir() if one.name[0] != "."]):
        raise LessonError(
            f"{out} already holds {min(others).name}, and is not a site that labkit built. "
            "Give --out another folder."
        )
    return set()


def _list(out: Path, names: set[str]) -> None:
    write_whole(out / LISTING, "\n".join(sorted(names)).encode())
