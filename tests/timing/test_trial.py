import numpy as np
import pytest

from labkit.timing.live import LiveRun
from labkit.timing.suite import Contender, Problem, Source, Suite
from labkit.timing.trial import Trials

PROBLEM = Problem("ten", {"n": 10}, flops=10, least_bytes=80)


def trial(*runs, problem=PROBLEM, **options):
    suite = Suite(
        "Doubling",
        [problem],
        [Contender(str(i), "", run, **options) for i, run in enumerate(runs)],
        lambda source, n: (source.normal(n), source.output(n)),
        lambda x, out: 2 * x.astype(np.float64),
        on_gpu=False,
    )
    return list(map(Trials(suite, problem, budget=0.001).run, suite.contenders))


def double(x, out):
    np.multiply(x, 2, out=out)


def test_an_answer_is_returned_or_left_in_the_last_input():
    returned, left = trial(lambda x, out: x * 2.00002, double)
    assert returned.error == pytest.approx(1e-5, rel=0.05) and left.error == 0
    assert returned.median > 0 and not returned.failure


def test_a_long_answer_is_compared_in_pieces(monkeypatch):
    def wrong_at_the_end(x, out):
        return 2 * x + 1e-5 * (np.arange(10) == 9)

    (whole,) = trial(wrong_at_the_end)
    monkeypatch.setattr("labkit.timing.trial.COMPARED_AT_ONCE", 3)
    (pieces,) = trial(wrong_at_the_end)
    assert pieces.error == pytest.approx(whole.error) and whole.error > 0


def test_nobody_inherits_an_answer_or_spoilt_input():
    results = trial(double, lambda x, out: None, lambda x, out: x.fill(0), double)
    assert [one.failure[:12] for one in results] == ["", "wrong answer", "wrong answer", ""]
    assert results[1].median == 0


def test_errors_become_rows():
    raised, starved = trial(lambda x, out: 1 / 0, lambda x, out: np.empty(2**60, np.uint8))
    assert raised.failure == "ZeroDivisionError: division by zero"
    assert starved.failure == "skipped: ran out of memory"


def test_a_rival_from_a_missing_library_is_skipped():
    (result,) = trial(lambda *_: __import__("no_such_library"))
    assert result.failure == "skipped: no_such_library is not installed"


def test_a_size_that_cannot_fit_is_never_allocated():
    (result,) = trial(double, problem=Problem("vast", {"n": None}, memory=1e15))
    assert result.failure.startswith("skipped: needs 1 PB of memory")


def test_path_extras_and_own_clock_are_kept():
    (result,) = trial(lambda *_: 7.0, clock="own", path=lambda *_: "p", extras=lambda *_: {"MB": 3})
    assert (result.median, result.path, result.extras) == (7.0, "p", {"MB": 3})


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.complex64, np.complex128])
def test_inputs_are_seeded_and_of_the_type_asked_for(dtype):
    first, again = (Source(np).normal(30, 20, dtype=dtype) for _ in range(2))
    assert (first.shape, first.dtype) == ((30, 20), dtype) and (first == again).all()
    assert first.imag.any() == (first.dtype.kind == "c")


def test_a_label_is_used_once():
    with pytest.raises(ValueError, match="'ten' twice"):
        Suite("", [PROBLEM, PROBLEM], [])


def test_a_live_run_leaves_out_what_is_slow_or_large_and_repeats_nothing():
    problems = [Problem(str(n), {"n": n}, flops=n, sweep="n", x=n) for n in (1, 10, 100)]
    problems.append(Problem("vast", {"n": 1}, flops=1, sweep="n", memory=5e9))
    slow = Contender("slow", "", lambda n: 0.03 * n, clock="own")
    run = LiveRun("", Suite("", problems, [slow], lambda source, n: (n,), on_gpu=False))
    for _ in range(2):
        run.time(problems, ["slow"])
    assert [one.problem for one in run.recording.results] == ["1", "10"]
