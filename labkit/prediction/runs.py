"""Run samples of a launch's blocks until one is good enough."""

import math
from dataclasses import dataclass, replace

import numpy as np

from labkit.language.config import LaunchConfig
from labkit.language.names import WARP
from labkit.prediction.costs import Counter
from labkit.prediction.errors import NoEstimate
from labkit.prediction.log import Log
from labkit.prediction.overlay import Overlay
from labkit.prediction.sampling import Sample, sample_by_length, sample_of
from labkit.prediction.skipping import LongLoop
from labkit.tracer import Fault, TooLarge
from labkit.tracer.machine import layout
from labkit.tracer.machine.budget import Loop, WorkBudget
from labkit.tracer.machine.chunks import run_chunk
from labkit.tracer.machine.state import Launch

FIRST_THREADS, MOST_THREADS = 2048, 65536  # in a sample
ENOUGH_IF_ALIKE, MOST_BLOCKS = 32, 256
SECOND_WORK, SECOND_ADDRESSES = 500_000, 700_000  # the most that a second sample may take
SCOUTED_THREADS, SCOUTING_WORK = 2**18, 400_000
MAX_WORK, MAX_MEMORY = 30_000_000, 300 * 2**20


@dataclass(frozen=True)
class Sampled:
    log: Log
    faults: list[Fault]
    shared_bytes: int
    work: float


def run_sample(counter: Counter, config: LaunchConfig) -> Sampled:
    """A small sample shows what a block costs. A second is then as large as can be afforded."""
    threads = math.prod(config.block)
    size = min(FIRST_THREADS // threads, ENOUGH_IF_ALIKE)
    first = _run(counter, config, Log(sample_of(config.grid, size), threads))
    if first.faults or first.log.sample.is_whole or not (sample := _better(counter, config, first)):
        return first
    try:
        return _run(counter, config, Log(sample, threads))
    except NoEstimate:
        return first


def _better(counter: Counter, config: LaunchConfig, first: Sampled) -> Sample | None:
    log, ran = first.log, len(first.log.sample.ids)
    by_warp = np.sum([runs.by_warp for runs in log.runs.values()], axis=0)
    by_block = by_warp.sum(axis=1)
    # How many atomics meet at one address shows only in a large sample.
    has_atomics = any(x.action == "atomic" and x.space == "global" for x in log.all_sites())
    are_alike = np.ptp(by_block) <= 0.01 * by_block.max() and not has_atomics
    growth = min(SECOND_WORK / first.work, SECOND_ADDRESSES / max(log.addresses, 1))
    most = min(MOST_THREADS // log.threads, ENOUGH_IF_ALIKE if are_alike else MOST_BLOCKS)
    size = min(int(ran * growth), most)

    # One long row of a sparse matrix can set the time of a launch, and a sample would miss it.
    if log.has_uneven_loops or size < min(most, ENOUGH_IF_ALIKE):
        threads = log.threads if log.has_uneven_loops else min(WARP, log.threads)
        blocks = SCOUTED_THREADS // threads if log.has_uneven_loops else MOST_BLOCKS
        scouted = sample_of(config.grid, blocks)
        lengths = _loop_lengths(counter, config, scouted, threads)
        if lengths is not None and np.ptp(lengths) > 0.1 * lengths.max():
            return sample_by_length(scouted, lengths, max(size, ran))
    return sample_of(config.grid, size) if size >= 2 * ran else None


def _loop_lengths(
    counter: Counter, config: LaunchConfig, blocks: Sample, threads: int
) -> np.ndarray | None:
    """Run the first threads of many blocks just far enough to measure their first long loop."""
    lengths, work = [], 0.0
    for ids in np.array_split(
        blocks.ids, math.ceil(len(blocks.ids) * threads / layout.CHUNK_THREADS)
    ):
        log = Log(Sample(config.grid, ids, np.ones(len(ids))), threads, is_scouting=True)
        try:
            work += _run(counter, config, log, int(SCOUTING_WORK - work)).work
            lengths.append(np.zeros(len(ids)))
        except LongLoop as loop:
            lengths.append(loop.lengths)
        except NoEstimate:
            return None
    return np.concatenate(lengths)


def faults_at_the_ends(counter: Counter, config: LaunchConfig) -> list[Fault]:
    """Those of the first and the last block, as far as they can be run."""
    ends = np.unique(np.array([0, math.prod(config.grid) - 1], np.int64))
    log = Log(Sample(config.grid, ends, np.ones(len(ends))), math.prod(config.block))
    try:
        return _run(counter, config, log, 3 * SECOND_WORK).faults
    except NoEstimate:
        return []


@np.errstate(all="ignore")
def _run(counter: Counter, config: LaunchConfig, log: Log, max_work: int = MAX_WORK) -> Sampled:
    budget = WorkBudget(counter.program.name, max_work, MAX_MEMORY, progress=False)
    launch = Launch(config, budget, sample=log.sample.ids)
    launch.threads = log.threads
    launch.observer, budget.blocks, budget.bytes_seen = log, launch.blocks, lambda: log.addresses
    program, shared_bytes = replace(counter.program, run=counter.runner(log)), 0
    budget.begin(blocks := range(launch.blocks))
    try:
        memory = layout.BlockMemory(launch, program)
        layout.place_arrays(launch, program, Overlay)
        shared_bytes = memory.shared_bytes
        is_finished = run_chunk(launch, program, memory, blocks)
    except TooLarge:
        is_finished = False
    faults = log.believable(launch.faults())
    if not (faults or is_finished):
        raise NoEstimate(_why_unfinished(budget.loops))
    return Sampled(log, faults, shared_bytes, budget.work)


def _why_unfinished(running: list[Loop]) -> str:
    if not running:
        return "even a few of its blocks are more than the tracer can run"
    line = max(running, key=lambda loop: loop.turns).line
    return (
        f"the loop on line {line.number} of {line.function} is still running when the tracer has "
        "to stop, and its length cannot be told ahead. Does it end?"
    )
