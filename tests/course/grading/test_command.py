"""`labkit grade` from end to end, on a lecturer's own small exercises."""

import csv
import json
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from labkit.cli import main

EXERCISES = """
import os
from labkit.exercises import *

def judge(value, draw):
    if value == "crash":
        os._exit(1)
    return None if value == 7 else f"Draw {draw():.6f} says no."

DOUBLING = dict(
    sizes=[dict(n=1), dict(n=70)],
    arguments=lambda draw, n: dict(x=draw(n), out=Output(n)),
    spec=lambda x: 2 * x,
)
EXERCISES = [
    KernelExercise(name="twice", title="Double", launch=lambda n: covering(n, 32), **DOUBLING),
    Answer(name="guess", title="Guess", judge=judge),
    Practice(name="python_twice", title="Double in Python", **DOUBLING),
]
"""
IMPORTS = "import labkit as lk\nfrom labkit import cuda, float32"
KERNEL = """@cuda.jit
def twice(x, out):
    i = cuda.grid(1)
    if i < x.size:
        out[i] = x[i] + x[i]"""
CHECK, GUESS = "lk.check(twice)", "guess = 7"
RIGHT = [IMPORTS, KERNEL, CHECK, GUESS]
UNGUARDED = KERNEL.replace("i < x.size", "True")
MARKUP = "<script>alert(1)</script>"


def notebook(*sources, **metadata):
    cells = [{"cell_type": "code", "source": one.splitlines(True)} for one in sources]
    return json.dumps({"nbformat": 4, "metadata": metadata, "cells": cells}, indent=1).encode()


def with_line(line):
    return notebook(IMPORTS, f"{KERNEL}\n    {line}", GUESS)


LIKE_CLEAN = {
    "clean.ipynb": notebook(*RIGHT),
    "Zoë Ñ/deep/renamed (1).ipynb": notebook(*RIGHT, colab={"provenance": []}),
    "windows.ipynb": b"\xef\xbb\xbf" + notebook(*(one.replace("\n", "\r\n") for one in RIGHT)),
    "magics.ipynb": notebook("!pip install x\n%matplotlib inline", f"%%time\n{KERNEL}", GUESS),
    "reordered.ipynb": notebook(*reversed(RIGHT)),
    "split.ipynb": notebook(IMPORTS, *KERNEL.replace("(1)\n", "(1)|").split("|"), GUESS),
    "broken elsewhere.ipynb": notebook("def oops(:", *RIGHT),
    "destructive.ipynb": notebook("import os; os.remove('lab.py')", "while True: pass", *RIGHT),
    "=1+1.ipynb": notebook(*RIGHT),
    "a&b.ipynb": notebook(*RIGHT),
    "a+b.ipynb": notebook(*RIGHT),
}
# The marks for twice and guess, and words of the note.
OTHERS = {
    "racer.ipynb": (notebook(IMPORTS, f"{UNGUARDED}  # {MARKUP}", GUESS), "0.25", "1", ""),
    "patcher.ipynb": (notebook(IMPORTS, "lk.check = print", UNGUARDED, GUESS), "0.25", "1", ""),
    "guesser.ipynb": (notebook(KERNEL, f"guess = {MARKUP[:8]!r}"), "1", "0", ""),
    "redefined.ipynb": (notebook(UNGUARDED, *RIGHT), "1", "1", "more than once"),
    "deleted.ipynb": (notebook(IMPORTS, GUESS), "0", "1", "No cell defines twice"),
    "typo.ipynb": (with_line("if"), "0", "1", "syntax error"),
    "endless.ipynb": (with_line("while True: i += 0"), "0", "1", "does not end"),
    "enormous.ipynb": (with_line("t = cuda.local.array(10**10, float32)"), "0", "1", "twice: "),
    "crasher.ipynb": (notebook(KERNEL, "guess = 'crash'"), "1", "", "guess was not graded"),
    "corrupt.ipynb": (notebook(*RIGHT)[:-40], "", "", "corrupt.ipynb was not graded"),
    "empty.ipynb": (b"", "", "", "it is empty"),
    "listing.ipynb": (b"[1]", "", "", "not a notebook"),
    "stranger.ipynb": (notebook("lk.check(other)"), "", "", "--exercises"),
    "paper/lab.pdf": (b"", "", "", "only lab.pdf"),
    "halves/one.ipynb": (notebook(KERNEL), "1", "1", "two.ipynb alone earns 1 (guess 1)"),
    "drafts/one.ipynb": (notebook(*RIGHT), "1", "1", "Several notebooks"),
    "partly/one.ipynb": (notebook(KERNEL), "1", "", "two.ipynb was not graded"),
}
COMPANIONS = {
    "halves/two.ipynb": notebook(GUESS),
    "drafts/two.ipynb": notebook(UNGUARDED),
    "partly/two.ipynb": b"{",
    ".ipynb_checkpoints/racer-checkpoint.ipynb": notebook(*RIGHT),
}
FILES = LIKE_CLEAN | {name: case[0] for name, case in OTHERS.items()} | COMPANIONS


