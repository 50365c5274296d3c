"""`labkit bench`: time the suites beside the library calls, and record them if asked."""

import argparse
import sys
from contextlib import closing
from pathlib import Path
from time import monotonic

from tqdm import tqdm

from labkit.launching import current_device
from labkit.recorded import RecordingError, timings_dir
from labkit.timing.machine import device_name
from labkit.timing.recordings import is_recorded, path_of, write_recording
from labkit.timing.results import SKIPPED, Recording
from labkit.timing.suite import Suite
from labkit.timing.suites import load_suite, suite_names
from labkit.timing.table import table
from labkit.timing.trial import blank_recording
from labkit.timing.workers import TrialProcess, compile_ahead

SAVING_INTERVAL = 1.0  # seconds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", help=f"of {', '.join(suite_names())} (default: all)"
    )
    parser.add_argument(
        "--record",
        nargs="?",
        type=Path,
        const=timings_dir(),
        metavar="DIR",
        help="save the times in DIR (default: where the lessons read them)",
    )
    parser.add_argument(
        "--stale",
        action="store_true",
        help="only the GPU or named suites whose times are out of date",
    )


def run(args: argparse.Namespace) -> int:
    """The exit status is 1 if a contender failed, or a suite asked for by name could not run."""
    if args.record and str(args.record) in suite_names():
        raise RecordingError(
            f"--record takes a folder, and {args.record} is a suite: "
            f"write `labkit bench {args.record} --record`."
        )
    suites = {name: load_suite(name) for name in args.suites or suite_names()}
    for_gpu = [name for name, suite in suites.items() if suite.on_gpu]
    failed = False
    if for_gpu and not current_device().is_gpu:
        print(f"Not run, as they need a GPU: {', '.join(for_gpu)}. See `labkit doctor`.\n")
        suites = {name: suite for name, suite in suites.items() if not suite.on_gpu}
        failed = bool(args.suites)
    if args.stale:
        for name, suite in list(suites.items()):
            if not (suite.on_gpu or args.suites):  # the course ships no times of a CPU
                del suites[name]
            elif is_recorded(name, device_name(suite.on_gpu), args.record):
                print(f"{name}: up to date")
                del suites[name]
    compile_ahead([name for name, suite in suites.items() if suite.on_gpu])

    with closing(TrialProcess()) as worker:
        for name, suite in suites.items():
            results = _bench(name, suite, worker, args.record).results
            failed |= any(one.failure and not one.failure.startswith(SKIPPED) for one in results)
    return int(failed)


def _bench(name: str, suite: Suite, worker: TrialProcess, folder: Path | None) -> Recording:
    """Results go to a file of their own until the suite ends, so the last whole run is kept."""
    recording = blank_recording(name, suite)
    trials, due = suite.trials(), 0.0
    saved = path_of(recording, folder).with_suffix(".partial.json") if folder else None
    if saved:
        write_recording(recording, saved)  # a folder that cannot be written should fail at once
    print(f"Timing {name} ({len(trials)} trials)...", file=sys.stderr, flush=True)
    try:
        with tqdm(trials, desc=name, leave=False, disable=None) as bar:
            for problem, contender in bar:
                bar.set_postfix_str(f"{problem.label}, {contender.label}")
                recording.results.append(worker.run(name, problem.label, contender.name))
                if saved and monotonic() > due:
                    write_recording(recording, saved)
                    due = monotonic() + SAVING_INTERVAL
    finally:
        if saved and folder:
            write_recording(recording, saved)
            if len(recording.results) == len(trials):
                saved = saved.replace(path_of(recording, folder))
        print(table(recording), f"Saved in {saved}\n" if saved else "", sep="\n", flush=True)
    return recording
