"""A repeated call takes a shortcut, and must still do what the first call did."""

import numpy as np
import pytest

import labkit as lk
from labkit.cards import H100
from labkit.devices.recorder import Recorder
from labkit.language.buffers import address_of, arrays_in
from labkit.language.phantoms import Phantom
from labkit.launching import using
from labkit.linalg import matmul as matmul_module
from labkit.linalg import reduction
from labkit.linalg.operands import OperandError
from labkit.timing.launches import digest
from tests.linalg.arrays import double, host, random

CALLS = [
    (lk.matmul, [(5, 6), (6, 7)]),
    (lk.matmul, [(2048, 2048), (2048, 2048)]),
    (lk.gram, [(50, 5)]),
    (lk.gram, [(2048, 2048)]),
    (lk.row_dots, [(5, 6), (5, 6)]),
    (lk.quadratic_form, [(40, 40), (40,)]),
    (lk.quadratic_form, [(40, 40), (40, 30)]),
    (reduction.total, [(9000,)]),
]


@pytest.mark.parametrize(("call", "shapes"), CALLS)
def test_the_same_launches_are_made_on_the_new_arrays(call, shapes):
    made = []
    with using(Recorder(H100)) as recorder:
        for _ in range(3):
            recorder.launches, recorder.library_calls = [], 0
            operands = [*map(Phantom, shapes)]
            result = call(*operands)
            made.append((digest(recorder), result.shape, result.dtype))
            used = {address_of(x) for one in recorder.launches for x in arrays_in(one.args)}
            assert recorder.library_calls or {address_of(x) for x in (*operands, result)} <= used
    assert made[0][0] and made == [made[0]] * 3


def test_only_familiar_forms_go_unchecked(monkeypatch):
    checked = []
    monkeypatch.setattr(matmul_module, "check_operands", lambda *_, a, b: checked.append(a.strides))
    a = Phantom((3, 3))
    with using(Recorder(H100)):
        for first in a, a.copy(), a.T, a, a.T:
            lk.matmul(first, a)
        assert checked == [(12, 4), (4, 12)]
        for _ in range(2):
            with pytest.raises(OperandError, match="do not match"):
                lk.matmul(Phantom((3, 4)), a)


def test_a_first_call_on_one_array_twice_keeps_the_operands_apart():
    a, b = random((6, 6)), random((6, 6), seed=1)
    results = [lk.matmul(*pair) for pair in ((a, a), (a, b), (b, a))]
    wanted = [double(x) @ double(y) for x, y in ((a, a), (a, b), (b, a))]
    np.testing.assert_allclose([*map(host, results)], wanted, atol=1e-5)
