import numpy as np
import pytest

import labkit as lk
from labkit.cards import H100
from labkit.devices.recorder import Recorder
from labkit.devices.tracer import TRACER
from labkit.launching import current_device, using


def test_a_recorder_lists_what_a_card_would_launch_and_runs_nothing():
    a, out = np.ones((2048, 2048), np.float32), np.zeros((2048, 2048), np.float32)
    with using(Recorder(H100)) as hopper:
        lk.matmul(a, a, out)
    with using(Recorder(H100._replace(capability=(7, 5)))) as turing:
        lk.matmul(a, a, out)
    assert "pack" in {launch.definition.name for launch in hopper.launches}
    assert (hopper.library_calls, turing.library_calls, turing.launches) == (0, 1, [])
    assert not out.any()


def test_a_recorder_passes_launches_on_to_a_device():
    with using(Recorder(current_device())) as recorder:
        for _ in range(2):
            assert lk.gram(np.ones((5, 1))) == 5
    assert len(recorder.launches) == 2


def test_the_device_is_put_back_after_an_error():
    before = current_device()
    with pytest.raises(ZeroDivisionError), using(Recorder(H100)):
        raise ZeroDivisionError
    assert current_device() is before


def test_a_watcher_gets_each_report_until_it_leaves():
    reports = []
    with using(TRACER):
        with TRACER.watched(reports.append):
            lk.axpby(1, np.ones(3), 1, np.ones(3))
        lk.axpby(1, np.ones(3), 1, np.ones(3))
    assert [report.name for report in reports] == ["strided_axpby"]
