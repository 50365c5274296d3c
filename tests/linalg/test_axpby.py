import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import labkit as lk
from labkit.kernels.axpby import strided
from labkit.linalg.axpby_ladder import RUNGS
from labkit.linalg.operands import OperandError, OperandTypeError
from tests.linalg import arrays
from tests.linalg.arrays import double, host, layouts, random


def check(run, x, y):
    alpha, beta = map(x.dtype.type, (1.5 - 2j, 0.25j) if x.dtype.kind == "c" else (1.5, -0.3))
    before, expected = host(x).copy(), alpha * double(x) + beta * double(y)
    magnitude = abs(alpha * double(x)) + abs(beta * double(y))
    run(alpha, x, beta, y)
    arrays.assert_close(y, expected, magnitude)
    np.testing.assert_array_equal(host(x), before)


@pytest.mark.parametrize("name", RUNGS)
@given(st.integers(0, 6000), layouts, layouts)
@example(5003, "C", "C")
def test_rung(name, n, x_layout, y_layout):
    check(RUNGS[name].run, random((n,), layout=x_layout), random((n,), layout=y_layout, seed=1))


@pytest.mark.parametrize("ndim", [0, 1, 2, 3])
@given(st.data(), arrays.reals_and_complexes, layouts, layouts)
def test_any_shape_type_and_layout(ndim, data, dtype, x_layout, y_layout):
    shape = data.draw(st.tuples(*[st.integers(0, (0, 3000, 90, 7)[ndim])] * ndim))
    check(lk.axpby, random(shape, dtype, x_layout), random(shape, dtype, y_layout, seed=1))


@pytest.mark.parametrize("shape", [(70, 45), (300, 3), (530, 499)])
@pytest.mark.parametrize("orders", ["CF", "FC"])
def test_matrices_in_opposite_orders(shape, orders):
    check(lk.axpby, random(shape, layout=orders[0]), random(shape, layout=orders[1], seed=1))


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize("layout", ["C", "sliced"])
def test_large_input_with_several_elements_for_a_thread(dtype, layout):
    check(lk.axpby, random((530, 499), dtype, layout), random((530, 499), dtype, seed=1))


def test_the_kernel_for_the_largest_matrices():
    run = lk.launch(strided.axpby_kernel(strided.in_matrix, 4))[2, strided.THREADS]
    check(run, random((35, 31), layout="sliced"), random((35, 31), seed=1))


def test_returns_y_and_leaves_its_neighbours_alone():
    whole = np.ones(21, np.float32)
    y = whole[1:-1:2]
    assert lk.axpby(2, np.ones(10, np.float32), 3, y) is y
    assert whole.tolist() == [1, 5] * 10 + [1]


def test_a_zero_factor_still_spreads_nan():
    x, y = np.float32([np.inf, 1, 1, np.inf]), np.float32([1, np.nan, np.inf, -np.inf])
    assert np.isnan(lk.axpby(0, x, 0, y.copy())).all()
    np.testing.assert_array_equal(lk.axpby(1, x, 1, y), [np.inf, np.nan, np.inf, np.nan])


def test_x_may_be_y_but_not_a_shifted_view_of_it():
    y = np.arange(9.0)
    assert lk.axpby(2, y, 3, y).tolist() == list(range(0, 45, 5))
    with pytest.raises(OperandError, match="y overlaps x"):
        lk.axpby(1, y[1:], 1, y[:-1])


@pytest.mark.parametrize("alpha", [2, 2.0, np.float64(2), np.int8(2), np.array(2.0)])
def test_kinds_of_factor(alpha):
    y = np.ones(3, np.float32)
    assert lk.axpby(alpha, y.copy(), 1, y).tolist() == [3, 3, 3]


@pytest.mark.parametrize("alpha", [1j, np.complex64(1), "2", None, np.ones(3)])
def test_factors_that_are_refused(alpha):
    y = np.ones(3, np.float32)
    with pytest.raises(OperandTypeError, match="alpha"):
        lk.axpby(alpha, y.copy(), 2, y)
    assert y.tolist() == [1, 1, 1]
