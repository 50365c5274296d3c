import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import labkit as lk
from labkit.cards import H100
from labkit.devices.recorder import Recorder
from labkit.gpu.card import current_card
from labkit.kernels.gram.outer import outer_gram
from labkit.kernels.gram.outer_padded import padded_outer_gram
from labkit.language.phantoms import Phantom
from labkit.launching import using
from labkit.linalg.flat_gram import by_doubles
from labkit.linalg.gram import path_for
from labkit.linalg.gram_ladder import MOST_COLUMNS, OUTER_RUNGS, RUNGS
from labkit.linalg.operands import OperandError
from tests.linalg import arrays
from tests.linalg.arrays import double, host, layouts, poisoned, random


def assert_gram(c, a):
    a = double(a)
    arrays.assert_close(c, a.T @ a, 2 * abs(a.T) @ abs(a))


@pytest.mark.parametrize("name", RUNGS)
@settings(max_examples=6)
@given(st.integers(0, 70), st.integers(0, 70), layouts, layouts)
@example(67, 45, "C", "C")
def test_rung(name, m, n, a_layout, c_layout):
    if name == "tensor_cores" and current_card().capability < (8, 0):
        pytest.skip("needs compute capability 8.0")
    n = min(n, MOST_COLUMNS.get(name, n))
    a, c = random((m, n), layout=a_layout), poisoned((n, n), layout=c_layout)
    RUNGS[name].run(a, c)
    assert_gram(c, a)


@pytest.mark.parametrize("name", OUTER_RUNGS)
@settings(max_examples=10)
@given(st.integers(0, 70), st.integers(0, 70), layouts)
def test_outer_rung(name, m, n, layout):
    a, c = random((m, n), layout=layout), poisoned((m, m))
    OUTER_RUNGS[name].run(a, c)
    assert_gram(c, a.T)


@pytest.mark.parametrize("layout", ["C", "F"])
@pytest.mark.parametrize("n", [2, 27, 50, 128])
def test_the_tall_rung_at_each_patch_size(n, layout):
    a, c = random((900, n), layout=layout), poisoned((n, n))
    RUNGS["tall"].run(a, c)
    assert_gram(c, a)


@pytest.mark.skipif(current_card().capability < (8, 0), reason="needs Ampere")
@settings(max_examples=12)
@given(st.integers(1, 300), st.integers(1, 64), arrays.reals, layouts)
@example(257, 64, np.float32, "C")
@example(129, 49, np.float32, "F")
def test_float64_tensor_cores(m, n, dtype, layout):
    a, c = random((m, n), dtype, layout), poisoned((n, n), dtype)
    a[-1, -1] = np.inf  # the kernel reads this again in place of what lies past the edges
    with np.errstate(invalid="ignore"):
        by_doubles(a, c)
    assert_gram(c[:-1, :-1], a[:, :-1])
    assert np.isinf(host(c)[-1]).all() and (host(c) == host(c).T).all()


@pytest.mark.parametrize(
    ("shape", "dtype", "on_hopper", "on_turing"),
    [
        ((2**20, 64), np.float32, "float64 tensor cores", "tall"),
        ((2**20, 64), np.float64, "float64 tensor cores", "cuBLAS"),
        ((2**20, 32), np.float32, "tall", "tall"),
        ((2**20, 65), np.float32, "tall", "tall"),
        ((2**20, 256), np.float32, "tensor cores", "cuBLAS"),
    ],
)
def test_tensor_cores_are_used_only_where_they_are_fast(shape, dtype, on_hopper, on_turing):
    for card, path in (H100, on_hopper), (H100._replace(capability=(7, 5)), on_turing):
        with using(Recorder(card)):
            assert path_for(Phantom(shape, dtype)) == path


def test_padding_removes_the_bank_conflicts():
    a, c = arrays.normal((32, 32)), np.empty((32, 32), np.float32)
    plain, padded = (lk.trace(k)[1, (32, 32)](a, c).totals for k in (outer_gram, padded_outer_gram))
    assert plain.shared_load_conflicts == 31 * 32 * 32
    assert padded.shared_load_conflicts == 0


@pytest.mark.parametrize("name", MOST_COLUMNS)
def test_a_rung_for_skinny_input_refuses_wide_input(name):
    with pytest.raises(OperandError, match="at most"):
        RUNGS[name].run(random((3, 200)), poisoned((200, 200)))


@given(st.integers(0, 700), st.integers(0, 40), arrays.reals, layouts, layouts)
@example(3000, 32, np.float32, "C", "C")
@example(9001, 3, np.float32, "F", "F")
@example(70, 1, np.float64, "stepped", "C")
@example(300, 37, np.float64, "sliced", "C")
@example(0, 35, np.float32, "C", "C")
def test_any_shape_type_and_layout(m, n, dtype, a_layout, c_layout):
    a, c = random((m, n), dtype, a_layout), poisoned((n, n), dtype, c_layout)
    assert lk.gram(a, out=c) is c
    assert_gram(c, a)
    np.testing.assert_array_equal(host(c), host(c).T)


@pytest.mark.parametrize("shape", [(50, 5), (300, 5), (300, 37)])
def test_nan_and_infinity_keep_to_their_rows_and_columns(shape):
    a = abs(arrays.normal(shape))
    a[-1, -1], a[3, 0], a[7, 2] = np.inf, np.nan, -np.inf
    with np.errstate(invalid="ignore"):
        arrays.assert_same_specials(lk.gram(a), (a[:, :, None] * a[:, None]).sum(0))
