"""The launches are split fairly, and their recordings are of today's kernels and arguments."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.prediction.launches import FAMILIES, FIT, GROUPS, HELD_OUT, LAUNCHES
from tests.prediction.launches.launch import blank, uniform
from tests.prediction.recordings import FOLDER, nsight_counters, rows_of
from tests.tracer import c_traffic_cases

RECORDINGS = sorted(set(FOLDER.glob("*.json")) - {FOLDER / "nsight.json"})


def fingerprints(launches):
    return {name: launch.fingerprint for name, launch in launches.items()}


def recorded_fingerprints(rows):
    return {name: row["fingerprint"] for name, row in rows.items()}


def test_each_launch_and_each_kernel_has_a_name_of_its_own():
    assert len(LAUNCHES) == sum(map(len, GROUPS.values()))
    kernels = {launch.kernel for launch in LAUNCHES.values()}
    assert len({launch.kernel_name for launch in LAUNCHES.values()}) == len(kernels)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("is_c", [False, True])
def test_the_halves_share_no_kernel_and_are_balanced(family, is_c):
    kernels = {launch.kernel for launch in FAMILIES[family] if launch.is_c == is_c}
    fit, held_out = (kernels & {launch.kernel for launch in half} for half in (FIT, HELD_OUT))
    assert fit | held_out == kernels and not fit & held_out
    assert abs(len(fit) - len(held_out)) <= 1


def test_a_fingerprint_follows_the_launch_and_its_data():
    launch = replace(FIT[0], inputs=(1, uniform(4)))
    changes = [
        {},
        {"kernel": HELD_OUT[0].kernel},
        {"grid": 3},
        {"block": 3},
        {"shared_bytes": 4},
        {"inputs": (2, uniform(4))},
        {"inputs": (1, uniform(5))},
        {"inputs": (1, blank(4))},
    ]
    assert len({replace(launch, **change).fingerprint for change in changes}) == len(changes)
    np.testing.assert_array_equal(launch.arguments()[1], launch.arguments()[1])


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.stem)
def test_a_cards_times_are_of_todays_launches(path):
    assert recorded_fingerprints(rows_of(path)) == fingerprints(LAUNCHES), (
        f"On that card, run `python -m benchmarks.launches tests/prediction/recorded/{path.name}`"
    )


def test_nsights_counters_are_of_todays_launches():
    fit = {launch.name: launch for launch in FIT}
    assert recorded_fingerprints(nsight_counters()) == fingerprints(fit)
    counts = rows_of(Path(c_traffic_cases.__file__).with_name("c_traffic_counts.json"))
    assert recorded_fingerprints(counts) == fingerprints(c_traffic_cases.CASES)
