"""The course's solutions earn their medals by recorded and by predicted time, and run on a GPU."""

from dataclasses import replace

import pytest

import labkit as lk
from labkit import cuda
from labkit.cards import CARDS
from labkit.devices.tracer import TRACER
from labkit.exercises import Medals, check_work, exercises_of, find_exercise
from labkit.exercises.challenges.awards import with_predicted_award
from labkit.exercises.challenges.check import check_challenge
from labkit.exercises.challenges.host import host_definition
from labkit.kernels.matmul.registers_2d import patch_matmul
from labkit.language.config import blocks_for
from labkit.launching import using
from labkit.timing.recordings import recordings_of

SOLUTIONS = [
    pytest.param(challenge, medal, solution, id=solution.__name__)
    for challenge in exercises_of("19")
    for medal, solution in zip(Medals._fields, challenge.solutions, strict=True)
]
each_solution = pytest.mark.parametrize("challenge, medal, solution", SOLUTIONS)


def test_each_medal_is_set_a_little_above_its_solutions_recorded_time():
    recordings = recordings_of("challenges")
    for challenge in exercises_of("19"):
        times = recordings[CARDS[challenge.card].name].times(challenge.title)
        for medal, limit in challenge.medals._asdict().items():
            seconds = times[medal].median
            assert challenge.medals.earned_by(seconds) == medal, challenge.name
            assert limit < 2 * seconds, (challenge.name, medal)


@pytest.mark.heavy
@each_solution
@pytest.mark.parametrize("basis", ["compiled", "rough"])
def test_a_solution_earns_its_medal_by_prediction(challenge, medal, solution, basis, monkeypatch):
    if basis == "rough":
        monkeypatch.setattr("labkit.prediction.predict.has_compiler", lambda: False)
    with using(TRACER):
        result = lk.check(challenge, solution).require()
    assert result.award and result.award.medal == medal, str(result)


def by_patches(a, b, c):
    m, n = c.shape
    patch_matmul[(blocks_for(n, 128), blocks_for(m, 128)), (16, 16)](a, b, c)


@pytest.mark.heavy
def test_a_rough_time_just_inside_gold_gets_silver_as_the_compiled_code_does(monkeypatch):
    host = host_definition(by_patches)  # `lk.check` would refuse it for using the course's kernel
    passed = check_challenge(find_exercise("matmul_challenge"), host, seed=0).require()
    assert with_predicted_award(passed, host, seed=0).award.medal == "silver"
    monkeypatch.setattr("labkit.prediction.predict.has_compiler", lambda: False)
    result = with_predicted_award(passed, host, seed=0)
    assert result.award.seconds < result.award.medals.gold
    assert result.summary == "passed, with silver by its roughly predicted time"


@cuda.jit
def add_shifted(x, out, shift):
    i = cuda.grid(1)
    if i < x.size:
        out[i] = x[i] + (x[i - shift] if i >= shift else 0)


def scan_by_doubling(x, out):
    spare, other = cuda.device_array_like(x), cuda.device_array_like(x)
    shift = 1
    while 2 * shift < x.size:
        add_shifted[(x.size + 255) // 256, 256](x, spare, shift)
        x, spare, other, shift = spare, other, spare, 2 * shift
    add_shifted[(x.size + 255) // 256, 256](x, out, shift)


@pytest.mark.heavy
def test_a_textbook_scan_with_a_launch_for_each_doubling_is_not_too_slow_to_check():
    check_work(find_exercise("scan_challenge"), host_definition(scan_by_doubling)).require()


@pytest.mark.gpu
@each_solution
def test_a_solution_is_right_and_measured_on_a_gpu(challenge, medal, solution):
    result = lk.check(challenge, solution).require()
    assert result.award and result.award.kind == "measured", str(result)
    assert "Right on the GPU too" in str(result) and "measured now on" in str(result)


@pytest.mark.gpu
def test_on_another_card_the_solutions_set_the_medals():
    challenge = find_exercise("histogram_challenge")
    here = lk.check(challenge, challenge.solutions[1]).award.card
    other = next(name for name, card in CARDS.items() if card.name != here)
    moved = replace(challenge, card=other)
    award = lk.check(moved, challenge.solutions[1]).award
    assert award.kind == "measured" and award.medals != challenge.medals

    result = lk.check(replace(moved, solutions=()), challenge.solutions[1])
    assert result.award.kind == "predicted" and "measured now on" in result.notes[-1]
