"""The parts of the site that need no browser, no download and no Sphinx."""

from argparse import Namespace

import pytest

from labkit.course.site import command
from labkit.course.site.browser.playground import play
from labkit.course.site.flow import needs_of
from labkit.course.site.frames import frames_of
from labkit.course.site.markup import fenced, relinked
from labkit.exercises import exercises_of
from labkit.host.takeover import numba_taken_over
from labkit.sources.lessons import LessonError


def test_a_link_leads_to_its_page_or_becomes_text():
    text = "[a](../notebooks/05_c.ipynb#b), [b](06_t.ipynb), [c](start_here.ipynb), k[1, 2](a.T)"
    assert relinked(text, {"05_c", "index"}) == "[a](05_c.md#b), b, [c](index.md), k[1, 2](a.T)"


def test_code_cannot_close_its_own_fence():
    assert fenced("python", "```") == "````python\n```\n````\n\n"


def test_a_cell_needs_the_latest_cells_that_set_its_names():
    cells = ["x = 1", "x = 2", "def f():\n    return x", "%%gpu\nf = 0", "f()"]
    assert needs_of(cells)[-1] == {1, 2}


def test_the_medals_widget_has_a_picture_for_every_challenge(monkeypatch):
    monkeypatch.setenv("LABKIT_DEVICE", "cpu")  # so that it is put back
    cells = ["from labkit.views.lessons.lesson_19 import medals", "medals()"]
    pictures = frames_of("19", cells, [1])[1].pictures
    assert [*pictures] == [one.title for one in exercises_of("19")]


def test_a_folder_of_other_files_is_refused(tmp_path):
    (tmp_path / "index.html").write_text("mine", encoding="utf-8")
    with pytest.raises(LessonError, match=r"already holds index\.html"):
        command.run(Namespace(lessons=["00"], out=tmp_path, no_solutions=False))


def test_a_new_build_removes_the_last_one_and_nothing_else(tmp_path):
    out = tmp_path / "out"
    for name in ("solution.html", "class.html"):
        (built := tmp_path / name).mkdir()
        (built / name).touch()
        command.publish(built, out)
        (out / "CNAME").touch()
    assert {path.name for path in out.iterdir()} == {command.LISTING, "CNAME", "class.html"}


@pytest.mark.parametrize(
    ("program", "said"),
    [
        ("print('<b>')", "&lt;b&gt;"),
        ("x = 1", "No kernel was launched"),
        ("x = (", "SyntaxError"),
        ("@cuda.jit\ndef k(x):\n    x[cuda.grid(1) + 1] = 0", "out of bounds"),
        ("@cuda.jit\ndef k(x, total):\n    cuda.atomic.add(total, 0, x[0])", "no faults"),
        ("@cuda.jit\ndef k(a, s):\n    x, y = cuda.grid(2)\n    a[y, x] *= s", "predicted"),
    ],
)
def test_the_playground_says_what_happened(program, said):
    with numba_taken_over():
        assert said in [*play(program)][-1]["html"]