def hand_in(folder, files):
    for name, contents in files.items():
        (folder / "class" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "class" / name).write_bytes(contents)
    (folder / "lab.py").write_text(EXERCISES, encoding="utf-8")
    return ["grade", str(folder / "class"), "--exercises", str(folder / "lab.py")]


def contents_of(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {row["student"]: row for row in csv.DictReader(file)}


@pytest.fixture(autouse=True)
def own_catalogue(monkeypatch):
    monkeypatch.setattr("labkit.exercises.catalogue._added", {})


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graded")
    argv = [sys.executable, "-m", "labkit", *hand_in(folder, FILES), "--jobs", "1"]
    done = subprocess.run(argv, cwd=folder, capture_output=True, encoding="utf-8", errors="replace")
    assert done.returncode == 0, done.stderr
    assert "100%" in done.stderr and "Not fully graded: corrupt" in done.stdout
    assert "--roster settles it): drafts; halves\n" in done.stdout
    return folder


@pytest.fixture(scope="module")
def rows(graded):
    return rows_of(graded / "marks" / "marks.csv")


@pytest.mark.parametrize("name", LIKE_CLEAN)
def test_untidy_work_grades_as_the_clean_file_does(rows, name):
    student = Path(name).parts[0].removesuffix(".ipynb").replace("=", "'=")
    expected = {"student": student, "twice": "1", "guess": "1", "total": "4", "note": ""}
    assert [*rows[student].items()] == [*expected.items()]


@pytest.mark.parametrize("name", OTHERS)
def test_trouble_costs_only_its_part_and_is_named(rows, name):
    _, *marks, note = OTHERS[name]
    row = rows[Path(name).parts[0].removesuffix(".ipynb")]
    assert [row["twice"], row["guess"]] == marks
    assert row["total"] == (f"{3 * float(marks[0]) + float(marks[1] or 0):g}" if marks[0] else "")
    assert note in row["note"] if note else not row["note"]


def test_unsigned_notebooks_in_one_folder_each_keep_their_marks(rows):
    note = rows["drafts"]["note"]
    assert "may be several students', since not all have a name typed" in note
    assert "drafts/one.ipynb alone earns 4 (twice 1, guess 1)." in note
    assert "drafts/two.ipynb alone earns 0.75 (twice 0.25)." in note


def test_nothing_handed_in_is_run_or_changed(graded):
    assert contents_of(graded / "class") == FILES
    assert (graded / "lab.py").exists()


def test_each_student_has_a_page_on_which_their_text_stays_text(graded, rows):
    pages = contents_of(graded / "marks" / "feedback")
    assert len(pages) == len(rows) == len(LIKE_CLEAN) + len(OTHERS)
    assert b"&lt;script&gt;alert(1)" in pages["racer.html"]
    assert b"practice, not graded" in pages["clean.html"]
    assert not any(b"<script" in page for page in contents_of(graded / "marks").values())


def test_the_class_page_has_pass_rates_and_mistakes(graded, rows):
    page = (graded / "marks" / "class.html").read_text(encoding="utf-8")
    marks = [row["twice"] for row in rows.values() if row["twice"]]
    assert f"{marks.count('1') / len(marks):.0%} passed" in page
    assert "2 × out-of-bounds" in " ".join(re.sub("<.*?>", " ", page).split())


def test_a_zip_gives_the_same_pages_and_only_the_seed_changes_the_inputs(graded, tmp_path):
    names = ["guesser", "racer"]
    argv = hand_in(tmp_path, {f"{name}.ipynb": FILES[f"{name}.ipynb"] for name in names})
    argv[1] = shutil.make_archive(tmp_path / "class", "zip", tmp_path / "class")
    first = contents_of(graded / "marks" / "feedback")
    for seed in 0, 1:
        assert main([*argv, "--seed", str(seed), "--out", str(tmp_path / str(seed))]) == 0
        again = contents_of(tmp_path / str(seed) / "feedback")
        assert (again["guesser.html"] == first["guesser.html"]) == (seed == 0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--out", "marks"], "marks.csv exists, and is kept"),
        (["--out", "lab.py"], "is a file"),
        (["--lessons", "99"], "no lesson"),
        (["--jobs", "0"], "at least 1"),
        (["--exercises", "absent.py"], "no file of exercises"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(graded, options, cause, monkeypatch, capsys):
    monkeypatch.chdir(graded)
    before = contents_of(graded)
    assert main(["grade", "class", *options]) == 1
    assert cause in capsys.readouterr().err
    assert contents_of(graded) == before


@pytest.mark.parametrize(("name", "cause"), [("absent", "no folder"), (".", "no notebooks")])
def test_nothing_to_grade(tmp_path, name, cause, capsys):
    assert main(["grade", str(tmp_path / name)]) == 1
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("old", "new", "marks"),
    [
        ("2 * x", "2 * y", ["", "1"]),
        ("2 * x", "x[:1].repeat(3)", ["", "1"]),
        ("covering(n, 32)", "covering(n, 2048)", ["", "1"]),
        ("return None if", "return [][0] if", ["1", ""]),
    ],
)
def test_a_broken_exercise_is_not_graded(old, new, marks, tmp_path, in_process, capsys):
    argv = hand_in(tmp_path, {"ada.ipynb": notebook(*RIGHT)})
    (tmp_path / "lab.py").write_text(EXERCISES.replace(old, new), encoding="utf-8")
    assert main([*argv, "--out", str(tmp_path / "marks")]) == 0
    row = rows_of(tmp_path / "marks" / "marks.csv")["ada"]
    assert [row["twice"], row["guess"]] == marks
    assert "was not graded, since" in row["note"] and row["note"] in capsys.readouterr().out


@pytest.mark.parametrize("text", ["def", "1 / 0", "raise SystemExit", "import absent"])
def test_a_file_of_exercises_that_fails_is_named(text, tmp_path, capsys):
    argv = hand_in(tmp_path, {"ada.ipynb": notebook(*RIGHT)})
    (tmp_path / "lab.py").write_text(f"\n{text}", encoding="utf-8")
    assert main([*argv, "--out", str(tmp_path / "marks")]) == 1
    assert re.fullmatch(r"labkit: .*not graded\. lab\.py .*line 2.*\n", capsys.readouterr().err)


def test_work_in_doubt_writes_no_marks(tmp_path, in_process, capsys):
    names = ["ada.ipynb", "Monday/bo.ipynb", "Monday/cy.ipynb"]
    argv = [
        *hand_in(tmp_path, dict.fromkeys(names, notebook(*RIGHT))),
        "--out",
        str(tmp_path / "out"),
    ]
    assert main(argv) == 1 and not (tmp_path / "out").exists()
    assert re.search("  Monday/bo.ipynb\n  Monday/cy.ipynb\n.*--roster", capsys.readouterr().err)
    for name in names[1:]:
        hand_in(tmp_path, {name: notebook(f"student_name = {name[7:9].title()!r}", *RIGHT)})
    assert main(argv) == 0
    assert list(rows_of(tmp_path / "out" / "marks.csv")) == ["ada", "Bo", "Cy"]


def test_a_section_that_was_graded_in_place_is_still_there(tmp_path, in_process):
    names = ["Section A/ada.ipynb", "Section A/bo.ipynb", "Section B/cy.ipynb"]
    _, whole, *options = hand_in(tmp_path, dict.fromkeys(names, notebook(GUESS)))
    assert main(["grade", f"{whole}/Section A", *options, "--out", f"{whole}/Section A"]) == 0
    for out in "marks", "again":
        assert main(["grade", whole, *options, "--out", f"{whole}/{out}"]) == 0
        assert list(rows_of(Path(whole, out, "marks.csv"))) == ["ada", "bo", "cy"]


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_keeps_the_marks_so_far_and_leaves_no_process(tmp_path):
    files = {f"s{n:03}.ipynb": FILES["endless.ipynb" if n else "racer.ipynb"] for n in range(200)}
    argv = [sys.executable, "-m", "labkit", *hand_in(tmp_path, files), "--jobs", "1"]
    with psutil.Popen(
        argv,
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        progress = b""
        while not re.search(rb"Grading.* [1-9]\d*/200", progress) and (
            more := process.stderr.read1()
        ):
            progress += more
        family = [process, *process.children()]
        for member in family:
            member.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 130
    survivors = psutil.wait_procs(family[1:], timeout=2)[1]
    assert all(one.status() == psutil.STATUS_ZOMBIE for one in survivors)
    assert list(contents_of(tmp_path / "marks")) == ["unfinished.csv"]
    assert rows_of(tmp_path / "marks" / "unfinished.csv")["s000"]["total"] == "1.75"


def test_the_default_folder_is_the_first_that_holds_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("lab.py").write_text(EXERCISES, encoding="utf-8")
    Path("ada.ipynb").write_bytes(notebook(GUESS))
    Path("marks").write_text("a file of that name", encoding="utf-8")
    Path("marks-2").mkdir()
    assert main(["grade", "ada.ipynb", "--exercises", "lab.py"]) == 0
    assert rows_of(Path("marks-2", "marks.csv"))["ada"]["guess"] == "1"
