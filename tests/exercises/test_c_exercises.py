"""A lecturer's exercise in CUDA C: checked in a notebook, stored, and graded."""

import csv
import json

import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from traitlets.config import Config

import labkit as lk
from labkit.cli import main
from labkit.course.grading.errors import NotGraded
from labkit.course.grading.workers import Limits, Worker
from labkit.exercises import (
    KernelExercise,
    Notebook,
    Output,
    Requirement,
    Status,
    check_notebook,
    check_work,
    find_exercise,
)
from labkit.exercises.catalogue import add_exercises
from labkit.gpu.c.magic import install
from tests.tracer.c_kernels import needs_nvrtc
from tests.tracer.kernels import define

pytestmark = needs_nvrtc

BODY = "if (i < n) y[i] = F[0] * x[i] + F[1];"
CELL = f"""%%cuda_c
__constant__ float F[2];
__global__ void affine(const float *x, float *y, int n) {{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    {BODY}
}}"""
SKELETON = CELL.replace(BODY, "// YOUR CODE HERE")
EXERCISES = f"""
from labkit.exercises import Budget, KernelExercise, Output, covering

EXERCISES = [
    KernelExercise(
        name="affine",
        title="A line",
        language="c",
        skeleton={SKELETON!r},
        sizes=[{{"n": 5}}, {{"n": 100}}],
        arguments=lambda n, draw: {{"x": draw(n), "y": Output(n), "n": n, "F": draw(2)}},
        constants=["F"],
        spec=lambda x, F: F[0] * x + F[1],
        launch=lambda n: covering(n, 32),
        budgets=[Budget("float64_flops", 0, "Which number is a double?")],
    )
]
"""


@pytest.fixture(autouse=True)
def lab(tmp_path, monkeypatch):
    monkeypatch.setattr("labkit.exercises.catalogue._added", {})
    monkeypatch.setattr("labkit.exercises.storing._passed", {})
    monkeypatch.setattr("labkit.exercises.checker.remember", lambda result: None)
    (tmp_path / "lab.py").write_text(EXERCISES, encoding="utf-8")
    add_exercises(tmp_path / "lab.py")


def notebook(*cells):
    cells = [{"cell_type": "code", "source": x} if isinstance(x, str) else x for x in cells]
    return json.dumps({"cells": cells}).encode()


def graded(*cells):
    return check_notebook(find_exercise("affine"), Notebook.from_json(notebook(*cells)))


@pytest.mark.parametrize(
    ("old", "new", "mistake", "words"),
    [
        ("", "", None, "no fault"),
        ("if (i < n)", "", "out-of-bounds", "line 5"),
        ("F[0] * x[i]", "F[0] * 0.1 * 10 * x[i]", "over-budget", "line 5"),
        ("const float", "const double", "unsupported", "needs an array of float64"),
        (", int n", ", int n, int m", "signature", "must take (x, y, n)"),
        ("F[1];", "F[1]", "unreadable", 'expected a ";"'),
    ],
)
def test_a_cell_is_graded_without_being_run(old, new, mistake, words):
    result = graded(CELL.replace(old, new))
    assert result.mistake == mistake
    assert words in f"{result.summary} {result.details}"


def test_the_skeleton_is_not_attempted():
    assert graded(SKELETON.replace("int i", "/* mine */ int  i")).status is Status.NOT_ATTEMPTED


def test_a_call_of_cuda_c_is_read_too():
    assert graded(f"SOURCE = {CELL.removeprefix('%%cuda_c')!r}\naffine = lk.cuda_c(SOURCE)").passed


def test_the_language_must_be_the_exercises():
    assert "in CUDA C" in lk.check(define("def affine(x, y, n):\n    y[0] = n")).summary
    kernel = lk.cuda_c("__global__ void reverse_blocks(float *x, float *out) { *out = *x; }")
    assert "in Python" in lk.check(kernel).summary


def test_a_check_in_a_notebook_stores_the_kernel():
    shell = InteractiveShell.instance(config=Config(HistoryManager={"hist_file": ":memory:"}))
    try:
        install(shell)
        with capture_output() as captured:
            for cell in (CELL, "import labkit as lk\nresult = lk.check(affine)"):
                shell.run_cell(cell).raise_error()
        assert shell.user_ns["result"].passed
        assert not shell.user_ns["affine"].variables["F"].any()
    finally:
        InteractiveShell.clear_instance()
    outputs = [{"data": output.data} for output in captured.outputs]
    assert graded({"cell_type": "code", "source": "", "outputs": outputs}).passed


@pytest.mark.heavy
def test_grading_shows_nothing_of_the_lecturers_files(tmp_path):
    (secret := tmp_path / "answers.h").write_text("the_secret_word", encoding="utf-8")
    (folder := tmp_path / "class").mkdir()
    (folder / "right.ipynb").write_bytes(notebook(CELL))
    for name, line in ("include", f'#include "{secret}"'), ("line", f'#line 1 "{secret}"\nint'):
        (folder / f"{name}.ipynb").write_bytes(notebook(CELL.replace(BODY, f"\n{line}\n")))
    out = tmp_path / "out"
    options = ["--exercises", str(tmp_path / "lab.py"), "--jobs", "1", "--out", str(out)]
    assert main(["grade", str(folder), *options]) == 0
    with (out / "marks.csv").open(encoding="utf-8-sig") as file:
        marks = {row["student"]: row["affine"] for row in csv.DictReader(file)}
    assert marks == {"right": "1", "include": "0", "line": "0"}
    assert not any(b"secret_word" in path.read_bytes() for path in out.rglob("*.*"))


@pytest.mark.heavy
def test_compiling_falls_under_the_limits_of_grading():
    doubling = "".join(f"#define A{n + 1} A{n} A{n}\n" for n in range(40))
    source = f"#define A0 *x += *x;\n{doubling}__global__ void k(float *x) {{ A40 }}"
    worker = Worker(Limits(processor_seconds=4, more_bytes=2**28))
    try:
        with pytest.raises(NotGraded, match="it took over"):
            worker.call(lk.cuda_c, source)
    finally:
        worker.close()


@pytest.mark.parametrize(
    ("count", "use"),
    [
        ("shuffles", "__shfl_xor_sync(~0u, x[t], 1)"),
        ("shared_bytes_exchanged", "(cells[t] = x[t], __syncthreads(), cells[t ^ 1])"),
    ],
)
def test_a_requirement_is_met_only_by_what_the_result_depends_on(count, use):
    exercise = KernelExercise(
        name="swap",
        title="Swap neighbours",
        language="c",
        sizes=[{"n": 32}],
        arguments=lambda n, draw: {"x": draw(n), "y": Output(n)},
        spec=lambda x: x.reshape(-1, 2)[:, ::-1].ravel(),
        launch=lambda n: (1, n),
        requirements=[Requirement(count, 1, "")],
    )
    head = "__global__ void swap(float *x, float *y) { __shared__ volatile float cells[32];"
    honest, token = (
        check_work(exercise, lk.cuda_c(f"{head} int t = threadIdx.x; {body} }}"))
        for body in (f"y[t] = {use};", f"y[t] = x[t ^ 1] + 0 * {use};")
    )
    assert honest.passed, str(honest)
    assert token.mistake == "requirement" and "depends on 0 of them" in token.details, str(token)
