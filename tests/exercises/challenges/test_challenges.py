"""A challenge gets one verdict, whether its host function is live, stored, or read from cells."""

from dataclasses import replace

import numpy as np
import pytest

import labkit as lk
from labkit import cuda
from labkit.devices.tracer import TRACER
from labkit.exercises import (
    ExerciseError,
    Medals,
    Notebook,
    Stage,
    Status,
    check_notebook,
    check_work,
    find_exercise,
)
from labkit.exercises.challenges.awards import with_award, with_predicted_award
from labkit.exercises.challenges.host import host_definition, launches_of
from labkit.exercises.reading.stored import record_of, work_in
from labkit.exercises.result import Award, Result
from labkit.gpu.compiler import has_compiler
from labkit.launching import using
from tests.exercises.challenges.work import (
    DECLARATION,
    KERNEL,
    ONE_LAUNCH,
    TWO_LAUNCHES,
    cells_for,
)

exec(DECLARATION, declared := {})
(TRIPLE,) = declared["EXERCISES"]

C_KERNEL = '''in_c = lk.cuda_c("""__global__ void k(const float* x, float* out, int n) {
    int i = blockIdx.x * 256 + threadIdx.x;
    if (i < n) out[i] = 3 * x[i];
}""")'''
RIGHT = {
    "one launch": ONE_LAUNCH,
    "scratch": TWO_LAUNCHES,
    "a loop over views": """\
for start in range(0, x.size, 300):
    part = x[start : start + 300].reshape(1, -1)[0]
    add[2, (256, 1)](part, part, 2, out.ravel()[start:][: part.size])""",
    "a choice": """\
(n,) = x.shape
threads = 1
while threads < n and not 200 < threads <= 256:
    threads *= 2
assert threads <= 256
add[blocks(n, threads), threads](x, x, 2, out)
cuda.synchronize()""",
    "recursion": """\
if x.size <= 256:
    add[1, 256](x, x, 2, out)
    return
half = x.size // 2
triple(x[:half], out[:half])
triple(x[half:], out[half:])""",
}
# The body of the host function, the mistake, and words of the result.
WRONG = [
    ("add[x.size // 256 + 1, 128](x, x, 2, out)", "edge", "n = 700"),
    ("add[x.size // 256, 256](x, x, 2, out)", "unsupported", "at least 1"),
    ("add[x.size / 1, 1](x, x, 2, out)", "unsupported", "divide with `//`"),
    ("add[x.size, 1](x, x, out)", "unsupported", "takes 4 arguments"),
    ("add(x, x, 2, out)", "unsupported", "needs [grid, block]"),
    ("add[x.size, 1](x, x, x[0], out)", "unsupported", "only a kernel can read"),
    ("out[:] = 3", "unsupported", "A kernel must fill"),
    ("np.multiply(x, 3, out)", "unsupported", "np.multiply"),
    ("x.copy_to_host()", "unsupported", "no .copy_to_host"),
    ("cuda.to_device(x)", "unsupported", "only device_array"),
    ("for i in range(x.size / 2):\n    n = 1", "unsupported", "range fails"),
    ("n = sum(range(10**12))", "unsupported", "range(10 ** 12)"),
    ("import os", "unsupported", "can only assign"),
    ("while True:\n    n = 1", "unsupported", "still running"),
    ("triple(x, out)", "unsupported", "nested"),
    ("while True:\n    add[1, 1](x, x, 2, out)", "unsupported", "at most 32 launches"),
    ("cuda.device_array((10**6, 10**6), float32)", "unsupported", "256 MB"),
    ("add[grid, 1](x, x, 2, out)", "unsupported", "grid is not defined"),
    ("n = x.size", "unwritten", "wholly unwritten"),
    ("add[x.size, 1](x, cuda.device_array_like(x), 2, out)", "wrong-values", "should be"),
    ("add[x.size, 1](cuda.device_array_like(x), x, 3, out)", "uninitialised", "starts at zero"),
    (f"{ONE_LAUNCH}\nadd[x.size, 1](x, x, 1, x)", "input-changed", "input x"),
    ("add[x.size, 1](x[1:], x, 2, out)", "out-of-bounds", "x["),
]


@pytest.fixture
def live(tmp_path):
    def live(cells):
        (path := tmp_path / "cells.py").write_text("\n".join(cells), encoding="utf-8")
        exec(compile(path.read_text(encoding="utf-8"), str(path), "exec"), names := {})
        return names["triple"]

    return live


def results_for(cells, live):
    host = host_definition(live(cells))
    stored = work_in(record_of("triple", host))
    read = check_notebook(TRIPLE, Notebook(cells))
    return check_work(TRIPLE, host), check_work(TRIPLE, stored), read


@pytest.mark.parametrize("way", RIGHT)
def test_right_work_passes_and_launches_what_python_would(way, live):
    cells = cells_for(RIGHT[way])
    for result in results_for(cells, live):
        assert result.passed, str(result)

    function, arrays, reports = live(cells), np.ones((2, 700), np.float32), []
    listed = launches_of(host_definition(function), [*arrays], np.zeros)
    if not lk.has_gpu():
        with TRACER.watched(reports.append):
            function(*map(cuda.to_device, arrays))
        assert [one.config[:2] for one in listed] == [one.config[:2] for one in reports]


