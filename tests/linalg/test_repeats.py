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
from labkit.linalg import reduction, repeats
from labkit.linalg.operands import OperandError
from labkit.timing.launches import digest
from tests.linalg.arrays import double, host, poisoned, random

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


INTO = {
    "third": lambda a, b, c: lk.matmul(a, b, c),
    "named": lambda a, b, c: lk.matmul(a, b, out=c),
    "all named": lambda a, b, c: lk.matmul(out=c, b=b, a=a),
    "gram": lambda a, b, c: lk.gram(a, c),
    "axpby": lambda a, b, c: lk.axpby(2, a, 0.5, c),
}


@pytest.mark.parametrize("name", INTO)
def test_a_given_output_gets_the_same_launches_and_is_refused_if_it_overlaps(name, monkeypatch):
    asked, made, n = [], [], 40 if name == "gram" else 2048

    def are_apart(out, other):
        asked.append(other)
        return abs(out.address - other.address) >= out.nbytes

    monkeypatch.setattr(repeats, "in_separate_allocations", are_apart)
    with using(Recorder(H100)) as recorder:
        for _ in range(3):
            recorder.launches, recorder.library_calls = [], 0
            a, b, c = (Phantom((n, n)) for _ in range(3))
            assert INTO[name](a, b, c) is c
            made.append(digest(recorder))
            assert address_of(c) in {address_of(x) for x in arrays_in(recorder.launches[-1].args)}
        assert made == [made[0]] * 3 and bool(asked) == (name != "all named")
        whole = Phantom((n + 1, n))
        with pytest.raises(OperandError, match="overlaps"):
            INTO[name](whole[1:], b, whole[:-1])


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_each_call_has_its_own_factors_and_output(dtype):
    x = random((7, 5), dtype)
    for alpha, beta in (2, 0.5), (3, -1.5), (0.25, 4), (0.1, 7):
        y = random((7, 5), dtype, seed=1)
        wanted = alpha * double(x) + beta * double(y)
        np.testing.assert_allclose(host(lk.axpby(alpha, x, beta, y)), wanted, atol=1e-5)
    whole = poisoned((8, 5), dtype)
    with pytest.raises(OperandError, match="overlaps"):
        lk.axpby(2, whole[1:], 0.5, whole[:-1])


def test_an_option_is_not_taken_for_an_output():
    a, x = Phantom((40, 40)), Phantom((40,))
    with using(Recorder(H100)) as recorder:
        for hermitian in 1, 0, 1, 0:
            assert lk.quadratic_form(a, x, hermitian).shape == ()
    kernels = [kernel for kernel, *_ in recorder.launches if "reduce" not in kernel.name]
    assert kernels[0] is kernels[2] is not kernels[1] is kernels[3]
