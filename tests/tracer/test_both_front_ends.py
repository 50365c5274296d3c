"""A Numba kernel gives the same values and faults from its source and from its PTX."""

import numpy as np
import pytest

from labkit.cards import Card
from labkit.devices.compiled import run_compiled
from labkit.devices.tracer import Tracer, run_in_tracer
from labkit.gpu.compiler import has_compiler
from labkit.language.buffers import arrays_in
from labkit.language.config import parse_config
from labkit.language.definition import definition_of
from labkit.launching import using
from labkit.linalg import flat_gram, matmul_gram, matmul_ladder, tensor_product, thin_product
from tests.kernels import test_every_card as shipped
from tests.tracer.fault_cases import CASES
from tests.tracer.kernels import define
from tests.tracer.programs import random_program

pytestmark = pytest.mark.skipif(not has_compiler(), reason="needs numba-cuda")


def root_faults(report):
    """Of one kind. Their order is left out, since the compiler may reorder a line's loads."""
    return {(x.kind, x.array) for x in report.faults if x.kind == report.faults[0].kind}


def compare(definition, config, args):
    """Leaves the arguments as the Python front end does, and gives its report."""
    arrays = [array for array in arrays_in(args) if array.flags.writeable]
    before = [array.copy() for array in arrays]
    compiled = run_compiled(definition, config, args, progress=False)
    results = [array.copy() for array in arrays]
    for array, values in zip(arrays, before, strict=True):
        array[...] = values
    report = run_in_tracer(definition, config, args, may_compile=False, progress=False)
    assert root_faults(compiled) == root_faults(report), definition.name
    for array, result in zip(arrays, results, strict=True) if not report.faults else ():
        if array.dtype.kind in "fc":  # the compiler fuses products and sums
            np.testing.assert_allclose(result, array, 1e-4, 1e-4, err_msg=definition.name)
        else:
            np.testing.assert_array_equal(result, array, definition.name)
    return report


def few_by_default(values, count):
    return [
        pytest.param(x, marks=[pytest.mark.heavy] * (at >= count)) for at, x in enumerate(values)
    ]


@pytest.mark.parametrize("seed", few_by_default(range(12), 0))
def test_random_kernels(seed):
    x = np.random.default_rng(seed).integers(-20, 20, 40)
    args = x, np.zeros((40, 4), np.int64)
    assert not compare(define(random_program(seed)), parse_config((2, 20)), args).faults


@pytest.mark.parametrize("name", few_by_default([case.name for case in CASES], 2))
def test_right_and_faulty_kernels(name):
    (case,) = (case for case in CASES if case.name == name)
    config = parse_config((case.grid, case.block, 0, case.shared_bytes))
    compare(definition_of(case.kernel), config, case.make_args())


class Both(Tracer):
    def __init__(self, capability):
        super().__init__()
        self.card, self.seen = Card("", capability, 2, 0), set()

    def launch(self, definition, config, args):
        if definition in self.seen:
            return super().launch(definition, config, args)
        self.seen.add(definition)
        return compare(definition, config, args).raise_on_fault()


def random(*shape, dtype=np.float32, order="C"):
    return np.random.default_rng(0).normal(size=shape).astype(dtype, order)


def run_products():
    a, c = random(40, 40), random(40, 40)
    for rung in matmul_ladder.RUNGS.values():
        rung.run(a, a, c)
    matmul_gram.REGISTER_TILES.run(a, c)
    for loop in tensor_product.WARPGROUP, tensor_product.HALVED, tensor_product.FUSED:
        tensor_product.tensor_matmul(loop, a, a, c)
        tensor_product.tensor_gram(loop, a, c)
    flat_gram.by_doubles(a, c)
    thin_product.by_doubles(a, a, c)


@pytest.mark.heavy
@pytest.mark.parametrize(
    "run",
    [
        shipped.run_teaching_rungs,
        lambda: shipped.run_public_calls(np.float32, "C"),
        run_products,
    ],
    ids=["rungs", "operations", "products"],
)
def test_shipped_kernels(run, monkeypatch):
    monkeypatch.setattr(shipped, "ones", random)
    with using(Both((9, 0))) as device:
        run()
    assert len(device.seen) > 5
