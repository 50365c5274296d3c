"""A recording as text, each time beside the best library call's."""

from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

from labkit.timing.launches import UNCHECKED
from labkit.timing.results import Recording, TrialResult
from labkit.timing.suite import Problem
from labkit.timing.units import format_count, format_number, format_seconds

_HEADINGS = ("time", "spread", "vs library", "arithmetic", "traffic", "error")
_MANY = 20  # problems; too many to take in without a summary


class _Row(NamedTuple):
    name: str
    figures: tuple[str, ...] = ()  # under the headings
    remark: str = ""


def table(recording: Recording) -> str:
    rows = []
    for problem in recording.problems:
        if results := [one for one in recording.results if one.problem == problem.label]:
            rows += [_Row(problem.label), *(_row(recording, problem, one) for one in results)]
    # A column with nothing in it has no width, and is left out.
    columns = zip(_HEADINGS, *(row.figures for row in rows if row.figures), strict=True)
    widths = [max(map(len, column)) * any(column[1:]) for column in columns]
    name_width = max((len(row.name) for row in rows), default=0)

    lines = [f"{recording.suite}: {recording.title}", recording.provenance]
    for name, figures, remark in [_Row("", _HEADINGS), *rows]:
        cells = [cell.rjust(width) for cell, width in zip(figures, widths, strict=False) if width]
        lines.append("  ".join([name.ljust(name_width), *cells, remark]).rstrip())
    return "\n".join([*lines, *_summary(recording)])


def _summary(recording: Recording) -> Iterator[str]:
    for entrant in recording.contenders:
        if not entrant.library and len(found := recording.speed_ups(entrant.name)) >= _MANY:
            worst = min(found, key=found.__getitem__)
            yield (
                f"{entrant.label} vs library, over {len(found)} problems: "
                f"median {median(found.values()):.2f}×, worst {found[worst]:.2f}× at {worst}"
            )


def _row(recording: Recording, problem: Problem, result: TrialResult) -> _Row:
    entrant = recording.entrant(result.contender)
    name = f"  {entrant.label}"
    if result.failure:
        return _Row(name, remark=result.failure)
    rival = recording.best_library(problem.label, entrant.clock)
    notes = [result.path, "wall clock" if entrant.clock == "wall" else ""]
    notes += ["its launches cannot be checked later"] * (result.launches == UNCHECKED)
    notes += [f"{key} {format_number(value)}" for key, value in result.extras.items()]
    figures = (
        format_seconds(result.median),
        f"{result.spread / result.median:.1%}" if result.samples > 1 else "1 run",
        f"{format_number(rival.median / result.median)}×" if rival else "",
        format_count(problem.flops / result.median, "FLOP/s") if problem.flops else "",
        format_count(problem.least_bytes / result.median, "B/s") if problem.least_bytes else "",
        "" if result.error is None else f"{result.error:.1e}",
    )
    return _Row(name, figures, "; ".join(filter(None, notes)))
