"""Products with a small C, in float64 on the tensor cores."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from labkit.cards import H100
from labkit.devices.recorder import Recorder
from labkit.gpu.card import current_card
from labkit.language.phantoms import Phantom
from labkit.launching import using
from labkit.linalg.matmul import path_for
from labkit.linalg.thin_product import by_doubles
from tests.linalg.arrays import host, laid_out, layouts
from tests.linalg.test_matmul import assert_product, operands

needs_ampere = pytest.mark.skipif(current_card().capability < (8, 0), reason="needs Ampere")
sides = st.integers(1, 40)


@needs_ampere
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@settings(max_examples=10)
@given(st.tuples(sides, st.integers(1, 700), sides), st.tuples(layouts, layouts, layouts))
@example((1, 1, 1), ("C",) * 3)
@example((17, 385, 33), ("F", "sliced", "F"))  # blocks share k
@example((2, 60_000, 3), ("C",) * 3)  # and each does several rounds
def test_any_shape_and_layout(dtype, shape, order):
    a, b, c = operands(*shape, order, dtype)
    by_doubles(a, b, c)
    assert_product(a, b, c, 8 * np.finfo(dtype).eps)


@needs_ampere
def test_nan_and_infinity_at_the_edges_land_where_numpy_puts_them():
    a, b, c = operands(20, 19, 18)
    a, b = host(a), host(b)
    a[19, 18], a[5, 0], b[0, 17], b[18, 2] = np.inf, np.nan, -np.inf, 0
    by_doubles(laid_out(a, "C"), laid_out(b, "C"), c)
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(host(c), a @ b, atol=1e-5)


@pytest.mark.parametrize(
    ("capability", "shape", "path"),
    [
        ((9, 0), (33, 10, 32), "float64 tensor cores"),
        ((9, 0), (16, 10**6, 16), "float64 tensor cores"),
        ((9, 0), (512, 512, 512), "cuBLAS"),
        ((9, 0), (10**6, 4, 4), "cuBLAS"),
        ((8, 9), (33, 10, 32), "cuBLAS"),
    ],
)
def test_it_is_chosen_by_card_and_shape(capability, shape, path):
    with using(Recorder(H100._replace(capability=capability))):
        assert path_for(Phantom(shape[:2]), Phantom(shape[1:])) == path
