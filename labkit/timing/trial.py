"""Check and time one contender on one problem, on this machine."""

from datetime import date
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from labkit.devices.recorder import Recorder
from labkit.language.names import Array
from labkit.launching import current_device, using
from labkit.timing.gpu_timer import synchronize, time_on_gpu
from labkit.timing.launches import UNCHECKED, digest, expected_digest
from labkit.timing.machine import device_name, free_bytes, release_memory, versions
from labkit.timing.results import SKIPPED, Entrant, Recording, TrialResult
from labkit.timing.samples import Timing, is_enough
from labkit.timing.suite import Contender, Problem, Source, Suite
from labkit.timing.units import format_count
from labkit.timing.wall_timer import time_by_wall

GPU_BUDGET = 0.025  # seconds of sampling for each trial
CPU_BUDGET = 0.3
COMPARED_AT_ONCE = 2**24  # elements, so that checking an answer needs little more memory


def blank_recording(name: str, suite: Suite) -> Recording:
    """A live recording with no results yet."""
    return Recording(
        name,
        suite.title,
        device_name(suite.on_gpu),
        date.today().isoformat(),
        versions(suite.on_gpu),
        [
            Entrant(one.name, one.label, one.library, one.clock, one.fingerprint)
            for one in suite.contenders
        ],
        list(suite.problems),
        [],
        live=True,
        card=current_device().card if suite.on_gpu else None,
    )


class Trials:
    """The trials of one problem, which share its reference answer."""

    def __init__(self, suite: Suite, problem: Problem, budget: float | None = None) -> None:
        self._suite, self._problem = suite, problem
        self._budget = budget or suite.budget or (GPU_BUDGET if suite.on_gpu else CPU_BUDGET)
        self._xp: Any = np
        if suite.on_gpu:
            import cupy

            self._xp = cupy
        release_memory(suite.on_gpu)  # or earlier sizes would fragment it
        self._free = free_bytes(suite.on_gpu)
        self._expected: Array = None

    def run(self, contender: Contender) -> TrialResult:
        """Its result. A contender that raises, or gives a wrong answer, gets no time."""
        result = partial(TrialResult, self._problem.label, contender.name)
        if self._problem.bytes_needed > self._free:
            needed, free = (format_count(n, "B") for n in (self._problem.bytes_needed, self._free))
            return result(failure=f"{SKIPPED}: needs {needed} of memory, and {free} is free")
        try:
            return result(**self._findings(contender))
        except MemoryError:
            return result(failure=f"{SKIPPED}: ran out of memory")
        except ModuleNotFoundError as error:  # a rival from a library that labkit does not need
            return result(failure=f"{SKIPPED}: {error.name} is not installed")
        except Exception as error:  # whatever one contender does, the others still run
            return result(failure=f"{type(error).__name__}: {error}".partition("\n")[0])

    def rehearse(self, contender: Contender) -> None:
        """Do all that may need compiling, and time nothing."""
        self._check(contender, self._inputs_for(contender))

    def _inputs_for(self, contender: Contender) -> tuple[Any, ...]:
        def fresh() -> tuple[Any, ...]:
            return self._suite.inputs(Source(self._xp), **self._problem.size)

        if self._suite.reference and self._expected is None:
            self._expected = self._suite.reference(*fresh())
        return contender.prepare(*fresh())

    def _findings(self, contender: Contender) -> dict[str, Any]:
        inputs = self._inputs_for(contender)
        with using(Recorder(current_device())) as recorder:
            path, error = contender.path(*inputs), self._check(contender, inputs)
        if error is not None and not error <= contender.tolerance:
            return {"failure": f"wrong answer: the relative error is {error:.1e}"}
        launches = self._tie(contender, recorder) if self._suite.on_gpu else ""
        if recorder.launches:
            recorder.launches.clear()  # they hold scratch arrays
            contender.run(*inputs)  # an operation plans its launches anew for each device
        found = {"error": error, "path": path, "launches": launches}
        return found | vars(self._time(contender, inputs)) | {"extras": contender.extras(*inputs)}

    def _tie(self, contender: Contender, recorder: Recorder) -> str:
        """The hash of the launches that were made, if a machine with no GPU will find the same."""
        made = digest(recorder)
        again = made and expected_digest(self._suite, self._problem, contender, recorder.card)
        return made if made == again else UNCHECKED

    def _check(self, contender: Contender, inputs: tuple[Any, ...]) -> float | None:
        """The error of a first call, which is also the warm-up."""
        if contender.clock == "own":
            return None
        answer = contender.run(*inputs)
        if self._expected is None:
            return None
        return self._error(inputs[-1] if answer is None else answer)

    def _error(self, answer: Array) -> float:
        xp = self._xp
        expected = xp.atleast_1d(xp.asarray(self._expected))
        answer = xp.asarray(answer).reshape(expected.shape)
        squares = np.zeros(2)
        rows = max(1, len(expected) * COMPARED_AT_ONCE // max(1, expected.size))
        for start in range(0, len(expected), rows):
            wanted = expected[start : start + rows]
            difference = answer[start : start + rows] - wanted
            squares += [float(xp.vdot(part, part).real) for part in (difference, wanted)]
        return float(squares[0] / (squares[1] or 1)) ** 0.5

    def _time(self, contender: Contender, inputs: tuple[Any, ...]) -> Timing:
        work = partial(contender.run, *inputs)
        if contender.clock == "own":
            began, samples = perf_counter(), [work()]
            while not is_enough(len(samples), perf_counter() - began, self._budget):
                samples.append(work())
            return Timing.of(samples)
        if not self._suite.on_gpu:
            return time_by_wall(work, self._budget)
        if contender.clock == "wall":
            return time_by_wall(work, 2 * self._budget, synchronize)
        return time_on_gpu(work, self._budget)
