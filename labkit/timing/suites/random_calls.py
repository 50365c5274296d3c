"""The five operations on seeded random shapes, layouts, types and kinds of data.

The rivals are CuPy's ways to the same result and, if it is installed, PyTorch's.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from labkit.language.names import Array
from labkit.linalg.axpby import axpby
from labkit.linalg.gram import gram
from labkit.linalg.matmul import matmul
from labkit.linalg.quadratic_form import quadratic_form
from labkit.linalg.row_dots import row_dots
from labkit.timing.suite import Contender, Problem, Source, Suite
from labkit.timing.suites._shared import cupy, double, rival

MOST_ELEMENTS, MOST_MULTIPLIES = 2**26, 2**36
LAYOUTS = ("C", "C", "F", "sliced")
DATA: dict[str, Callable[[Any, Array], Array]] = {
    "normal": lambda xp, x: x,
    "positive": lambda xp, x: np.abs(x) + 0 * x,  # the zeros keep a complex type
    "ReLU": lambda xp, x: np.maximum(x, 0),
    "log-normal": lambda xp, x: np.exp(x),
    "6 decades": lambda xp, x: x * xp.logspace(-3, 3, x.shape[-1], dtype=np.float32),
}


class Operation(NamedTuple):
    calls: int
    longest: tuple[int, ...]  # of each of its sizes
    shapes: Callable[..., list[tuple[int, ...]]]  # of its operands, from those sizes
    multiplies: Callable[..., int]
    types: str  # NumPy's letters; one that stands twice is drawn twice as often
    labkit: Callable[..., Array]
    ways: dict[str, Callable[..., Array]]  # these work on CuPy's arrays and PyTorch's alike


OPERATIONS = {
    "matmul": Operation(
        60,
        (12_000, 100_000, 12_000),
        lambda m, k, n: [(m, k), (k, n)],
        lambda m, k, n: m * n * max(k, MOST_MULTIPLIES // MOST_ELEMENTS),
        "fffd",
        matmul,
        {"a @ b": lambda a, b: a @ b},
    ),
    "gram": Operation(
        60,
        (2**22, 8_000),
        lambda m, n: [(m, n)],
        lambda m, n: m * n * n,
        "fffd",
        gram,
        {"a.T @ a": lambda a: a.T @ a},
    ),
    "row_dots": Operation(
        30,
        (2**22, 8_000),
        lambda m, n: [(m, n), (m, n)],
        lambda m, n: m * n,
        "ffd",
        row_dots,
        {
            "(a * b).sum(1)": lambda a, b: (a * b).sum(1),
            "batched @": lambda a, b: (a[:, None] @ b[:, :, None])[:, 0, 0],
        },
    ),
    "row_dots, one query": Operation(
        30,
        (2**22, 8_000),
        lambda m, n: [(m, n), (n,)],
        lambda m, n: m * n,
        "ffd",
        lambda a, query, repeated: row_dots(a, repeated),
        {"a @ query": lambda a, query, repeated: a @ query},
    ),
    "axpby": Operation(
        60,
        (2**20, 8_000),
        lambda m, n: [(m, n), (m, n)],
        lambda m, n: m * n,
        "ffdFD",
        lambda x, y: axpby(0.5, x, 0.5, y),
        {"αx + βy": lambda x, y: 0.5 * x + 0.5 * y},
    ),
    "quadratic_form": Operation(
        60,
        (8_000,),
        lambda n: [(n, n), (n,)],
        lambda n: n * n,
        "fdFD",
        quadratic_form,
        {"x.conj() @ (a @ x)": lambda a, x: x.conj() @ (a @ x)},
    ),
}


def problems(name: str, seed: str = "") -> Iterator[Problem]:
    """Sizes are spread evenly in their logarithms. Half of the calls have round ones."""
    operation, random = OPERATIONS[name], np.random.default_rng(list((name + seed).encode()))
    labels: set[str] = set()
    while len(labels) < operation.calls:
        step = 16 if len(labels) % 2 else 1
        drawn = np.exp(random.uniform(np.log(4), np.log(operation.longest)))
        sizes = [step * math.ceil(size / step) for size in drawn]
        shapes = operation.shapes(*sizes)
        if max(map(math.prod, shapes)) > MOST_ELEMENTS:
            continue
        if operation.multiplies(*sizes) > MOST_MULTIPLIES:
            continue
        dtype, data = np.dtype(random.choice([*operation.types])), str(random.choice([*DATA]))
        layouts = random.choice(LAYOUTS, len(shapes)).tolist()
        label = f"{name} {'×'.join(map(str, sizes))} {dtype} {'/'.join(layouts)} {data}"
        if label not in labels:
            labels.add(label)
            size = {"shapes": shapes, "layouts": layouts, "dtype": dtype.name, "data": data}
            yield Problem(label, {"name": name, **size})


def inputs(
    source: Source,
    name: str,
    shapes: list[tuple[int, ...]],
    layouts: list[str],
    dtype: str,
    data: str,
) -> tuple[Any, ...]:
    """The operation, and then its operands."""
    arrays = []
    for (*rows, cols), layout in zip(shapes, layouts, strict=True):
        drawn = source.normal(*rows, cols + (layout == "sliced"), dtype=dtype)
        array = DATA[data](source.xp, drawn)
        arrays.append(array.copy(order="F") if layout == "F" else array[..., -cols:])
    if name == "row_dots, one query":
        arrays.append(source.xp.broadcast_to(arrays[1], shapes[0]))
    return OPERATIONS[name], *arrays


def reference(operation: Operation, *arrays: Array) -> Array:
    return next(iter(operation.ways.values()))(*map(double, arrays))


def _as_tensors(operation: Operation, *arrays: Array) -> tuple[Any, ...]:
    import torch

    return tuple(map(torch.from_dlpack, arrays))


@cache
def _axpby_kernel() -> Any:
    return cupy().ElementwiseKernel("T x", "T y", "y = T(0.5) * x + T(0.5) * y")


def contenders(own: str) -> Iterator[Contender]:
    """A rival counts even if it is less accurate."""
    options: dict[str, Any] = {
        "accepts": lambda name, **size: name == own,
        "prepare": lambda operation, *arrays: arrays,
    }
    yield Contender(own, f"lk.{own}", OPERATIONS[own].labkit, **options)
    library: Callable[..., Contender] = partial(rival, tolerance=math.inf, **options)
    for label, way in OPERATIONS[own].ways.items():
        yield library(f"CuPy {label}", f"CuPy {label}", way)
        yield library(f"PyTorch {label}", f"PyTorch {label}", way, prepare=_as_tensors)
    if own == "axpby":
        yield library("one pass", "CuPy ElementwiseKernel", lambda x, y: _axpby_kernel()(x, y))


SUITE = Suite(
    "The five operations on random shapes, layouts, types and data",
    [problem for name in OPERATIONS for problem in problems(name)],
    [contender for name in OPERATIONS for contender in contenders(name)],
    inputs,
    reference,
    budget=0.005,
)