@pytest.mark.parametrize("body, mistake, words", WRONG)
def test_wrong_work_is_told_why(body, mistake, words, live):
    for result in results_for(cells_for(body), live):
        assert (result.status, result.mistake) == (Status.FAILED, mistake), str(result)
        assert words in str(result)


@pytest.mark.skipif(not has_compiler(), reason="needs NVRTC")
def test_kernels_may_be_in_c(live):
    cells = cells_for("lk.launch(in_c)[blocks(x.size), 256](x, out, x.size)", C_KERNEL)
    assert all(results_for(cells, live))
    assert lk.check(TRIPLE, live(cells)).award.medal == "gold"
    wrong = [cell.replace("3 * x", "2 * x") for cell in cells]
    assert check_notebook(TRIPLE, Notebook([*cells, "lk.check(triple)", *wrong])).passed


def test_a_kernel_is_not_a_host_function(live):
    cells = [*cells_for("pass")[:-1], KERNEL.replace("def add", "def triple")]
    for result in lk.check(TRIPLE, live(cells)), check_notebook(TRIPLE, Notebook(cells)):
        assert result.mistake == "signature" and "no @cuda.jit" in str(result)


def test_a_kernel_needs_its_decorator(live):
    cells = [cell.replace("@cuda.jit\n", "") for cell in cells_for(ONE_LAUNCH)]
    for result in lk.check(TRIPLE, live(cells)), check_notebook(TRIPLE, Notebook(cells)):
        assert not result.passed and "@cuda.jit" in str(result), str(result)


def test_right_numbers_with_a_fault_earn_part_marks():
    cells = [cell.replace("i < out.size", "True") for cell in cells_for(ONE_LAUNCH)]
    assert check_notebook(TRIPLE, Notebook(cells)).stage is Stage.RIGHT_NUMBERS


@pytest.mark.parametrize("called", ["count_globally[n, 1]", "gold_histogram"])
def test_the_courses_solutions_earn_no_mark(called):
    cell = f"""from labkit.kernels.challenges.histogram import *
def histogram_challenge(values, counts):
    n = values.size
    {called}(values, counts)"""
    result = check_notebook(find_exercise("histogram_challenge"), Notebook([cell]))
    assert result.status is Status.FAILED


def timed(body, *others):
    result = check_notebook(TRIPLE, Notebook(cells_for(body, *others))).require()
    return with_predicted_award(result, result.work, 0)


def test_the_time_is_that_of_all_the_launches(live):
    with using(TRACER):
        one, two = (lk.check(TRIPLE, live(cells_for(body))) for body in (ONE_LAUNCH, TWO_LAUNCHES))
    assert (one.award.medal, two.award.medal) == ("gold", "silver")
    assert two.award.seconds == sum(estimate.seconds for estimate in two.award.estimates)
    assert "predicted for the NVIDIA H100" in str(two) and "For gold, cut" in str(two)


def test_with_no_compiler_the_time_is_rough_and_says_so(monkeypatch):
    for module in "exercises.kernel_check", "prediction.predict":
        monkeypatch.setattr(f"labkit.{module}.has_compiler", lambda: False)
    assert timed(TWO_LAUNCHES).summary == "passed, with silver by its roughly predicted time"


@pytest.mark.parametrize(
    "body, words",
    [
        ("add[1024, 256](x, x, 2, out)", "must cover any size"),
        (f"if x.size < 1000:\n    {ONE_LAUNCH}", "must cover any size"),
        ("add[1, x.size](x, x, 2, out)", "at most 1,024"),
        ("add[blocks(x.size), 256](x[:5000], x, 2, out)", "x["),
        (
            "kernel = add if x.size < 1000 else other\nkernel[x.size, 1](x, x, 2, out)",
            "none of the shapes",
        ),
    ],
)
def test_work_that_is_wrong_only_at_the_timed_size_passes_with_no_medal(body, words):
    result = timed(body, KERNEL.replace("def add", "def other").replace("+", "-"))
    assert result.passed and result.award is None and words in str(result), str(result)


@pytest.mark.parametrize(
    "kind, seconds, medal, advice",
    [
        ("measured", 1, "gold", ""),
        ("predicted", 0.85, "gold", ""),
        ("predicted", 1, "silver", "cut the time by 14%.\nIt is too close to call for gold"),
        ("roughly predicted", 0.85, "silver", "by 3%.\nIt is too close to call for gold"),
        ("roughly predicted", 1.5, "silver", "For gold, cut the time by 45%."),
        ("roughly predicted", 2.9, None, "too close to call for bronze"),
    ],
)
def test_a_predicted_time_earns_a_medal_only_with_some_to_spare(kind, seconds, medal, advice):
    passed = Result(TRIPLE, Status.PASSED, "passed")
    result = with_award(passed, Award(seconds, kind, "H100", Medals(3, 2, 1)))
    assert result.award.medal == medal and advice in result.details
    assert ("too close" in result.details) == ("too close" in advice)


def test_each_medal_includes_its_own_limit():
    earned = map(Medals(3, 2, 1).earned_by, [3.1, 3, 2.5, 2, 1, 0.1])
    assert [*earned] == [None, "bronze", "bronze", "silver", "gold", "gold"]


@pytest.mark.parametrize(
    "field", [{"medals": Medals(1, 2, 3)}, {"medals": 1}, {"card": "t4"}, {"solutions": [print]}]
)
def test_a_bad_declaration_is_refused(field):
    with pytest.raises(ExerciseError):
        replace(TRIPLE, **field)
