"""Every kernel that a card would use compiles for it, and fits its shared memory."""

from contextlib import contextmanager

import numpy as np
import pytest
import scipy.sparse

import labkit as lk
from labkit.cards import LIMITS, Card
from labkit.devices.recorder import Recorder
from labkit.gpu.compiler import compile_kernel, has_compiler
from labkit.gpu.numba_names import type_of
from labkit.launching import using
from labkit.linalg import (
    axpby_ladder,
    flat_gram,
    gram_ladder,
    matmul_gram,
    matmul_ladder,
    quadratic_form,
    quadratic_form_ladder,
    reduction,
    reduction_ladder,
    row_dots_ladder,
    tensor_product,
    thin_product,
)
from labkit.linalg.tensor_plan import Shape
from labkit.timing.suites.tilings import TILINGS

pytestmark = pytest.mark.skipif(not has_compiler(), reason="needs numba-cuda")

OLDEST = (7, 5)
CAPABILITIES = [OLDEST, (8, 0), (8, 6), (8, 9), (9, 0), (10, 0), (12, 0)]


def ones(*shape, dtype=np.float32, order="C"):
    return np.ones(shape, dtype, order)


def run_public_calls(dtype, order):
    def array(*shape):
        return ones(*shape, dtype=dtype, order=order)

    lk.axpby(1, array(3, 9)[:, 1:], 2, array(3, 8))
    lk.axpby(1, array(512, 512).T, 2, array(512, 512))
    lk.axpby(1, array(512, 512), 2, array(512, 512))
    for x in array(40), array(40, 16), array(40, 8):
        lk.quadratic_form(array(40, 40), x, hermitian=order == "F")
    quadratic_form.by_panels(array(9, 9), array(9, 2), array(2))
    if np.dtype(dtype).kind == "f":
        for m in 1, 16, 3000:
            lk.row_dots(array(5, m), array(5, m))
        reduction.total(array(9000))
        lk.gram(array(9, 3))
        for n in (2, 7, 32, 64, 128) if dtype is np.float32 else (2, 7, 16):
            flat_gram.by_chunks(array(9, n), array(n, n))


def run_teaching_rungs():
    one, c64 = np.float32(1), {"dtype": np.complex64}
    sparse = scipy.sparse.csr_array(ones(4, 4, **c64))
    for rungs, args in [
        (axpby_ladder.RUNGS, (one, ones(4), one, ones(4))),
        (row_dots_ladder.RUNGS, (ones(4, 4), ones(4, 4), ones(4))),
        (reduction_ladder.RUNGS, (ones(4), ones(1))),
        (reduction_ladder.DOT_RUNGS, (ones(4), ones(4), ones(1))),
        (reduction_ladder.AXIS_RUNGS, (ones(4, 4), ones(4))),
        (gram_ladder.RUNGS | gram_ladder.OUTER_RUNGS, (ones(4, 4), ones(4, 4))),
    ]:
        for name in rungs.keys() - {"register_tiles", "tensor_cores"}:  # see below
            rungs[name].run(*args)
    for name, rung in quadratic_form_ladder.RUNGS.items():
        x = ones(4, 4, **c64) if name == "batched" else ones(4, **c64)
        rung.run(sparse if name == "csr" else ones(4, 4, **c64), x, ones(x.size // 4, **c64))


def run_products(capability):
    square = ones(4, 4)
    for name, rung in matmul_ladder.RUNGS.items():
        if matmul_ladder.runs_on(name, capability):
            rung.run(square, square, square)
    for tiling in TILINGS:
        matmul_ladder.run_warp_tiles(tiling, square, square, square)
    matmul_gram.REGISTER_TILES.run(square, square)
    if capability >= (8, 0):
        for dtype, n in (np.float32, 64), (np.float64, 64), (np.float32, 20):
            flat_gram.by_doubles(ones(9, n, dtype=dtype), ones(n, n, dtype=dtype))
            thin_product.by_doubles(*[ones(n, n, dtype=dtype)] * 3)
        card = Card("", capability, 132, 0)
        for shape in Shape(128, 8192, 8192), Shape(1024, 1024, 1024), Shape(4096, 4096, 4096):
            loop = tensor_product.best_loop(card, shape)
            tensor_product.tensor_matmul(loop, square, square, square)
            tensor_product.tensor_gram(loop, ones(9000, 4), square)


@contextmanager
def compiling_for(capability):
    """Runs nothing, and afterwards compiles each launch that was made."""
    with using(Recorder(Card("", capability, 2, 0))) as recorder:
        yield
    launches = {
        (definition, tuple(map(type_of, args))): config.shared_bytes
        for definition, config, args in recorder.launches
    }
    assert launches
    for (definition, types), dynamic_bytes in launches.items():
        compiled = compile_kernel(definition, types, capability)
        assert compiled.spill_bytes <= 256, definition.name
        shared_bytes = compiled.shared_bytes + dynamic_bytes
        assert shared_bytes <= LIMITS[capability].block_shared_bytes, definition.name


def test_float32_on_the_oldest_card():
    with compiling_for(OLDEST):
        run_teaching_rungs()
        run_public_calls(np.float32, "C")


@pytest.mark.heavy
@pytest.mark.parametrize("capability", CAPABILITIES)
def test_every_type_and_layout(capability):
    with compiling_for(capability):
        run_teaching_rungs()
        run_products(capability)
        for dtype in np.float32, np.float64, np.complex64, np.complex128:
            for order in "CF":
                run_public_calls(dtype, order)
