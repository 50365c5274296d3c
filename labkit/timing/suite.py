"""How a benchmark is declared: problems, and contenders that solve them.

Each module of `labkit.timing.suites` defines one `SUITE`. It must import with no CuPy, so it
imports CuPy only inside functions.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from labkit.language.errors import LabkitError
from labkit.language.fingerprint import fingerprint
from labkit.language.names import Array, Kernel
from labkit.linalg.rung import Rung

# "gpu": CUDA events. "wall": the wall clock, GPU waited for. "own": `run` returns its seconds.
Clock = Literal["gpu", "wall", "own"]


class SuiteError(LabkitError, ValueError):
    """A suite's declaration is not valid."""


@dataclass(frozen=True)
class Problem:
    label: str  # short, and unique in its suite: "4096³"
    size: Mapping[str, Any] = field(default_factory=dict)  # keywords for `inputs` and `accepts`
    flops: float = 0
    least_bytes: float = 0  # each input read once and each output written once
    sweep: str = ""  # the problems of one sweep form a curve; this labels its x axis
    x: float = 0  # its place on that axis
    memory: float = 0  # the most that it holds at once, if the guess below is poor

    @property
    def bytes_needed(self) -> float:
        """The guess leaves room for a float64 reference and a contender's temporaries."""
        return self.memory or 6 * self.least_bytes


@dataclass(frozen=True)
class Contender:
    """One way to solve a problem.

    `run(*inputs)` returns its answer, or returns None and leaves the answer in the last input.
    """

    name: str  # its key in recordings, and what fixes its colour
    label: str  # a few words for a reader
    run: Callable[..., Any]
    # Its times are tied to what it launches through labkit, and to the source of any kernels
    # named here. Name those that it runs in another way, such as by Numba's own launch.
    kernels: tuple[Kernel, ...] = ()
    library: bool = False  # a rival: tables and plots compare with the best of these
    clock: Clock = "gpu"
    accepts: Callable[..., bool] = lambda **size: True
    prepare: Callable[..., tuple[Any, ...]] = lambda *inputs: inputs  # not timed
    tolerance: float = 1e-4  # past this norm-wise relative error, it has failed
    path: Callable[..., str] = lambda *inputs: ""  # which way a public call goes for these inputs
    extras: Callable[..., Mapping[str, float]] = lambda *inputs: {}  # such as peak memory

    @staticmethod
    def of(rung: Rung, **options: Any) -> "Contender":
        return Contender(rung.name, rung.label, rung.run, **options)

    @property
    def fingerprint(self) -> str:
        return fingerprint(*self.kernels) if self.kernels else ""


class Source:
    """Seeded arrays, made where they are used. `xp` is CuPy or NumPy."""

    def __init__(self, xp: Any, seed: int = 0) -> None:
        self.xp = xp
        bits = np.random.Philox if xp is np else xp.random.Philox4x3210
        self._generator = xp.random.Generator(bits(seed))

    def normal(self, *shape: int, dtype: Any = np.float32) -> Array:
        return self._draw(self._generator.standard_normal, shape, dtype)

    def uniform(self, *shape: int, dtype: Any = np.float32) -> Array:
        """Between 0 and 1."""
        return self._draw(self._generator.random, shape, dtype)

    def output(self, *shape: int, dtype: Any = np.float32) -> Array:
        """Full of NaN, so that an element left unwritten shows."""
        return self.xp.full(shape, np.nan, dtype)

    def _draw(self, draw: Callable[..., Array], shape: tuple[int, ...], dtype: Any) -> Array:
        real = np.dtype(np.dtype(dtype).char.lower())  # a complex number is two of these
        count = int(np.prod(shape)) * np.dtype(dtype).itemsize // real.itemsize
        drawn = draw(count, dtype=np.promote_types(real, np.float32).type)
        return drawn.astype(real, copy=False).view(dtype).reshape(shape)


@dataclass(frozen=True)
class Suite:
    title: str
    problems: Sequence[Problem]
    contenders: Sequence[Contender]
    # `inputs(source, **size)` is called afresh for each contender, which may overwrite them.
    inputs: Callable[..., tuple[Any, ...]] = lambda source, **size: ()
    reference: Callable[..., Array] | None = None  # `reference(*inputs)`, in double precision
    on_gpu: bool = True
    budget: float = 0  # seconds of sampling for each trial, if not the usual

    def __post_init__(self) -> None:
        for keys in [one.label for one in self.problems], [one.name for one in self.contenders]:
            if repeated := {key for key in keys if keys.count(key) > 1}:
                raise SuiteError(f"The suite {self.title!r} has {min(repeated)!r} twice.")

    def contenders_for(self, problem: Problem) -> list[Contender]:
        return [one for one in self.contenders if one.accepts(**problem.size)]

    def trials(self) -> list[tuple[Problem, Contender]]:
        return [(problem, one) for problem in self.problems for one in self.contenders_for(problem)]

    def problem(self, label: str) -> Problem:
        return next(one for one in self.problems if one.label == label)

    def contender(self, name: str) -> Contender:
        return next(one for one in self.contenders if one.name == name)
