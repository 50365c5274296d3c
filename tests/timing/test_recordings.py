import json
import subprocess
import sys
from dataclasses import replace

import pytest

from labkit.cards import H100
from labkit.recorded import RecordingError, timings_dir
from labkit.timing.launches import UNCHECKED
from labkit.timing.recordings import (
    is_recorded,
    path_of,
    read_recording,
    recordings_of,
    write_recording,
)
from labkit.timing.results import STALE, Entrant, Recording, TrialResult
from labkit.timing.suite import Problem
from labkit.timing.suites import load_suite
from labkit.timing.table import table


def save(folder, device="Card Å", fingerprint=None):
    today = load_suite("ceilings").contender("numba_launch").fingerprint
    recording = Recording(
        "ceilings",
        "Title",
        device,
        "2020-01-02",
        {"driver": "1.2"},
        [
            Entrant("numba_launch", "ours", fingerprint=fingerprint or today),
            Entrant("copy", "lib", True),
        ],
        [Problem("4³", {"n": 4}, flops=2e9, least_bytes=1e6)],
        [
            TrialResult("4³", "numba_launch", 1e-3, 1e-5, 9, 0.0, "wide"),
            TrialResult("4³", "copy", 2e-3, 0, 1),
        ],
        card=H100,
    )
    write_recording(recording, path := path_of(recording, folder))
    return recording, path


def test_a_recording_comes_back_as_it_was_but_never_live(tmp_path):
    recording, path = save(tmp_path)
    write_recording(replace(recording, live=True), path)
    assert recordings_of("ceilings", tmp_path) == {"Card Å": recording}
    assert recording.provenance == "Recorded on Card Å, 2020-01-02"


def test_a_byte_order_mark_and_windows_line_ends_change_nothing(tmp_path):
    recording, path = save(tmp_path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert read_recording(path) == recording


def test_an_edited_kernel_has_no_time(tmp_path):
    save(tmp_path, fingerprint="of the original")
    recording = recordings_of("ceilings", tmp_path)["Card Å"]
    assert list(recording.times("4³")) == ["copy"]
    assert recording.results[0] == TrialResult("4³", "numba_launch", failure=STALE)


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[: len(text) // 2],
        lambda text: "",
        lambda text: "[]",
        lambda text: "[" * 100_000,
        lambda text: text.replace("0.001", '"fast"'),
        lambda text: text.replace("0.001", "NaN"),
        lambda text: text.replace("0.001", "-1"),
        lambda text: text.replace('"median"', '"mean"'),
        lambda text: text.replace('"error":0.0', '"error":"none"'),
        lambda text: text.replace('"Card Å"', "[]"),
        lambda text: text.replace("[9,0]", '"9.0"'),
        lambda text: text.replace('"contender":"copy"', '"contender":"other"'),
    ],
)
def test_damage_is_named(tmp_path, damage):
    _, path = save(tmp_path)
    path.write_text(damage(path.read_text(encoding="utf-8")), encoding="utf-8")
    with pytest.raises(RecordingError, match=r"ceilings\.json is damaged"):
        recordings_of("ceilings", tmp_path)
    save(tmp_path, device="Other")
    with pytest.warns(UserWarning, match="damaged"):
        assert list(recordings_of("ceilings", tmp_path)) == ["Other"]


def test_a_later_format_is_refused(tmp_path):
    _, path = save(tmp_path)
    path.write_text(json.dumps({"format": 3}), encoding="utf-8")
    with pytest.raises(RecordingError, match="has format 3"):
        read_recording(path)


def test_the_table_compares_with_the_library(tmp_path):
    ours, library = (" ".join(row.split()) for row in table(save(tmp_path)[0]).splitlines()[-2:])
    assert ours == "ours 1 ms 1.0% 2× 2 TFLOP/s 1 GB/s 0.0e+00 wide"
    assert library == "lib 2 ms 1 run 1× 1 TFLOP/s 500 MB/s"


def test_a_long_table_ends_with_the_median_and_the_worst(tmp_path):
    problems = [Problem(f"n = {n}") for n in range(1, 22)]
    results = [
        TrialResult(problem.label, name, seconds)
        for n, problem in enumerate(problems, 1)
        for name, seconds in (("numba_launch", 2), ("copy", n))
    ]
    recording = replace(save(tmp_path)[0], problems=problems, results=results)
    summary = "ours vs library, over 21 problems: median 5.50×, worst 0.50× at n = 1"
    assert table(recording).splitlines()[-1] == summary


@pytest.mark.parametrize(
    "path", sorted(timings_dir().glob("*/*.json")), ids=lambda path: "/".join(path.parts[-2:])
)
def test_every_shipped_recording_is_of_todays_launches(path):
    recording = read_recording(path)
    assert path == path_of(recording, timings_dir())
    advice = "run `labkit bench --record --stale`"
    assert recordings_of(recording.suite)[recording.device].results == recording.results, advice
    assert is_recorded(recording.suite, recording.device), advice
    assert UNCHECKED not in {one.launches for one in recording.results}


def test_timers_and_recordings_need_no_large_library():
    script = """
import sys
sys.modules |= dict.fromkeys(["cupy", "llvmlite", "matplotlib", "numba", "psutil", "scipy"])
import labkit.timing.gpu_timer, labkit.timing.measure
from labkit.timing.recordings import recordings_of
from labkit.timing.suites import load_suite, suite_names
for name in suite_names():
    suite = load_suite(name)
    assert all(suite.contenders_for(problem) or suite.on_gpu for problem in suite.problems)
    assert recordings_of(name) or not suite.on_gpu
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
