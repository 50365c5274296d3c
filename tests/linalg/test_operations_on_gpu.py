"""What only a card can show: huge arrays, streams, the same bits, and the paths through cuBLAS."""

import os
import subprocess
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

import labkit as lk
from labkit.language.errors import LaunchError
from labkit.linalg import gram, reduction
from labkit.linalg.operands import GpuMemoryError, OperandTypeError
from tests.linalg.arrays import LAYOUTS, double, library, normal, poisoned, random

pytestmark = pytest.mark.gpu

HUGE = 2**31 + 2**20  # elements
OPERATIONS = {
    "axpby": (lambda x, y: lk.axpby(2, x, 3, y.copy()), [(100_003,)] * 2),
    "row_dots": (lk.row_dots, [(7, 100_003)] * 2),
    "tall gram": (lk.gram, [(100_003, 13)]),
    "wide gram": (lk.gram, [(700, 300)]),
    "large gram": (lk.gram, [(2500, 2100)]),
    "quadratic_form": (lk.quadratic_form, [(1500, 1500), (1500,)]),
    "batched quadratic_form": (lk.quadratic_form, [(500, 500), (500, 200)]),
    "total": (reduction.total, [(1_000_003,)]),
}
each_operation = pytest.mark.parametrize(("run", "shapes"), OPERATIONS.values(), ids=OPERATIONS)


@each_operation
def test_same_bits_on_every_run_and_for_either_kind_of_array(run, shapes):
    cupy = library()
    inputs = [normal(shape, seed=seed) for seed, shape in enumerate(shapes)]
    from_numpy = run(*inputs)
    assert type(from_numpy) is np.ndarray
    for _ in range(5):
        result = run(*map(cupy.asarray, inputs))
        assert type(result) is cupy.ndarray
        assert result.get().tobytes() == from_numpy.tobytes()


@each_operation
def test_work_queues_on_the_current_stream(run, shapes):
    cupy = library()
    inputs = [cupy.asarray(normal(shape, seed=seed)) for seed, shape in enumerate(shapes)]
    expected = run(*inputs).get()
    late, busy = [cupy.full_like(array, np.nan) for array in inputs], cupy.ones(2**26, np.float32)
    cupy.cuda.runtime.deviceSynchronize()
    with cupy.cuda.Stream(non_blocking=True):
        for _ in range(50):
            busy.fill(1)
        for target, array in zip(late, inputs, strict=True):
            target[...] = array
        np.testing.assert_array_equal(run(*late).get(), expected)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_gram_by_cublas_takes_any_layout(layout):
    a, c = random((300, 200), layout=layout), poisoned((200, 200), layout=layout)
    assert gram.path_for(a) == "cuBLAS"
    np.testing.assert_allclose(lk.gram(a).get(), double(a).T @ double(a), atol=1e-3)
    np.testing.assert_allclose(lk.gram(a, c).get(), double(a).T @ double(a), atol=1e-3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "shape", [(50_001, 47), (30_000, 128), (333, 200), (1001, 1803), (2500, 2100)]
)
@pytest.mark.parametrize("order", "CF")
def test_gram_of_wide_input(shape, dtype, order):
    a = library().asarray(normal(shape, dtype), order=order)
    expected = a.astype(np.float64).T @ a.astype(np.float64)
    assert abs(lk.gram(a) - expected).max() < 100 * np.finfo(dtype).eps * expected.max()


def test_past_two_to_the_31_elements():
    cupy = library()
    cupy.get_default_memory_pool().free_all_blocks()
    if cupy.cuda.runtime.memGetInfo()[0] < 9 * HUGE:
        pytest.skip("needs 20 GB of GPU memory")
    x = cupy.zeros(HUGE, np.float32)
    x[0], x[-1] = 2, 3
    assert (reduction.total(x), reduction.dot(x, x)) == (5, 13)
    for m in 1, 16, 4096:
        for a in x.reshape(-1, m), x.reshape(m, -1).T:
            assert lk.row_dots(a, a)[[0, -1]].tolist() == [4, 9]
    for a in x.reshape(-1, 16), x.reshape(16, -1).T:
        assert lk.gram(a).diagonal().tolist() == [4, *[0] * 14, 9]
    n = 46_350
    a, ones = x[-n * n :].reshape(n, n), cupy.ones(n, np.float32)
    assert lk.quadratic_form(a, ones) == lk.quadratic_form(a.T, ones, hermitian=True) == 3
    lk.axpby(2, x, 3, x)
    lk.axpby(1, x[1:], 1, x[1:])
    assert x[[0, -1]].tolist() == [10, 30]


def test_numpy_and_cupy_do_not_mix():
    a = np.ones((2, 2))
    with pytest.raises(OperandTypeError, match="a is in host memory but b is on the GPU"):
        lk.row_dots(a, library().asarray(a))


def test_running_out_of_memory_is_said_plainly():
    with pytest.raises(GpuMemoryError, match="out of memory"):
        lk.gram(library().ones((1, 2**20), np.float32))


def test_cupys_tf32_setting_costs_no_precision():
    script = """
import numpy as np, labkit as lk
a, x = np.split(np.random.default_rng(0).standard_normal((1024, 1280), np.float32), [1024], 1)
a = a + a.T
exact = (x * (a.astype(float) @ x)).sum(0)
for hermitian in False, True:
    error = lk.quadratic_form(a, x, hermitian) - exact
    assert np.linalg.norm(error) < 1e-5 * np.linalg.norm(exact)
"""
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"CUPY_TF32": "1"}, check=True)


def test_cublas_refuses_an_array_on_another_card(monkeypatch):
    a = library().ones((300, 300))
    monkeypatch.setattr("labkit.gpu.blas.runtime", SimpleNamespace(getDevice=lambda: 99))
    for call in partial(lk.matmul, a, a), partial(lk.gram, a):
        with pytest.raises(LaunchError, match=f"An array is on GPU {a.device.id}"):
            call()


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(32, 14400, 624), (624, 14400, 32)])
def test_a_small_sliced_operand_that_cublas_gets_a_copy_of(shape):
    import cupy

    m, k, n = shape
    a, b = cupy.random.rand(m, k + (m < n))[:, -k:], cupy.random.rand(k, n + (n < m))[:, -n:]
    assert cupy.allclose(lk.matmul(a, b), a @ b)
