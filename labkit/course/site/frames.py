"""Draw a widget at several positions of its main control, for a page to show with no Python.

Only the widget's cell and those that it depends on are run.
"""

import io
import os
import sys
import warnings
from collections.abc import Collection, Sequence
from contextlib import redirect_stdout
from typing import Any, NamedTuple

import ipywidgets
import numpy as np

from labkit.course.site.browser.cells import run_cell
from labkit.course.site.flow import needs_of
from labkit.views.explorer import Explorer
from labkit.views.pictures import Picture

MOST_FRAMES = 6
MOST_CHOICES = 8  # of a menu, where one that is left out cannot be guessed from its neighbours


class Frames(NamedTuple):
    control: str
    pictures: dict[str, Picture]  # by the control's label
    start: str
    others: str  # where the other controls stand


def frames_of(lesson: str, cells: Sequence[str], widgets: Collection[int]) -> dict[int, Frames]:
    """The frames of the cells at the places in `widgets`. Call it in a process of its own."""
    os.environ["LABKIT_DEVICE"] = "cpu"
    needs = needs_of(cells)
    names: dict[str, Any] = {"__name__": "__main__"}
    found = {}
    for place in sorted(set(widgets).union(*(needs[place] for place in widgets))):
        try:
            with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
                shown = run_cell(cells[place], names)
                if place in widgets and isinstance(shown, Explorer):
                    found[place] = _drawn(shown)
        except Exception as error:  # a cell may need IPython, and its widget is then a still
            cause = f"{type(error).__name__}: {error}"
            print(f"labkit: {lesson}, code cell {place + 1}, is left out: {cause}", file=sys.stderr)
    return found


def _drawn(explorer: Explorer) -> Frames:
    movable = {name: one for name, one in explorer.widgets.items() if not one.disabled}
    # A slider that steps through time tells the story. Failing that, the first slider does.
    name = max(
        movable,
        key=lambda one: (one == "step", isinstance(movable[one], ipywidgets.SelectionSlider)),
    )
    main = movable.pop(name)
    others = ", ".join(f"{one.description} = {one.value}" for one in movable.values())
    labels, start, values = main.options, main.index, explorer.values
    most = MOST_CHOICES if isinstance(main, ipywidgets.Dropdown) else MOST_FRAMES
    spread = np.linspace(0, len(labels) - 1, most).round().astype(int)
    spread[np.abs(spread - start).argmin()] = start
    pictures = {}
    for index in sorted(set(spread)):
        explorer.set(**values)  # a move may have pushed another control
        pictures[labels[index]] = explorer.set(**{name: labels[index]})
    return Frames(main.description, pictures, labels[start], others)
