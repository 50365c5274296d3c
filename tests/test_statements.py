"""What the lessons say about labkit and the cards is what the code does."""

import re

import numpy as np

import labkit as lk
from labkit.cards import H100, KB, LIMITS, MAX_STATIC_SHARED
from labkit.devices.recorder import Recorder
from labkit.launching import using
from labkit.linalg.axpby import LARGE
from labkit.sources.lessons import find_lessons


def prose(number):
    return re.sub(r"\n# ", " ", find_lessons([number])[0].source.read_text(encoding="utf-8"))


def test_axpby_makes_ordinary_loads_of_four_elements():
    x, y = np.ones((2, LARGE), np.float32)
    with using(Recorder(H100)) as recorder:
        lk.axpby(1, x, 2, y)
    ((kernel, config, args),) = recorder.launches
    report = lk.trace(kernel, keep_block=0)[1, config.block](*args)
    assert [(one.action, one.size) for one in report.accesses][:9] == [
        *[("load", 4)] * 8,
        ("store", 4),
    ]
    assert "ordinary loads for four elements of each vector" in prose("03")


def test_the_limits_on_shared_memory_are_the_cards():
    assert f"a block may have {MAX_STATIC_SHARED // KB} KB" in prose("06")
    assert f"{LIMITS[9, 0].block_shared_bytes // KB} KB for a block on an H100" in prose("06")
