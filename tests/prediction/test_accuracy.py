"""Predicted times against those recorded on real cards, for kernels that the model never saw."""

import re
from pathlib import Path

import pytest

from labkit.exercises.result import MARGINS
from labkit.gpu.compiler import has_compiler
from labkit.prediction.estimate import LIKELY_FACTOR
from tests.prediction.accuracy import CARDS, cases_of, limits_by_nsight, row_of, score_of
from tests.prediction.launches import FIT, HELD_OUT, LADDER
from tests.prediction.recordings import nsight_counters

PAGE, CHALLENGES = (
    (Path(__file__).parents[2] / "docs" / name).read_text(encoding="utf-8")
    for name in ("prediction.md", "challenges.md")
)
needs_compiler = pytest.mark.skipif(not has_compiler(), reason="needs numba-cuda")


def figures_in(row):
    return [float(number) for number in re.findall(r"(?<![H\d])\d+(?:\.\d+)?", row)]


def assert_documented(basis, card, score):
    row = row_of(basis, card, score)
    (printed,) = re.findall(rf"^\| {basis} \| {card.upper()} \|.*", PAGE, re.M)
    assert figures_in(printed) == pytest.approx(figures_in(row), rel=0.05), row


def assert_margin_documented(kind, words, cases):
    covered = [case.measured <= MARGINS[kind] * case.times().seconds for case in cases]
    (printed,) = re.findall(rf"(\d+)% from {words}", CHALLENGES)
    assert 100 * sum(covered) / len(covered) == pytest.approx(int(printed), abs=3)


@pytest.mark.heavy
@needs_compiler
def test_from_compiled_code():
    by_card = cases_of(HELD_OUT)
    for card, cases in by_card.items():
        score = score_of(cases)
        assert score.median_error <= 0.12 and score.within(1.5) >= 0.9
        assert score.factors.max() <= 2.5 and score.ordered >= 0.95
        assert score.within(LIKELY_FACTOR["PTX"]) >= 0.88
        assert_documented("Compiled code", card, score)
    assert_margin_documented("predicted", "compiled code", by_card["h100"])


@pytest.mark.heavy
def test_from_the_source_alone():
    by_card = cases_of(HELD_OUT, rough=True)
    for card, cases in by_card.items():
        score = score_of(cases)
        assert score.median_error <= 0.3 and score.within(1.5) >= 0.75 and score.ordered >= 0.9
        assert score.within(LIKELY_FACTOR["source"]) >= 0.88
        assert_documented("Source alone", card, score)
    assert_margin_documented("roughly predicted", "the source", by_card["h100"])


@pytest.mark.heavy
@needs_compiler
def test_each_rung_of_the_matmul_ladder():
    by_card = cases_of(LADDER)
    for case in (case for card in CARDS for case in by_card[card]):
        assert 1 / 1.3 <= case.times().seconds / case.measured <= 1.3, case.launch.name


@pytest.mark.heavy
@needs_compiler
def test_the_limit_and_the_instructions_are_those_that_nsight_compute_found():
    counters = nsight_counters()
    launches = list({launch.kernel_name: launch for launch in FIT}.values())[::2]
    agreed = 0
    for case in cases_of(launches)["h100"]:
        found, alone = counters[case.launch.name], case.times().alone
        agreed += max(alone, key=alone.__getitem__) in limits_by_nsight(found)
        assert case.demands.instructions == pytest.approx(found["instructions"], rel=0.25)
    assert len(launches) >= 20 and f"{agreed} of {len(launches)} kernels" in PAGE


@needs_compiler
def test_a_few_launches_in_each_language():
    few = [launch for launch in FIT if re.search(r"^(jacobi 4096|sum 2\^16)", launch.problem)]
    assert {launch.is_c for launch in few} == {False, True}
    assert score_of(cases_of(few)["h100"]).factors.max() < 1.3
