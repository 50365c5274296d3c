"""Tie a time to the launches that it measured, so that any machine can tell whether it still holds.

`labkit bench` runs each trial once under a recorder, and stores a hash of what was launched: each
kernel with its constants, the lowerings of the intrinsics that it uses, its grid, block and shared
memory, the types of its arrays and the values of its plain numbers. To check a recording,
`launches_of` calls the contender again on phantom arrays, with a recorder that stands for the same
card and runs nothing. If the two hashes differ, today's code is not what was timed.
"""

from types import SimpleNamespace
from typing import Any

import numpy as np

from labkit.cards import Card
from labkit.devices.recorder import Recorder
from labkit.gpu.identity import identity_of
from labkit.language.buffers import leaves_of
from labkit.language.fingerprint import digest_of
from labkit.language.names import Array
from labkit.language.phantoms import Phantom
from labkit.launching import using
from labkit.timing.suite import Contender, Problem, Source, Suite

UNCHECKED = "unchecked"  # in place of a hash, for a contender that cannot run on phantoms


def launches_of(suite: Suite, problem: Problem, contender: Contender, card: Card) -> Recorder:
    """What the trial would launch on that card. It raises if the contender needs real arrays."""
    with using(Recorder(card)) as recorder:
        contender.run(*contender.prepare(*suite.inputs(_PhantomSource(), **problem.size)))
    return recorder


def expected_digest(suite: Suite, problem: Problem, contender: Contender, card: Card) -> str:
    try:
        return digest(launches_of(suite, problem, contender, card))
    except Exception:  # a contender is any code at all
        return UNCHECKED


def digest(recorder: Recorder) -> str:
    """A hash of the launches and library calls, or "" if there were none."""
    launches = [
        (
            identity_of(definition),
            (config.grid, config.block, config.shared_bytes),
            [str(getattr(arg, "dtype", arg)) for arg in leaves_of(args)],
        )
        for definition, config, args in recorder.launches
    ]
    calls = recorder.library_calls
    return digest_of([launches, calls]) if launches or calls else ""


class _PhantomSource(Source):
    def __init__(self) -> None:
        self.xp = SimpleNamespace(
            asarray=lambda array: Phantom(array.shape, array.dtype),
            arange=lambda length, dtype: Phantom((length,), dtype),
            broadcast_to=lambda row, shape: Phantom(shape, row.dtype, strides=(0, row.itemsize)),
            eye=lambda rows, columns, dtype: Phantom((rows, columns), dtype),
            fill_diagonal=lambda matrix, value: None,
            logspace=lambda start, stop, length, dtype: Phantom((length,), dtype),
            triu=lambda matrix, diagonal: matrix.copy(),
            zeros=lambda length, dtype: Phantom((length,), dtype),
        )

    def output(self, *shape: int, dtype: Any = np.float32) -> Array:
        return Phantom(shape, dtype)

    normal = uniform = output
