"""A recorded time is shown only while today's code would make the same launches."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import labkit as lk
from labkit.cards import H100
from labkit.devices.recorder import Recorder
from labkit.kernels.reduction import tree
from labkit.language.phantoms import Phantom
from labkit.launching import using
from labkit.timing import format1
from labkit.timing.launches import UNCHECKED, digest, expected_digest
from labkit.timing.recordings import path_of, read_recording, recordings_of, write_recording
from labkit.timing.results import STALE, Entrant, Recording, TrialResult
from labkit.timing.suite import Contender, Source
from labkit.timing.suites import load_suite
from labkit.timing.workers import compiling_tasks

LIST_STALE = """
import json, pathlib
from labkit.timing.recordings import recordings_of
(recording,) = recordings_of("matmul", pathlib.Path("timings")).values()
print(json.dumps([[one.contender, one.problem] for one in recording.results if one.failure]))
"""


def stale_after(edit, file, folder):
    """Record the matmul suite's launches, then see what an edited copy of labkit makes of that."""
    suite = load_suite("matmul")
    with using(Recorder(H100)):
        results = [
            TrialResult(size.label, one.name, 1, launches=expected_digest(suite, size, one, H100))
            for size, one in suite.trials()
            if size.label in ("64³", "4096³")
        ]
    entrants = [Entrant(one.name, "") for one in suite.contenders]
    recording = Recording("matmul", "", "a", "", {}, entrants, suite.problems, results, card=H100)
    write_recording(recording, path_of(recording, folder / "timings"))

    source = shutil.copytree(Path(lk.__file__).parent, folder / "labkit") / file
    text = source.read_text(encoding="utf-8")
    assert edit(text) != text
    source.write_text(edit(text), encoding="utf-8")
    environment = os.environ | {"PYTHONPATH": str(folder), "LABKIT_DEVICE": "cpu"}
    found = subprocess.check_output([sys.executable, "-c", LIST_STALE], cwd=folder, env=environment)
    return set(map(tuple, json.loads(found)))


def test_another_block_is_noticed(tmp_path):
    def edit(text):
        return text.replace("naive_matmul, 32, (32, 32)", "naive_matmul, 1, (1, 1)")

    stale = stale_after(edit, "linalg/matmul_ladder.py", tmp_path)
    assert stale == {("naive", "64³"), ("naive", "4096³")}


def test_turning_off_tensor_cores_is_noticed_at_the_sizes_that_used_them(tmp_path):
    stale = stale_after(lambda text: text + "WINNING_CARDS = ()", "linalg/tensor_plan.py", tmp_path)
    assert stale == {("labkit", "64³"), ("labkit", "4096³")}


def test_an_edited_lowering_is_noticed_in_the_kernels_that_use_it(tmp_path):
    def edit(text):
        return text.replace("    _request_unrolling(builder, builder.block)\n", "")

    stale = {name for name, _ in stale_after(edit, "gpu/lowerings/unroll.py", tmp_path)}
    assert {"warp_tiles", "labkit"} <= stale and not {"naive", "cublas"} & stale


@pytest.mark.parametrize("name", ["axpby", "gram", "quadratic_form", "row_dots", "small_calls"])
def test_phantoms_lead_to_the_same_launches_as_arrays(name):
    suite = load_suite(name)
    with using(Recorder(H100)):
        trials = [pair for pair in suite.trials() if pair[0].least_bytes < 1e6]
    for problem, contender in (pair for pair in trials if not pair[1].library):
        with using(Recorder(H100)) as recorder:
            contender.run(*contender.prepare(*suite.inputs(Source(np), **problem.size)))
        assert digest(recorder) == expected_digest(suite, problem, contender, H100) != ""


@pytest.mark.parametrize("index", [1, (-1, 2), np.s_[::-2, None], np.s_[..., 1:], np.s_[:0]])
def test_a_phantom_is_sliced_as_an_array_is(index):
    real, phantom = np.zeros((4, 6), np.float32), Phantom((4, 6))
    expected, found = real.T[index], phantom.T[index]
    assert (found.shape, found.strides) == (expected.shape, expected.strides)


def test_a_contender_that_reads_values_cannot_be_checked():
    suite = load_suite("sum")
    for run in lambda x, out: float(x[0]), lambda x, out: x[x > 0], lambda x, out: x[0] or 1:
        assert expected_digest(suite, suite.problems[0], Contender("", "", run), H100) == UNCHECKED


FORMAT_1 = Path(__file__).with_name("format1")


def stale_in_format_1(suite):
    (recording,) = recordings_of(suite, FORMAT_1).values()
    return {one.contender for one in recording.results if one.failure == STALE}


def test_format_1_opens_whole_until_a_kernel_changes(monkeypatch):
    (path,) = FORMAT_1.glob("*/ceilings.json")
    assert [*recordings_of("ceilings", FORMAT_1).values()] == [read_recording(path)]
    assert "tree" not in stale_in_format_1("sum")
    monkeypatch.setattr(tree, "THREADS", 128)
    assert "tree" in stale_in_format_1("sum")


def test_format_1_knows_a_rung_in_a_suite_of_ones_own():
    (path,) = FORMAT_1.glob("*/sum.json")
    mine = replace(read_recording(path).entrant("tree"), name="mine")
    assert format1.still_holds("my_suite", mine)
    assert not format1.still_holds("my_suite", replace(mine, fingerprint="of an edited kernel"))


def test_a_kernel_that_suites_share_is_compiled_ahead_once():
    with using(Recorder(H100)):
        one, both = (compiling_tasks(names, H100) for names in (["sum"], ["sum", "sum"]))
    assert one == both and {task[3] for task in one} >= {"cupy", "tree", "labkit"}
